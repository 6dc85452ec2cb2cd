//! Objects, each reduced to the few fields that bear on kubelet access.

pub(crate) mod account;
pub(crate) mod amendment;
pub(crate) mod claims;
pub(crate) mod decode;
pub(crate) mod evidence;
pub(crate) mod former_holders;
pub(crate) mod kind;
mod managers;
pub(crate) mod names;
pub(crate) mod node;
pub(crate) mod object;
pub(crate) mod owner;
pub(crate) mod pod;
pub(crate) mod policy;
pub(crate) mod powers;
pub(crate) mod rbac;
pub(crate) mod record;
pub(crate) mod rule;
pub(crate) mod source;
pub(crate) mod stock;
pub(crate) mod subject;
pub mod text;
pub(crate) mod time;
pub(crate) mod workload;
