//! Who may do one thing on a kubelet, role by role.

use std::collections::{BTreeMap, BTreeSet};

use kubelet_access_api::{
    Access, Compliance, Holder, KubeletAccessReportStatus, Reacher, Subject, Subresource,
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Action {
    Exec,
    Use(Subresource),
}

/// One subject that a role lets do it.
pub(crate) struct Holding<'a> {
    pub holder: &'a Holder,
    /// The verdict on this action alone.
    pub compliance: Compliance,
    /// Empty for every node.
    pub nodes: BTreeSet<&'a String>,
}

/// For each subject that can get exec in one cluster, its shortest way and the role that this leads to.
#[derive(Default)]
pub(crate) struct Nearest(BTreeMap<Subject, (String, Reacher)>);

impl Nearest {
    pub(crate) fn add(&mut self, role: String, reacher: Reacher) {
        let known = self.0.get(&reacher.subject);
        if known.is_none_or(|(_, known)| reacher.chain.len() < known.chain.len()) {
            self.0.insert(reacher.subject.clone(), (role, reacher));
        }
    }

    pub(crate) fn into_routes(self) -> impl Iterator<Item = (String, Reacher)> {
        self.0.into_values()
    }
}

impl Action {
    fn is_granted_by(self, access: &Access) -> bool {
        match self {
            Self::Exec => {
                access.subresource == Subresource::Proxy
                    && access.verbs.iter().any(|verb| verb == "get" || verb == "create")
            }
            Self::Use(subresource) => access.subresource == subresource,
        }
    }

    /// The holders of an aggregate are listed under the role that the rule is written in.
    pub(crate) fn holdings(self, status: &KubeletAccessReportStatus) -> Vec<Holding<'_>> {
        let is_relevant = |it: &&Access| it.source_role.is_none() && self.is_granted_by(it);
        let grants: Vec<_> = status.access.iter().filter(is_relevant).collect();
        let Some(first) = grants.first() else { return Vec::new() };
        let is_limited = grants.iter().all(|it| !it.resource_names.is_empty());
        let nodes = grants.iter().flat_map(|it| &it.resource_names).filter(|_| is_limited);
        let holdings = status.subjects.iter().map(|holder| Holding {
            holder,
            compliance: match holder.compliance {
                _ if holder.violates.contains(&first.subresource) => Compliance::Violation,
                Compliance::System => Compliance::System,
                _ if first.allowed => Compliance::Compliant,
                _ => Compliance::Excepted,
            },
            nodes: nodes.clone().collect(),
        });
        holdings.collect()
    }
}
