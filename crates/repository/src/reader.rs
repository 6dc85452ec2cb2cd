//! Decodes the documents of a file or a rendering, and says what is wrong with them.

use std::collections::BTreeSet;

use kubelet_access_engine::{Kind, Object, Resource, text::count};
use kubelet_access_manifests::{Content, Manifest, Origin, Problem, Source};
use serde_json::Value;

use crate::{
    deployers::{is_chart_source, is_deployer},
    dialects::{Made, translate},
    gap::{Gap, GapKind, Reach},
    grants,
    hints::{Hint, Hints},
    nested,
    pointer::{Files, Inputs, find_word, stand_in},
    provenance::Provenance,
    render::places::{Tree, items, label_of, text},
    unit::{Item, Part, Unit, unfilled},
};

const DEEPEST: usize = 8;
/// The groups whose objects speak of RBAC to forbid or to watch it, and grant nothing.
const COMMENTATORS: [&str; 8] = [
    "admissionregistration.k8s.io/",
    "apiextensions.k8s.io/",
    "aquasecurity.github.io/",
    "audit.k8s.io/",
    "gatekeeper.sh/",
    "kubeletaccess.io/",
    "kubewarden.io/",
    "kyverno.io/",
];

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Strictness {
    #[default]
    Whole,
    /// The file may be a patch or a template that nothing uses. A fault in it only matters beside RBAC.
    Lenient,
    PoliciesOnly,
}

#[derive(Default)]
pub(crate) struct Reader<'a> {
    pub strictness: Strictness,
    /// For the objects that state none. `None` leaves it to the bindings beside them.
    pub namespace: Option<&'a str>,
    /// Whether a kustomization would give that namespace to subjects too.
    pub names_subjects: bool,
    /// Flux's `postBuild.substitute`.
    pub variables: &'a [(String, String)],
    /// For rendered text.
    pub rendering: Option<(&'a Tree, &'a Inputs, &'a mut Files)>,
    pub unit: Unit,
    pub pending: Vec<Pending>,
    pub hints: Hints,
}

/// An object that waits for the rest of its file, which may tell its namespace.
pub(crate) struct Pending {
    /// `None` for a custom resource.
    kind: Option<Kind>,
    json: String,
    states_namespace: bool,
    bound_namespaces: Vec<String>,
    place: Place,
    provenance: Provenance,
}

/// Where in its document an object lies.
#[derive(Clone, Copy, Default)]
struct Place {
    part: usize,
    depth: usize,
}

