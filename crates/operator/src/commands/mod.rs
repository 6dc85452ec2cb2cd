//! What the command line does in a cluster, with the same code as the operator.

pub(crate) mod restore;
pub(crate) mod snapshot;
