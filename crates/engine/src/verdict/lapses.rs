//! What to do once an exception has expired: RBAC has no clock, so the binding is still there.

use std::collections::{BTreeMap, BTreeSet};

use kubelet_access_api::Exception;

use super::case::Case;
use crate::model::{
    kind::Kind,
    object::Key,
    policy::has_expired,
    text::{list, mention},
};

const MOST_NAMED: usize = 3;

/// Names the bindings of those who violate because an exception for which `counts` holds has expired.
pub(crate) fn unbinding_advice<'c, 'a: 'c>(
    cases: impl IntoIterator<Item = &'c Case<'a>>,
    counts: impl Fn(&Exception) -> bool,
) -> Option<String> {
    let mut by_binding = BTreeMap::<_, (usize, BTreeSet<_>)>::new();
    for case in cases {
        for (subject, standing) in &case.standings {
            if !standing.lapsed.iter().any(|(_, it)| has_expired(it, case.now) && counts(it)) {
                continue;
            }
            for (name, _) in &standing.bindings {
                let key = Key {
                    kind: Kind::ClusterRoleBinding,
                    namespace: String::new(),
                    name: (*name).into(),
                };
                let size = case.index.bindings.get(&key).map_or(0, |it| it.subjects.len());
                by_binding.entry(*name).or_insert((size, BTreeSet::new())).1.insert(*subject);
            }
        }
    }
    let steps = by_binding.iter().map(|(name, (size, lapsed))| match lapsed.len() == *size {
        true => format!("delete ClusterRoleBinding {}", mention(name)),
        false => format!("take {} out of ClusterRoleBinding {}", list(lapsed, 2), mention(name)),
    });
    let mut steps = Vec::from_iter(steps.take(MOST_NAMED));
    steps.extend(
        (by_binding.len() > MOST_NAMED).then(|| "see `kubelet-access plan` for the rest".into()),
    );
    (!steps.is_empty()).then(|| {
        format!("To end the access whose exception has expired, {}.", steps.join(", and "))
    })
}
