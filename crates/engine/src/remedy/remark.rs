//! What there is to say about a remedy: why it cannot be had, or what it leaves open.

use std::fmt;

use kubelet_access_api::Subject;

use crate::model::text::{list, mention};

const MOST_NAMED: usize = 3;

/// Each is displayed as a whole sentence.
#[derive(Clone, Debug, PartialEq)]
pub enum Remark {
    /// These holders of the role may keep `nodes/proxy`.
    SharedWith(Vec<Subject>),
    /// A holder needs `nodes/proxy`, for this reason.
    NeedsProxy(String),
    /// This holder has `nodes/proxy` so that it can grant it to others.
    HandsOn(Subject),
    /// A wildcard over all API groups is spelled out with those of today.
    CoversTodaysGroups,
    /// A wildcard over the core group is spelled out with a fixed list.
    CoversKnownResources,
    /// This holder could become another holder of exec, in these ways.
    CanRegain(Subject, Vec<&'static str>),
    /// This holder could grant itself `nodes/proxy` again.
    CanGrantItself(Subject),
    /// This holder's ServiceAccount does not exist.
    IsGone(Subject),
    /// This holder's exception has expired.
    ExceptionHasLapsed(Subject),
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SharedWith(keepers) => {
                write!(f, "It is shared with {}, who may keep nodes/proxy.", list(keepers, MOST_NAMED))
            }
            Self::NeedsProxy(reason) => write!(f, "{reason}."),
            Self::HandsOn(holder) => write!(f, "{} holds nodes/proxy to hand it on.", mention(holder)),
            Self::CoversTodaysGroups => f.write_str(
                "It then covers the API groups that the cluster has now, and none that are added later.",
            ),
            Self::CoversKnownResources => f.write_str(
                "It then covers the core resources of Kubernetes 1.34, and none that are added later.",
            ),
            Self::CanRegain(holder, ways) => write!(
                f,
                "{} could still regain exec through any other holder: it may {}.",
                mention(holder),
                ways.join(", or ")
            ),
            Self::CanGrantItself(holder) => {
                write!(f, "Spelling it out is pointless: {} can grant itself nodes/proxy again.", mention(holder))
            }
            Self::IsGone(holder) => write!(f, "{} does not exist.", mention(holder)),
            Self::ExceptionHasLapsed(holder) => write!(f, "The exception for {} has lapsed.", mention(holder)),
        }
    }
}
