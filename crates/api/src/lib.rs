//! The resources of `kubeletaccess.io/v1alpha1`.
//!
//! Doc comments on their fields become the text of `kubectl explain`. Later releases add fields and
//! variants, so build these structs with `..Default::default()` and match with a catch-all arm.

#![allow(clippy::duplicated_attributes, reason = "it takes two columns of one type for a repeat")]

mod advice;
mod exposure;
mod grant;
mod names;
mod operation;
mod policy;
mod receipt;
mod report;
mod terms;

pub use advice::*;
pub use exposure::*;
pub use grant::*;
pub use names::*;
pub use operation::*;
pub use policy::*;
pub use receipt::*;
pub use report::*;
pub use terms::*;
