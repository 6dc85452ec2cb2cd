//! A narrowing as something to add to a kustomization, or to the object of Flux or Argo CD that deploys the role.

use kubelet_access_api::Operation;
use kubelet_access_engine::{Change, text::printable};
use kubelet_access_manifests::Origin;
use kubelet_access_repository::{
    Repository,
    owner::{self, Owner, OwnerKind},
};
use serde_json::{Value, json};

use super::{args::Format, cases::Case};
use crate::{
    escape,
    outcome::{self, Error},
};

pub(super) const NO_POST_RENDERER: &str = "Argo CD cannot patch what Helm renders. Point the Application at a kustomization \
    that has the chart under helmCharts, with --enable-helm among Argo CD's kustomize.buildOptions, and then add the patch";

/// What ends one violation.
pub(super) struct Patch<'a> {
    pub case: &'a Case<'a>,
    pub operations: Vec<Operation>,
    /// `KEY=VALUE` for its chart, which do the same.
    pub values: Vec<String>,
}

impl<'a> Patch<'a> {
    /// One that adds the narrow grant, and leaves `nodes/proxy`.
    pub(super) fn granting(case: &'a Case<'a>) -> Option<Self> {
        let (role, advice) =
            (case.provenance?.origin.object(), case.evaluation.status.recommendation.as_ref()?);
        let operations = Change::narrowing(role, &advice.add, true).operations(role)?;
        (!operations.is_empty()).then(|| Self { case, operations, values: Vec::new() })
    }

    fn entry(&self, format: Format) -> Value {
        // kustomize reads a target's name as a regular expression.
        let escape = |it| r"\.+*?()|[]{}^$".contains(it).then_some('\\').into_iter().chain([it]);
        let name = String::from_iter(self.case.name_for_patches().chars().flat_map(escape));
        let target =
            json!({"group": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name});
        let lines = self.operations.iter().map(|it| format!("- {}\n", json!(it)));
        let patch = if format == Format::Kustomize {
            json!(self.operations).to_string()
        } else {
            lines.collect()
        };
        json!({"target": target, "patch": patch})
    }

    fn origin(&self) -> Option<&Origin> {
        self.case.provenance.map(|it| &it.origin)
    }

    pub(super) fn owner(&self) -> Option<Owner> {
        self.case.provenance?.owner()
    }

    fn is_from_a_chart(&self) -> bool {
        match self.owner().map(|it| it.kind) {
            Some(OwnerKind::HelmRelease | OwnerKind::Release | OwnerKind::Chart) => true,
            Some(OwnerKind::Kustomization) => false,
            _ => self.origin().is_some_and(|it| {
                it.template().is_some()
                    || !it.object()["metadata"]["labels"]["helm.sh/chart"].is_null()
            }),
        }
    }

    /// What goes into a deployer's `spec`, or for Argo CD into its source. `written` is what is there.
    pub(super) fn addition(&self, format: Format, is_from_a_chart: bool, written: &Value) -> Value {
        let settings = self.values.iter().filter_map(|it| it.split_once('='));
        let mut values = Value::Null;
        for (path, value) in settings.clone() {
            *path.split('.').fold(&mut values, |it, key| &mut it[key]) =
                serde_json::from_str(value).unwrap_or(value.into());
        }
        let patches = json!({"patches": [self.entry(format)]});
        match (format, is_from_a_chart, values.is_null()) {
            (Format::Flux, true, false) => json!({"values": values}),
            (Format::Flux, true, true) => json!({"postRenderers": [{"kustomize": patches}]}),
            // With valuesObject, Argo CD would ignore those values.
            (Format::Argocd, true, false) if written["helm"]["values"].is_string() => {
                let parameters =
                    settings.map(|(name, value)| json!({"name": name, "value": value}));
                json!({"helm": {"parameters": Vec::from_iter(parameters)}})
            }
            (Format::Argocd, true, false) => json!({"helm": {"valuesObject": values}}),
            (Format::Argocd, ..) => json!({"kustomize": patches}),
            _ => patches,
        }
    }
}

/// One document for each deployer. Kustomizations get one for each environment, if those differ.
pub(super) fn printed(
    format: Format,
    state: &Repository,
    all: &[Patch<'_>],
) -> Result<String, Error> {
    let mut documents = Vec::<(String, Value)>::new();
    if format == Format::Kustomize {
        let names = state.environments.iter().map(|it| it.name.clone().unwrap_or_default());
        documents.extend(names.map(|name| (name, json!({"patches": []}))));
    }
    for it in all {
        let environment = it.case.environment.name.clone().unwrap_or_default();
        let addition = it.addition(format, it.is_from_a_chart(), &Value::Null);
        let kind = if it.is_from_a_chart() { "HelmRelease" } else { "Kustomization" };
        let deployer = |kind| match it.owner() {
            Some(owner) if owner::format(&owner).is_some() => owner.to_string(),
            Some(owner) => format!("the {kind} of {owner}"),
            None => format!("the {kind} that deploys {}", it.case.evaluation.role),
        } + if environment.is_empty() { "" } else { " in " } + &environment;
        let (heading, addition) = match format {
            Format::Flux => (deployer(kind), json!({"spec": addition})),
            Format::Argocd => (deployer("Application"), json!({"spec": {"source": addition}})),
            _ => (environment.clone(), addition),
        };
        if it.is_from_a_chart() && addition["spec"]["source"]["kustomize"].is_object() {
            it.case.warn(format_args!(" has no chart value that narrows it. {NO_POST_RENDERER}"));
        }
        match documents.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, document)) => merge(document, addition),
            None => documents.push((heading, addition)),
        }
    }
    if format == Format::Kustomize && documents.iter().all(|(_, it)| *it == documents[0].1) {
        return documents.first().map_or(Ok(String::new()), |(_, it)| escape::yaml(it));
    }
    if format == Format::Argocd && !documents.is_empty() {
        outcome::note(
            "in an Application with spec.sources, add this to the entry that has the path or the chart",
        );
    }
    let texts = documents
        .iter()
        .map(|(heading, it)| Ok(format!("# For {}.\n{}", printable(heading), escape::yaml(it)?)));
    Ok(texts.collect::<Result<Vec<_>, Error>>()?.join("---\n"))
}

pub(super) fn merge(into: &mut Value, addition: Value) {
    match (into, addition) {
        (Value::Object(map), Value::Object(more)) => {
            more.into_iter().for_each(|(key, it)| merge(map.entry(key).or_insert(Value::Null), it))
        }
        (Value::Array(items), Value::Array(more)) => {
            items.extend(Vec::from_iter(more.into_iter().filter(|it| !items.contains(it))))
        }
        (other, addition) => *other = addition,
    }
}
