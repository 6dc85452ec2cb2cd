//! Who would get `nodes/proxy` from an undo.

use kubelet_access_api::Subject;

use crate::{
    index::{Index, receipts::Proof},
    model::former_holders::{FormerHolders, subject_mark},
};

/// The subjects that would get `nodes/proxy` if a narrowing were undone now.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gains {
    /// Those who lost it in the narrowing.
    pub returning: Vec<Subject>,
    /// Those who did not, or cannot be shown to have.
    pub new: Vec<Subject>,
    /// Why every holder counts as new.
    pub doubt: Option<Doubt>,
    /// Whether the undo puts `nodes/proxy` into the role at all.
    pub adds_proxy: bool,
}

/// Why a record cannot show who lost `nodes/proxy`. Each is worded as a clause about the role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Doubt {
    /// The record may be forged, or be one of release 0.1.0.
    #[strum(to_string = "no receipt shows that the operator wrote its record, which may be forged")]
    NoReceipt,
    /// The role's receipt is for another record.
    #[strum(
        to_string = "it has no receipt for its record, which has been changed or may be forged"
    )]
    Changed,
    /// The record names another role's UID.
    #[strum(
        to_string = "it has no receipt, and its record was written on another role, or before it was created again"
    )]
    OtherRole,
    /// The record has one digest for all holders, which no longer matches.
    #[strum(to_string = "it had too many holders to record each, and they have changed")]
    TooManyHolders,
}

impl Gains {
    /// An index whose receipts have not been read takes the record at its word.
    pub(crate) fn of(index: &Index, name: &str) -> Self {
        let Some(role) = index.editable(name) else { return Self::default() };
        let Some(record) = role.fitting_record().filter(|record| !record.removed().is_empty())
        else {
            return Self::default();
        };
        let bound = index.bound_to(name);
        let everyone = || bound.iter().copied().cloned().collect();
        let nobody = Self { adds_proxy: true, ..Default::default() };
        let doubtful = |doubt| Self { new: everyone(), doubt: Some(doubt), ..nobody.clone() };
        match (index.receipts.proof(name, role), &record.details.former_holders) {
            (Proof::Contradicted, _) => doubtful(Doubt::Changed),
            (_, Some(_)) if record.details.role_uid != role.uid => doubtful(Doubt::OtherRole),
            (Proof::Missing, _) | (_, None) => doubtful(Doubt::NoReceipt),
            (_, Some(FormerHolders::Each(marks))) => {
                let subjects = bound.into_iter().cloned();
                let (returning, new) = subjects.partition(|it| marks.contains(&subject_mark(it)));
                Self { returning, new, ..nobody }
            }
            (_, Some(together)) if *together == FormerHolders::of(&bound) => {
                Self { returning: everyone(), ..nobody }
            }
            (_, Some(_)) => doubtful(Doubt::TooManyHolders),
        }
    }
}
