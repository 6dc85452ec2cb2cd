//! Starts real clusters for tests, and drives them with the programs that users have.

mod cluster;
mod feed;
mod fixtures;
mod operator;
mod pods;
mod process;
pub mod shapes;

pub use cluster::{Cluster, essence};
pub use feed::*;
pub use fixtures::*;
pub use operator::Operator;
pub use process::*;
