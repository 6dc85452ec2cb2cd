//! Adds patches and values to the objects of Flux and Argo CD, where those are written.

use std::path::{Path, PathBuf};

use kubelet_access_api::{Operation, pointer};
use kubelet_access_manifests::Manifest;
use kubelet_access_repository::{
    Repository, heads_a_folder,
    owner::{self, Owner, OwnerKind},
};
use serde_json::Value;

use super::{
    args::Format,
    changes::{Changes, Drafts, patch},
    patches::{NO_POST_RENDERER, Patch, merge},
    show,
    work::Work,
};
use crate::outcome;

/// The patch that merges `addition` into what is `written` at a pointer.
fn merging(written: &Value, at: &str, addition: &Value) -> Vec<Operation> {
    match (written, addition) {
        (Value::Object(_), Value::Object(more)) => more
            .iter()
            .flat_map(|(key, it)| merging(&written[key], &pointer(at, key), it))
            .collect(),
        (Value::Array(items), Value::Array(more)) => {
            let fresh = more.iter().filter(|it| !items.contains(it));
            fresh.map(|it| Operation::Add { path: pointer(at, "-"), value: it.clone() }).collect()
        }
        _ => Vec::from_iter(
            (written != addition)
                .then(|| Operation::Add { path: at.into(), value: addition.clone() }),
        ),
    }
}

/// Adds each patch to its deployer, where that is written.
pub(super) fn write(
    work: &Work<'_>,
    format: Format,
    state: &Repository,
    all: &[Patch<'_>],
    changes: &mut Changes,
) {
    let sources = state.files.iter().filter_map(|it| work.texts(changes).open(it).ok());
    let manifests = sources.flat_map(|it| it.unasked().manifests()).flatten();
    let is_of_format =
        |it: &Owner| (it.kind == OwnerKind::Application) == (format == Format::Argocd);
    let deployers = Vec::from_iter(
        manifests.filter_map(|it| Some((owner::being(&it.value).filter(is_of_format)?, it))),
    );
    let mut additions = Vec::<(&Manifest, String, Value, Vec<&Patch<'_>>)>::new();
    for it in all {
        match place(work, format, &deployers, it).and_then(|placed| fits_its_source(state, placed))
        {
            Ok((deployer, at, addition)) => {
                match additions.iter_mut().find(|(known, ..)| std::ptr::eq(*known, deployer)) {
                    Some((_, _, known, patches)) => {
                        merge(known, addition);
                        patches.push(it);
                    }
                    None => additions.push((deployer, at, addition, vec![it])),
                }
            }
            Err(reason) => it.case.warn(format_args!(" is not narrowed: {reason}")),
        }
    }
    let mut drafts = Drafts::default();
    for (Manifest { value, origin, kind, .. }, at, addition, patches) in additions {
        let file = drafts.of(origin);
        if let Err(problem) = patch(
            &mut file.draft,
            origin,
            &merging(value.pointer(&at).unwrap_or(&Value::Null), &at, &addition),
        ) {
            outcome::error(problem);
            changes.has_failed = true;
        }
        for Patch { case, .. } in patches {
            file.notes.push(format!(
                "{}: its {kind} now takes nodes/proxy from {}",
                origin.file(),
                case.evaluation.role
            ));
            file.notes.extend(show::caveats(&case.evaluation).cloned());
            changes.ended.extend(case.holdings());
        }
    }
    drafts.add_to(changes);
}

/// Argo CD takes `kustomize` only for a folder with a kustomization.
fn fits_its_source<'a>(
    state: &Repository,
    placed: (&'a Manifest, String, Value),
) -> Result<(&'a Manifest, String, Value), String> {
    let (deployer, at, addition) = &placed;
    let source = deployer.value.pointer(at).unwrap_or(&Value::Null);
    let folder =
        Path::new(source["path"].as_str().unwrap_or_default().trim_start_matches(['.', '/']));
    let is_its_own = |file: &PathBuf| {
        heads_a_folder(file) && file.parent().is_some_and(|it| it.ends_with(folder))
    };
    match addition["kustomize"].is_null() || source["kustomize"].is_object() || state.files.iter().any(is_its_own) {
        true => Ok(placed),
        false => Err("Argo CD patches only a folder with a kustomization. Leave out --output to edit the role itself".into()),
    }
}

/// The deployer, a pointer into it, and what to merge in there.
fn place<'a>(
    work: &Work<'_>,
    format: Format,
    deployers: &'a [(Owner, Manifest)],
    it: &Patch<'_>,
) -> Result<(&'a Manifest, String, Value), String> {
    let owner = it.owner().ok_or(
        "nothing in the input is known to deploy it. Leave out --write to see what to add",
    )?;
    let fits = |(known, Manifest { value, origin, .. }): &&(Owner, Manifest)| {
        let release =
            [&value["spec"]["releaseName"], &value["spec"]["source"]["helm"]["releaseName"]]
                .into_iter()
                .find_map(Value::as_str);
        let is_it = match owner.kind {
            OwnerKind::Release => {
                known.kind != OwnerKind::Kustomization
                    && release.unwrap_or(&known.name) == owner.name
            }
            OwnerKind::Chart => [&value["spec"]["chart"]["spec"], &value["spec"]["source"]]
                .iter()
                .any(|it| it["chart"] == *owner.name),
            _ => (known.kind, &known.name) == (owner.kind, &owner.name),
        };
        is_it && work.judge.is_given(origin)
    };
    let mut found = Vec::from_iter(deployers.iter().filter(fits));
    // Each cluster may have its own of that name, and overlays may have partial ones.
    found.retain(|(_, it)| {
        ["chart", "chartRef", "path", "source", "sources"]
            .iter()
            .any(|key| !it.value["spec"][key].is_null())
    });
    if found.len() > 1 {
        found.retain(|(_, deployer)| {
            it.case
                .environment
                .name
                .as_ref()
                .is_some_and(|name| deployer.origin.file().contains(name))
        });
    }
    let [(known, deployer)] = found[..] else {
        return Err(format!(
            "{owner} is not written just once in the paths. Leave out --write to see what to add"
        ));
    };
    let spec = &deployer.value["spec"];
    let deploys = |source: &Value| !source["path"].is_null() || !source["chart"].is_null();
    let at = match (format, spec["sources"].as_array()) {
        (Format::Argocd, Some(all)) if all.iter().filter(|it| deploys(it)).count() > 1 => {
            return Err(format!("{owner} has several sources"));
        }
        (Format::Argocd, Some(all)) => {
            pointer("/spec/sources", all.iter().position(deploys).unwrap_or_default())
        }
        (Format::Argocd, None) => "/spec/source".into(),
        _ => "/spec".into(),
    };
    let written = deployer.value.pointer(&at).unwrap_or(&Value::Null);
    let is_of_helm = !written["chart"].is_null()
        || !written["helm"].is_null()
        || it.case.provenance.is_some_and(|it| it.base.is_none() && written["kustomize"].is_null());
    let is_from_a_chart =
        known.kind == OwnerKind::HelmRelease || format == Format::Argocd && is_of_helm;
    match it.addition(format, is_from_a_chart, written) {
        addition if is_from_a_chart && addition["kustomize"].is_object() => {
            Err(NO_POST_RENDERER.into())
        }
        addition => Ok((deployer, at, addition)),
    }
}
