//! Gathers what there is to say about the files.

use std::collections::BTreeMap;

use kubelet_access_engine::{Index, Kind, Object};

use crate::{
    environments::Environment,
    gap::{Gap, GapKind, Reach},
    grants::Grant,
    keys::cluster_key,
    unit::{Remarks, unfilled},
};

impl Remarks {
    pub(crate) fn add(&mut self, other: &Self) {
        self.gaps.extend(other.gaps.iter().cloned());
        self.spelled.extend(other.spelled.iter().cloned());
        self.warnings.extend(other.warnings.iter().cloned());
        self.notes.extend(other.notes.iter().cloned());
    }

    /// Adds what is amiss among the objects that lie in the paths, or among the others.
    pub(crate) fn add_doubts(&mut self, environment: &Environment, in_the_paths: bool) {
        let provenance_of =
            |key| environment.provenances.get(key).filter(|it| it.is_in_the_paths == in_the_paths);
        for (key, earlier) in &environment.defined_twice {
            let Some(later) = provenance_of(key) else { continue };
            let place = format!(
                "{}:{}",
                earlier.origin.file(),
                earlier.origin.position("metadata.name").line
            );
            let cause = format!("{key} is also defined at {place}; this later one counts");
            self.warnings.push(("twice", later.origin.problem("metadata.name", cause).to_string()));
        }
        let mut is_assumed = BTreeMap::new();
        for binding in &environment.objects {
            let Some(role) = binding.bound_role() else { continue };
            let key = cluster_key(Kind::ClusterRole, role);
            if environment.provenances.contains_key(&key)
                || *is_assumed.entry(role).or_insert_with(|| Index::assumes_role(role))
            {
                continue;
            }
            let Some(origin) = provenance_of(binding.key()).map(|it| &it.origin) else { continue };
            let subjects = &origin.object()["subjects"];
            if role.starts_with("${") && role.ends_with('}') {
                self.gaps.push(Gap::unreadable(origin.problem("roleRef.name", unfilled(role))));
            } else if subjects.as_array().is_some_and(|all| !all.is_empty()) {
                let cause = format!("{} binds {key}, which is not in the input", binding.key());
                self.gaps.push(Gap {
                    name: key.to_string(),
                    identity: format!("{} {subjects}", binding.key()),
                    reach: Reach::Role(role.into()),
                    ..Gap::in_file(GapKind::MissingRole, origin.problem("roleRef.name", cause))
                });
            }
        }
    }

    /// A binding in text that is not read is only a gap if its role gives exec.
    pub(crate) fn take_gaps(&mut self, environments: &[Environment]) -> Vec<Gap> {
        let objects = environments.iter().flat_map(|it| &it.objects);
        let is_a_role = |it: &&Object| it.key().kind == Kind::ClusterRole && it.grants_exec();
        let gives_exec =
            |role: &String| objects.clone().filter(is_a_role).any(|it| it.key().name == *role);
        let matters = |grant: &Grant| {
            grant.is_kubelet_access() || matches!(grant, Grant::Binding(role) if gives_exec(role))
        };
        let spelled = self.spelled.drain(..).filter(|it| matters(&it.grant)).map(|it| it.gap);
        self.gaps.drain(..).chain(spelled).collect()
    }
}
