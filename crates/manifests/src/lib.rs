//! Reads Kubernetes manifests as kubectl would, remembers where everything stood, and edits them
//! in place.

mod documents;
mod edit;
mod manifest;
mod origin;
mod outline;
mod plain;
mod problem;
mod replace;
mod source;
mod yaml;

pub use edit::{Draft, Edit};
pub use manifest::Manifest;
pub use origin::{Excerpt, Origin};
pub use problem::{Position, Problem};
pub use source::{Found, Source, find};
