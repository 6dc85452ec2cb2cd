//! The values of the metrics' labels.

use strum::{Display, IntoStaticStr, VariantArray};

/// The reasons of Events. Users alert on these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, VariantArray)]
pub(crate) enum Reason {
    ViolationFound,
    ViolationResolved,
    PolicyInvalid,
    ExceptionExpiring,
    ExceptionExpired,
    RoleNarrowed,
    ProbationEnded,
    RoleRestored,
    NarrowingRefused,
    NarrowingStopped,
    ObservationStarted,
    ExecSeen,
    PossibleExec,
    ExecDenied,
    ExceptionExceeded,
    RecordUnproven,
    RecordDropped,
    UndoWithheld,
    GuardInexact,
    AuditEventsLost,
    MissingGrant,
    BoundWhileNarrowed,
    GrantEnded,
    RbacNotEnforced,
    AtAdmissionIgnored,
}

/// Something that the API server should do, and does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, VariantArray)]
pub(crate) enum Fault {
    RbacNotEnforced,
    AtAdmissionIgnored,
}

/// Why some events do not count as they should.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Loss {
    Oversized,
    Unreadable,
    BrokenBatch,
    FromTheFuture,
    Unstored,
}

/// How a guard that some policy asks for is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum GuardState {
    Exact,
    Inexact,
    Down,
}

impl Reason {
    /// Whether an alert on such Events names their role.
    pub(super) fn alerts_by_role(self) -> bool {
        matches!(
            self,
            Self::ViolationFound
                | Self::RoleRestored
                | Self::NarrowingStopped
                | Self::UndoWithheld
                | Self::RecordUnproven
                | Self::RecordDropped
                | Self::BoundWhileNarrowed
        )
    }
}

impl Fault {
    /// Its name in Events, conditions and metrics.
    pub(crate) fn reason(self) -> Reason {
        match self {
            Self::RbacNotEnforced => Reason::RbacNotEnforced,
            Self::AtAdmissionIgnored => Reason::AtAdmissionIgnored,
        }
    }
}

impl Loss {
    pub(crate) fn in_words(self) -> &'static str {
        match self {
            Self::Oversized => "an event was too large to be read whole",
            Self::Unreadable => "an event could not be read, here or by `forward`",
            Self::BrokenBatch => "a batch was cut off or malformed",
            Self::FromTheFuture => "events are over five minutes ahead of the operator's clock",
            Self::Unstored => "the ConfigMap kubelet-access-evidence cannot be read or written",
        }
    }
}
