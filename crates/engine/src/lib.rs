//! Works out from RBAC who can reach the kubelet, and what policy makes of it.
//!
//! Decode [`Object`]s, put them in an [`Index`], and [`Index::evaluate`] each role that
//! [`Index::take_changes`] names. There is no I/O, and the time is an argument.
//!
//! Each folder imports only from those before it: `model`, `index`, `verdict`, `remedy`, `guard`,
//! `report`.

mod guard;
mod index;
mod model;
mod queries;
mod remedy;
mod report;
mod verdict;

pub use guard::{Guard, GuardPolicy};
pub use index::{Changes, Index, receipts::OutdatedReceipt, topic::Topic};
pub use kubelet_access_agents::{Resource, ResourceKind};
pub use model::{
    decode::Invalid,
    evidence::Evidence,
    names::report_name,
    node::FINE_GRAINED_LABEL,
    object::{Key, Kind, Object},
    owner::{Owner, OwnerKind},
    stock::stock_exec_roles,
    subject::Accounts,
};
pub use remedy::{
    aftermath::NarrowedRole,
    edit::{Restoration, restore},
    gains::{Doubt, Gains},
    model::{Change, Edit, Remedy, Rollout},
    step::{Step, StepKind},
};
pub use report::{
    assessment::{Assessment, Assessor, Evaluation},
    stored::Detail,
};
pub use verdict::{alarm::Alarm, reach::describe};
// For the operator, the command line and the chart. They stay, since they have been released.
#[doc(hidden)]
pub use {
    guard::cel,
    model::{
        claims::{MANAGER, release_rules, release_rules_in},
        names::{digest, is_subdomain},
        node::minor_version,
        stock::stock_role_names,
        text,
        time::condition,
    },
    remedy::step::{MOST_ROUNDS, ROUND_MEMORY},
    report::{
        holders::Roster,
        stored::cap_for_storage,
        violators::{Arrivals, Growth, Violators},
    },
};
