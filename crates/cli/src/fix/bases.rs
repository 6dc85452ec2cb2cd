//! Decides which written roles may be edited. Several overlays may use one, and the edit must suit them all.

use kubelet_access_api::Compliance;
use kubelet_access_engine::{Key, text::mention};
use kubelet_access_manifests::Origin;
use kubelet_access_repository::{Environment, owner, provenance::Provenance};

use super::{
    cases::{Case, Judge},
    narrowing::Narrowing,
    show,
};
use crate::outcome;

pub(super) struct Bases<'a> {
    pub judge: &'a Judge<'a>,
    pub environments: &'a [Environment],
    pub cases: &'a [Case<'a>],
    /// The cases that could be narrowed, each taken by itself.
    pub narrowable: &'a [&'a Case<'a>],
}

/// Where an object is written out within the given paths, or why it cannot be edited.
pub(super) fn editable<'a>(
    judge: &Judge<'_>,
    provenance: &'a Provenance,
) -> Result<&'a Origin, String> {
    match provenance.base.as_ref().filter(|it| it.is_written_out()) {
        None => Err("it is rendered from this: edit it by hand".into()),
        Some(base) if !judge.is_given(base) => {
            Err(format!("{} was not given: give it too", mention(base.file())))
        }
        Some(base) => Ok(base),
    }
}

impl<'a> Bases<'a> {
    /// One for each written role. Where there can be none, it says why.
    pub(super) fn narrowings(&self) -> Vec<Narrowing<'a>> {
        let (mut narrowings, mut seen) = (Vec::new(), Vec::<&Origin>::new());
        for case in self.narrowable {
            let Some(provenance) = case.provenance else { continue };
            let origin = provenance.base.as_ref().unwrap_or(&provenance.origin);
            if seen.iter().any(|it| it.is_same_place(origin)) {
                continue;
            }
            seen.push(origin);
            match self.narrowing(provenance) {
                Ok(narrowing) => narrowings.push(narrowing),
                Err(reason) => {
                    let format = provenance
                        .deployer
                        .as_ref()
                        .and_then(|it| owner::format(it))
                        .unwrap_or("kustomize");
                    let cure = format!("`fix -o {format}` prints a patch for where it can be");
                    case.warn(format_args!(" is not narrowed, since {reason}. {cure}"));
                    show::chart_values(&case.evaluation).iter().for_each(outcome::note);
                }
            }
        }
        narrowings
    }

    fn narrowing(&self, provenance: &'a Provenance) -> Result<Narrowing<'a>, String> {
        let mut narrowing =
            Narrowing { origin: editable(self.judge, provenance)?, cases: Vec::new() };
        for environment in self.environments {
            for (key, provenance) in environment.roles_made_from(narrowing.origin) {
                narrowing.cases.extend(self.vet_use(environment, key, provenance)?);
            }
        }
        Ok(narrowing)
    }

    /// `None` where nobody holds the role, so that any edit suits.
    fn vet_use(
        &self,
        environment: &Environment,
        key: &Key,
        provenance: &Provenance,
    ) -> Result<Option<&'a Case<'a>>, String> {
        let place =
            environment.name.as_ref().map(|it| format!(" in {}", mention(it))).unwrap_or_default();
        let case = self.cases.iter().find(|it| it.is_of(environment, key));
        match self.narrowable.iter().find(|it| it.is_of(environment, key)) {
            _ if provenance.is_patched => {
                Err(format!("a patch{place} bears on its rules, and might not fit the new ones"))
            }
            _ if let Some(gap) = case.and_then(Case::gap_in_the_way) => Err(gap),
            Some(case) => Ok(Some(case)),
            None if case
                .is_some_and(|it| it.evaluation.status.compliance == Compliance::Inactive) =>
            {
                Ok(None)
            }
            None => {
                Err(format!("it is also {}{place}, which keeps nodes/proxy", mention(&key.name)))
            }
        }
    }
}
