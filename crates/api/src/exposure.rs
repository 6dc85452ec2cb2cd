//! The parts of a report that say how well a holder is guarded.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{Control, Subject};

/// How a holder fares under one compensating control.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ControlCheck {
    /// NoOtherGrants, ShortLivedTokens, NodeScoped or Audited.
    pub control: Control,
    /// Pass, Fail, or Unknown where it cannot be checked.
    pub result: CheckResult,
    /// What was checked or found.
    pub message: String,
}

/// The result of checking a holder against one control.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
pub enum CheckResult {
    /// The holder meets the control.
    Pass,
    /// The holder does not meet the control, so an exception that requires it is void.
    Fail,
    /// The control cannot be checked, so an exception that requires it is void.
    Unknown,
}

/// Somebody who does not hold exec, and can come to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reacher {
    /// Who it is.
    pub subject: Subject,
    /// A shortest way from the subject to the role, step by step.
    pub chain: Vec<Link>,
}

/// One step in the chain by which a subject could obtain the role's access.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    /// Impersonate, MintToken, ReadToken, RunAs, EnterPod, GrantRole or SignCertificate.
    pub route: Route,
    /// The binding that opens the route.
    pub binding: String,
    /// Whom this step makes one act as. Absent where it grants the role itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub becomes: Option<Subject>,
}

/// A way for a subject to act as another subject, or to give itself a role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
pub enum Route {
    /// It can impersonate the other subject.
    Impersonate,
    /// It can request a token for the ServiceAccount, or create a token Secret and read it.
    MintToken,
    /// It can read a token Secret that the ServiceAccount is known to have.
    ReadToken,
    /// It can create pods, or create or change workloads, in the ServiceAccount's namespace.
    RunAs,
    /// It can exec into or change pods, in a namespace where the ServiceAccount has a workload.
    EnterPod,
    /// It can bind the role to itself, or escalate a role that it already holds.
    GrantRole,
    /// It can create and approve requests for client certificates.
    SignCertificate,
}
