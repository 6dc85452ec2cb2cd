//! Works out from RBAC who can reach the kubelet, and what policy makes of it.
//!
//! Decode [`Object`]s, put them in an [`Index`], and [`Index::evaluate`] each role that
//! [`Index::take_changes`] names. There is no I/O, and the time is an argument.

mod aggregation;
mod alarm;
pub mod cel;
mod decode;
mod evaluate;
mod evidence;
mod exposure;
mod findings;
mod guard;
mod holders;
mod index;
mod multimap;
mod names;
mod narrowing;
mod node;
mod object;
mod offline;
mod pod;
mod policy;
mod rbac;
mod rule;
mod stock;
mod stored;
mod subject;
pub mod text;
mod time;
mod violators;
mod workload;

pub use alarm::Alarm;
pub use decode::Invalid;
pub use evaluate::{Assessment, Evaluation};
pub use evidence::Evidence;
pub use exposure::{Topic, describe};
pub use guard::{Guard, GuardPolicy};
pub use index::{Changes, Index};
pub use names::{digest, is_subdomain, report_name};
pub use narrowing::{
    Gains, MANAGER, MOST_ROUNDS, OutdatedReceipt, ROUND_MEMORY, Restoration, Step, StepKind,
    release_rules, release_rules_in, restore,
};
pub use node::minor_version;
pub use object::{Key, Kind, Object};
pub use stock::stock_role_names;
pub use stored::cap_for_storage;
pub use subject::Accounts;
pub use time::condition;
pub use violators::{Arrivals, Violators};
