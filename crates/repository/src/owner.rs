//! Who installs an object, as its manifest shows.

pub use kubelet_access_engine::{Owner, OwnerKind};
use serde_json::Value;

/// For an object that deploys others.
pub fn being(object: &Value) -> Option<Owner> {
    let group = object["apiVersion"].as_str()?.split('/').next()?;
    let kind = match (group, object["kind"].as_str()?) {
        ("helm.toolkit.fluxcd.io", "HelmRelease") => OwnerKind::HelmRelease,
        ("kustomize.toolkit.fluxcd.io", "Kustomization") => OwnerKind::Kustomization,
        ("argoproj.io", "Application") => OwnerKind::Application,
        _ => return None,
    };
    let field = |name: &str| object["metadata"][name].as_str().map(String::from);
    Some(Owner { kind, namespace: field("namespace"), name: field("name")? })
}

pub(crate) fn chart(name: &str) -> Owner {
    Owner { kind: OwnerKind::Chart, namespace: None, name: name.into() }
}

/// The owner that its labels and annotations name.
pub fn by_marks(object: &Value) -> Option<Owner> {
    Owner::by_marks(|key| {
        ["labels", "annotations"].iter().find_map(|it| object["metadata"][it][key].as_str())
    })
}

/// The value of `fix -o` that edits it.
pub fn format(owner: &Owner) -> Option<&'static str> {
    match owner.kind {
        OwnerKind::HelmRelease | OwnerKind::Kustomization => Some("flux"),
        OwnerKind::Application => Some("argocd"),
        OwnerKind::Release | OwnerKind::Chart => None,
    }
}