impl Reader<'_> {
    pub(crate) fn read(&mut self, source: Source) {
        if self.unit.parts.is_empty() {
            self.unit.parts.push(Part::default());
        }
        let name = source.name().to_owned();
        for content in source.contents() {
            match content {
                Ok(Content::Object(Manifest { api_version, kind, mut value, origin })) => {
                    self.unit.holds_something = true;
                    if !self.variables.is_empty() {
                        nested::substitute(&mut value, self.variables);
                    }
                    self.object(Manifest { api_version, kind, value, origin }, Place::default());
                }
                Ok(Content::Other { value, origin, problem }) => {
                    self.other(value, &origin, problem)
                }
                Err(problem) => self.error(None, problem),
            }
        }
        self.decode_pending(&name);
    }

    fn error(&mut self, origin: Option<&Origin>, problem: Problem) {
        self.unit.holds_something = true;
        let may_hold_rbac = origin.is_none_or(|origin| self.hints.has(origin, Hint::Rbac));
        let kind = match self.strictness {
            Strictness::Lenient if may_hold_rbac => GapKind::UnreadGrant,
            Strictness::Lenient => {
                let warning =
                    format!("{problem}. Nothing seems to use this file, so that is passed over");
                return self.unit.remarks.warnings.push(("unused", warning));
            }
            _ => GapKind::Unreadable,
        };
        let reach = origin.map_or(Reach::Everything, Reach::of_text);
        self.unit.remarks.gaps.push(Gap { reach, ..Gap::in_file(kind, problem) });
    }

    /// Where the fault may be passed over or folded away, a grant behind it is named in its own right.
    fn refuse(&mut self, origin: &Origin, problem: Problem) {
        self.error(Some(origin), problem);
        if self.hints.has(origin, Hint::Template) || self.strictness == Strictness::Lenient {
            self.unit.remarks.spelled.extend(self.hints.new_grants(origin));
        }
    }

    fn other(&mut self, mut value: Value, origin: &Origin, problem: Option<Problem>) {
        let is_wanted = self.strictness != Strictness::PoliciesOnly;
        let found = if is_wanted && self.hints.has(origin, Hint::Rbac) {
            nested::take_from(&mut value)
        } else {
            Vec::new()
        };
        match problem {
            _ if !found.is_empty() => {
                self.unit.holds_something = true;
                self.made(found, origin, Place { part: 0, depth: 1 });
                self.suspect(&value, origin);
            }
            Some(problem) => self.refuse(origin, problem),
            None if is_wanted => self.unit.remarks.spelled.extend(self.hints.new_grants(origin)),
            None => {}
        }
    }

    fn object(&mut self, manifest: Manifest, place: Place) {
        let declared = Kind::declared(&manifest.api_version, &manifest.kind);
        if place.depth == 0 && declared.is_none() {
            self.check_type(&manifest);
        }
        if self.strictness == Strictness::PoliciesOnly
            && declared != Some(Kind::KubeletAccessPolicy)
        {
            return;
        }
        let Manifest { api_version, value, origin, .. } = &manifest;
        let translated = declared.is_none().then(|| translate(value)).flatten();
        if let Some(made) = translated {
            let is_alone = made.iter().all(|(_, path)| path.is_empty());
            let place = if is_alone { place } else { self.enter(value, place) };
            return self.made(made, origin, place);
        }
        if declared.is_some() || Resource::decode(value, "").is_some() {
            self.hold(declared, value, origin, place);
        }
        let is_commentary = COMMENTATORS.iter().any(|group| api_version.contains(group));
        if declared.is_some() && !is_commentary && self.hints.has(origin, Hint::Script) {
            self.suspect(value, origin);
        }
        if let Some(decoded) = nested::decoded(value) {
            self.look_inside(&decoded, origin, true, place);
        } else if matches!(declared, None | Some(Kind::ConfigMap | Kind::Secret)) && !is_commentary
        {
            self.look_inside(value, origin, declared.is_some(), place);
        } else if api_version.contains("kyverno.io/") {
            let generated =
                items(&value["spec"]["rules"]).iter().map(|rule| rule["generate"].clone());
            self.suspect(&generated.collect(), origin);
        }
        if is_chart_source(value) {
            self.unit.chart_sources.push(manifest.value);
        } else if is_deployer(value) {
            self.unit.deployers.push(manifest);
        }
    }

    /// Other projects have kinds named as Kubernetes' are, but in groups of their own.
    fn check_type(&mut self, Manifest { api_version, kind, origin, .. }: &Manifest) {
        let is_builtin =
            !api_version.contains('.') || api_version.starts_with("rbac.authorization.k8s");
        let is_wanted = |it: &Kind| {
            self.strictness != Strictness::PoliciesOnly || *it == Kind::KubeletAccessPolicy
        };
        if let Some(known) =
            kind.parse::<Kind>().ok().filter(|it| is_builtin && it.is_decisive() && is_wanted(it))
        {
            self.refuse(
                origin,
                origin.problem(
                    "apiVersion",
                    format!("a {known} needs apiVersion {}", known.api_version()),
                ),
            );
        }
        // In these groups every kind is known, so any other is a slip that hides an object.
        let is_closed_group = matches!(
            api_version.split_once('/'),
            Some(("rbac.authorization.k8s.io" | "kubeletaccess.io", _))
        );
        let is_harmless = matches!(&**kind, "KubeletAccessReport" | "KubeletAccessReceipt")
            || kind.ends_with("List");
        if is_closed_group && !is_harmless && kind.parse::<Kind>().is_err() {
            self.refuse(
                origin,
                origin.problem("kind", format!("{api_version} has no kind {kind}")),
            );
        }
    }

    /// A ConfigMap mostly holds a program's own settings, which may name a grant without making it.
    fn look_inside(&mut self, value: &Value, origin: &Origin, is_data: bool, place: Place) {
        let has_rbac = self.hints.has(origin, Hint::Rbac)
            || value["kind"] == "Secret" && nested::may_be_in(&value.to_string());
        if place.depth == DEEPEST || !has_rbac && (is_data || !self.hints.has(origin, Hint::Grant))
        {
            return;
        }
        let mut rest = value.clone();
        let found = if has_rbac { nested::take_from(&mut rest) } else { Vec::new() };
        if !found.is_empty() {
            let place = self.enter(value, place);
            self.made(found, origin, place);
        }
        if !is_data || rest["data"].to_string().contains("kind: ClusterRole") {
            rest.as_object_mut().map(|fields| fields.remove("status"));
            rest["metadata"].as_object_mut().map(|fields| fields.remove("annotations"));
            self.suspect(&rest, origin);
        }
    }

    fn suspect(&mut self, value: &Value, origin: &Origin) {
        let spelled = grants::in_value(value, |word| {
            find_word(&self.candidates(origin), word).unwrap_or((origin.clone(), 0..0))
        });
        self.unit.remarks.spelled.extend(spelled);
    }

    /// The texts in which a word of the object at `origin` may be written.
    fn candidates(&mut self, origin: &Origin) -> Vec<Origin> {
        match &mut self.rendering {
            Some((tree, inputs, files)) => files.candidates(tree, inputs, origin.template()),
            None => vec![origin.clone()],
        }
    }

    fn enter(&mut self, carrier: &Value, Place { part, depth }: Place) -> Place {
        if part == 0 {
            self.unit.parts.push(Part { carrier: Some(label_of(carrier)), ..Default::default() });
        }
        Place { part: if part == 0 { self.unit.parts.len() - 1 } else { part }, depth: depth + 1 }
    }

    fn made(&mut self, objects: Vec<Made>, carrier: &Origin, place: Place) {
        for (value, path) in objects {
            let origin = if path.is_empty() { carrier.clone() } else { carrier.within(&path) };
            let is_as_written = origin.is_written_out()
                && origin.object().is_object()
                && origin.object()["rules"] == value["rules"];
            let origin = if is_as_written {
                origin
            } else {
                stand_in(std::slice::from_ref(carrier), &value).unwrap_or(origin)
            };
            let [api_version, kind] =
                ["apiVersion", "kind"].map(|it| text(&value[it]).unwrap_or_default().to_owned());
            self.object(Manifest { api_version, kind, value, origin }, place);
        }
    }

    fn hold(&mut self, kind: Option<Kind>, value: &Value, origin: &Origin, place: Place) {
        let resources = items(&value["rules"]).iter().flat_map(|rule| items(&rule["resources"]));
        if let Some(name) = resources
            .filter_map(text)
            .find(|it| kind == Some(Kind::ClusterRole) && it.contains("${"))
        {
            self.error(Some(origin), origin.problem("rules", unfilled(name)));
        }
        let is_binding = matches!(kind, Some(Kind::ClusterRoleBinding | Kind::RoleBinding));
        let accounts = items(&value["subjects"])
            .iter()
            .filter(|it| is_binding && it["kind"] == "ServiceAccount");
        let pending = Pending {
            kind,
            json: match self.namespace.filter(|_| is_binding && self.names_subjects) {
                Some(namespace) => with_subjects_in(namespace, value.clone()).to_string(),
                None => value.to_string(),
            },
            states_namespace: text(&value["metadata"]["namespace"]).is_some(),
            bound_namespaces: accounts
                .filter_map(|it| Some(text(&it["namespace"])?.into()))
                .collect(),
            place,
            provenance: self.provenance(kind, value, origin),
        };
        self.pending.push(pending);
    }

    fn provenance(&mut self, kind: Option<Kind>, value: &Value, origin: &Origin) -> Provenance {
        let is_role = kind == Some(Kind::ClusterRole);
        let as_it_is = Provenance {
            origin: origin.clone(),
            base: Some(origin.clone()),
            entry: None,
            deployer: None,
            template: origin.template().map(Into::into),
            is_patched: false,
            is_in_the_paths: true,
        };
        let is_pointed_at = is_role || matches!(kind, Some(Kind::ClusterRoleBinding | Kind::Role));
        let Some((tree, inputs, files)) = self.rendering.as_mut().filter(|_| is_pointed_at) else {
            return as_it_is;
        };
        let base = files.base_of(tree, inputs, value);
        let is_unchanged =
            |base: &Origin| ["rules", "roleRef"].iter().all(|it| base.object()[it] == value[it]);
        let is_patched = is_role
            && base.as_ref().is_some_and(|it| {
                !is_unchanged(it) || files.patches_spell(tree, inputs, "nodes/proxy")
            });
        let changed = || stand_in(&files.candidates(tree, inputs, origin.template()), value);
        let origin = base.clone().filter(|it| !is_role || is_unchanged(it)).or_else(changed);
        let origin = origin.unwrap_or_else(|| as_it_is.origin.standing_in_for(value.clone(), 0..0));
        Provenance { origin, base, is_patched, ..as_it_is }
    }

    /// `helm template` often leaves the namespace off workloads, though bindings have to name it.
    fn decode_pending(&mut self, file: &str) {
        let mut bound =
            BTreeSet::from_iter(self.pending.iter().flat_map(|it| it.bound_namespaces.clone()));
        let inferred = bound.pop_first().filter(|_| bound.is_empty() && self.namespace.is_none());
        let namespace = self.namespace.or(inferred.as_deref()).unwrap_or("default");
        let mut placed = 0;
        for Pending { kind, json, states_namespace, place, provenance, .. } in
            std::mem::take(&mut self.pending)
        {
            let part = &mut self.unit.parts[place.part];
            let value = || serde_json::from_str::<Value>(&json).unwrap_or_default();
            let Some(kind) = kind else {
                part.resources.extend(Resource::decode(&value(), namespace));
                continue;
            };
            match Object::decode(kind, &json, namespace) {
                Ok(object) => {
                    placed += usize::from(!states_namespace && !object.key().namespace.is_empty());
                    part.items.push(Item { object, provenance });
                }
                // It may be a pattern or a template, and not meant to be applied as it is.
                Err(_) if place.depth > 0 => self.suspect(&value(), &provenance.origin),
                Err(invalid) => {
                    let name =
                        text(&value()["metadata"]["name"]).unwrap_or("without a name").to_owned();
                    self.refuse(
                        &provenance.origin,
                        provenance
                            .origin
                            .problem(&invalid.field, format!("{kind} {name}: {invalid}")),
                    );
                }
            }
        }
        if placed > 0
            && self.rendering.is_none()
            && inferred.as_deref().is_some_and(|it| it != "default")
        {
            let objects = count(placed, "object");
            let note = format!(
                "{file}: took {namespace}, which its bindings name, as the namespace of {objects} with none. \
                 Set another with --namespace"
            );
            self.unit.remarks.notes.push(("namespace", note));
        }
    }
}

fn with_subjects_in(namespace: &str, mut binding: Value) -> Value {
    for subject in binding.get_mut("subjects").and_then(Value::as_array_mut).into_iter().flatten() {
        if subject["kind"] == "ServiceAccount" && subject["namespace"].is_null() {
            subject["namespace"] = namespace.into();
        }
    }
    binding
}
