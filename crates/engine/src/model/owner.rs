//! Who would put a role back as it was.

use super::decode::{Labels, Owner};

/// A label, annotation or field manager, and the program that leaves it.
const MARKS: [(&str, &str); 15] = [
    ("argocd.argoproj.io/tracking-id", "Argo CD"),
    ("argocd.argoproj.io/instance", "Argo CD"),
    ("argocd-controller", "Argo CD"),
    ("argocd-application-controller", "Argo CD"),
    ("kustomize.toolkit.fluxcd.io/name", "Flux"),
    ("helm.toolkit.fluxcd.io/name", "Flux"),
    ("kustomize-controller", "Flux"),
    ("helm-controller", "Flux"),
    ("addonmanager.kubernetes.io/mode", "the add-on manager"),
    ("eks.amazonaws.com/component", "the EKS add-on manager"),
    ("eks", "the EKS add-on manager"),
    ("kubernetes.azure.com/managedby", "AKS"),
    ("configmanagement.gke.io/managed", "Config Sync"),
    ("objectset.rio.cattle.io/hash", "a Rancher or k3s controller"),
    ("olm.owner", "the Operator Lifecycle Manager"),
];

pub(crate) fn owner(
    labels: &Labels,
    annotations: &Labels,
    managers: &[&str],
    owners: &[Owner],
) -> Option<String> {
    let has = |mark: &str| match mark.contains('.') {
        true => labels.contains_key(mark) || annotations.contains_key(mark),
        false => managers.contains(&mark),
    };
    let by_mark = MARKS.iter().find(|(mark, _)| has(mark)).map(|(_, owner)| (*owner).into());
    let by_label = (labels.get("app.kubernetes.io/managed-by"))
        .filter(|name| name.ends_with("operator") || name.ends_with("controller"));
    let by_reference = owners.first().map(|owner| format!("{} {}", owner.kind, owner.name));
    by_mark.or(by_reference).or(by_label.cloned())
}
