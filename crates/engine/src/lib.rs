//! Works out from RBAC who can reach the kubelet, and what policy makes of it.
//!
//! Decode [`Object`]s, put them in an [`Index`], and [`Index::evaluate`] each role that
//! [`Index::take_changes`] names. There is no I/O, and the time is an argument.
//!
//! Each folder imports only from those before it: `model`, `index`, `verdict`, `remedy`,
//! `narrowing`, `guard`, `report`.

mod guard;
mod index;
mod model;
mod narrowing;
mod queries;
mod remedy;
mod report;
mod verdict;

pub use guard::{Guard, GuardPolicy, cel};
pub use index::{Changes, Index, receipts::OutdatedReceipt, topic::Topic};
pub use kubelet_access_agents::{Resource, ResourceKind};
pub use model::{
    claims::{MANAGER, release_rules_in},
    decode::Invalid,
    evidence::Evidence,
    kind::Kind,
    names::{digest, is_subdomain, report_name},
    node::{FINE_GRAINED_LABEL, minor_version},
    object::{Key, Object},
    owner::{Owner, OwnerKind},
    stock::{stock_exec_roles, stock_role_names},
    subject::Accounts,
    text,
    time::{condition, rfc3339},
};
pub use narrowing::{
    aftermath::NarrowedRole,
    gains::{Doubt, Gains},
    step::{MOST_ROUNDS, ROUND_MEMORY, Step, StepKind},
};
pub use remedy::{
    edit::{Restoration, restore},
    model::{Change, Edit, Remedy, Rollout},
    remark::Remark,
};
pub use report::{
    assessment::{Assessment, Assessor, Evaluation},
    holders::Roster,
    stored::{Detail, cap_for_storage},
    violators::{Growth, Violators},
};
pub use verdict::{alarm::Alarm, reach::describe};
