//! Requests to the API server, their timeouts and their errors.

pub(crate) mod at_admission;
pub(crate) mod cluster;
pub(crate) mod enforcement;
pub(crate) mod events;
pub(crate) mod failure;
pub(crate) mod leadership;
pub(crate) mod lists;
pub(crate) mod pages;
pub(crate) mod resources;
pub(crate) mod restraint;
pub(crate) mod retries;
pub(crate) mod roles;
pub(crate) mod undecoded;
