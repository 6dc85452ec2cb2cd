//! The steps for each action. Where the objects are kept decides how they are changed.

use kubelet_access_api::{Action, Recommendation, Subresource};
use kubelet_access_engine::{
    Change, Key, Remedy, digest,
    text::{list, mention},
};
use kubelet_access_repository::{
    gap::{self, GapKind},
    keys::key_of,
    owner::Owner,
};
use serde::Serialize;
use serde_json::{Value, json};
use strum::VariantArray;

use super::shell::{into_new_file, line};
use crate::{
    connect::Target, exceptions::policy_names, fix::obstacles_in, gaps, input, review::Report,
};

/// The first release whose kubelets by default ask about the subresources that replace `nodes/proxy`.
const ASSUMED_KUBELET: &str = "1.33";

#[derive(Serialize)]
pub(super) struct Step {
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

pub(super) fn run(text: impl Into<String>, command: Option<String>) -> Step {
    Step { text: text.into(), command }
}

pub(super) fn by_hand(text: impl Into<String>) -> Step {
    run(text, None)
}

pub(super) fn grant_flag<'a>(grant: impl IntoIterator<Item = &'a Subresource>) -> String {
    let grant = Vec::from_iter(grant.into_iter().map(ToString::to_string)).join(",");
    format!("--grant={}", if grant.is_empty() { "none" } else { &grant })
}

/// One violation.
pub(super) struct Subject<'a, 'r> {
    pub args: &'a input::Args,
    pub report: &'a Report<'r>,
    pub recommendation: &'a Recommendation,
    pub action: Action,
    pub remedy: Remedy,
    /// For those of its holders that are gone, or whose exception has lapsed.
    pub unbinding: Remedy,
    pub owner: Option<Owner>,
    /// The other roles whose holders load the same ConfigMaps, and so must have their grants first.
    pub peers: Vec<(&'a Report<'r>, &'a Remedy)>,
}

/// Files, or a cluster.
pub(super) trait Store {
    /// Makes the edits of a remedy.
    fn carry_out(&self, subject: &Subject<'_, '_>, action: Action, remedy: &Remedy) -> Vec<Step>;
    /// An object as it stands, if it can be had.
    fn object(&self, subject: &Subject<'_, '_>, key: &Key) -> Option<Value>;
    /// Applies a file of exceptions.
    fn apply(&self, subject: &Subject<'_, '_>, file: &str) -> Step;
    /// What to do with an audit log, or without one.
    fn learn(&self, subject: &Subject<'_, '_>) -> Vec<Step>;
}

impl Subject<'_, '_> {
    pub(super) fn name(&self) -> &str {
        &self.report.evaluation.role.name
    }

    /// A command of this program on the same input.
    pub(super) fn command(&self, name: &str, rest: &[&str]) -> Option<String> {
        let mut input = self.args.words(self.report.input);
        if name == "fix" {
            input.splice(..0, self.version_flag());
        }
        line(
            ["kubelet-access", name]
                .into_iter()
                .chain(rest.iter().copied())
                .chain(input.iter().map(String::as_str)),
        )
    }

    /// The grants that its steps write and that older kubelets ignore, unless the kubelets are known.
    fn unproven_grants(&self) -> Vec<String> {
        if self.report.input.index.knows_the_kubelets() || !gap::edits_the_role(self.action) {
            return Vec::new();
        }
        let changes = self.remedy.edits.iter().map(|edit| match &edit.change {
            Change::Patch(operations) => json!(operations),
            Change::Create(object) => object.clone(),
            _ => Value::Null,
        });
        let written = Value::from_iter(changes.chain([json!(self.recommendation.add)])).to_string();
        let recent = Subresource::VARIANTS.iter().filter(|it| it.falls_back_to_proxy());
        let grants = recent.map(|subresource| format!("nodes/{subresource}"));
        let is_spelled_out = self.action == Action::ExpandWildcard;
        grants
            .filter(|grant| is_spelled_out || written.contains(&json!(grant).to_string()))
            .collect()
    }

    pub(super) fn assumption(&self) -> Option<String> {
        let grants = self.unproven_grants();
        (!grants.is_empty()).then(|| {
            format!(
                "Every kubelet runs {ASSUMED_KUBELET} or later. An older one ignores {}, so check with `kubectl get \
                 nodes`, and give this plan the oldest with --kubelet-version.",
                list(grants, usize::MAX)
            )
        })
    }

    /// It states the assumption to `fix`.
    pub(super) fn version_flag(&self) -> Option<String> {
        let is_stated = self.args.states_kubelet_version();
        (!is_stated && !self.unproven_grants().is_empty())
            .then(|| format!("--kubelet-version={ASSUMED_KUBELET}"))
    }

    pub(super) fn role_flag(&self) -> String {
        format!("--role={}", self.name())
    }

    /// `--kubelet-tls`, and what to know about it.
    pub(super) fn certificates(&self) -> (Option<&'static str>, &'static str) {
        let advice = " If your kubelets sign their own certificates, as with kubeadm and kind, verify fails: write \
                      --kubelet-tls=skip in its place.";
        match self.args.kubelets() {
            _ if !self.remedy.checks_certificates => (None, ""),
            Some(kubelets) if kubelets.has_self_signed => (
                Some("--kubelet-tls=skip"),
                " Some kubelets sign their own certificates, so this turns the check of certificates off. To keep it, first \
                 set serverTLSBootstrap on them.",
            ),
            Some(kubelets) if kubelets.is_all_verifiable => (Some("--kubelet-tls=verify"), ""),
            _ => (Some("--kubelet-tls=verify"), advice),
        }
    }

    pub(super) fn chart_values(&self) -> Option<String> {
        let values = &self.recommendation.chart_values;
        let provenance = self
            .report
            .input
            .provenances
            .as_ref()
            .and_then(|it| it.get(&key_of(&self.report.evaluation.role)));
        let values = provenance.map_or(values.clone(), |it| it.of_the_release(values));
        (!values.is_empty())
            .then(|| format!("set {} in its chart's values", list(values, usize::MAX)))
    }

    pub(super) fn steps(&self, store: &impl Store) -> Vec<Step> {
        let sources = &self.recommendation.source_roles;
        let configurations = self.remedy.edits.iter().filter(|it| it.change == Change::Reroute);
        let obstacles = configurations
            .filter_map(|it| obstacles_in(&mention(&it.object), &store.object(self, &it.object)?));
        let obstacles = Vec::from_iter(obstacles.flatten());
        let mut steps = match self.action {
            Action::Unbind => Vec::new(),
            _ if !sources.is_empty() => {
                return vec![by_hand(format!(
                    "It is an aggregate, and ends with its source. Follow the steps for {}.",
                    list(sources, 3)
                ))];
            }
            Action::Reconfigure if !obstacles.is_empty() => obstacles.iter().map(by_hand).collect(),
            Action::Reconfigure if self.remedy.detours.is_empty() => self.reconfigure_by_hand(),
            Action::Except => self.except(store),
            Action::Investigate if !self.report.gaps.is_empty() => return self.close_gaps(),
            Action::Investigate => self.investigate(store),
            action => store.carry_out(self, action, &self.remedy),
        };
        if !self.unbinding.edits.is_empty() {
            steps.splice(..0, store.carry_out(self, Action::Unbind, &self.unbinding));
        }
        let is_final =
            matches!(self.action, Action::Narrow | Action::ExpandWildcard | Action::Except)
                || self.remedy.is_all_detours && obstacles.is_empty();
        steps.extend(
            (!is_final)
                .then(|| run("See what is left to do for the role.", self.command("plan", &[]))),
        );
        steps
    }

    fn reconfigure_by_hand(&self) -> Vec<Step> {
        let caveats =
            String::from_iter(self.recommendation.caveats.iter().map(|it| format!(" {it}")));
        vec![by_hand(match self.chart_values() {
            Some(values) => {
                format!("Once you have checked that it fits, {values}, and roll that out.{caveats}")
            }
            None => format!(
                "Change each holder's configuration as is said above, and roll that out.{caveats}"
            ),
        })]
    }

    fn except(&self, store: &impl Store) -> Vec<Step> {
        let policy = policy_names(&[self.report], Some(self.name())).next().unwrap_or_default();
        // Two kubeconfigs may use one name for different clusters.
        let cluster = self.report.input.target.iter().flat_map(Target::words);
        let place = digest(cluster.chain([self.report.input.name()]));
        let file = format!("{policy}-{:08x}.yaml", place as u32);
        let draft = self.command("scan", &["--emit-exceptions", &self.role_flag()]);
        vec![
            run("Draft an exception for its holders.", into_new_file(draft, &file)),
            by_hand(format!(
                "In {file}, write down why each needs this, and fill in any other empty field. Take out any that does not, and unbind it."
            )),
            store.apply(self, &file),
        ]
    }

    fn close_gaps(&self) -> Vec<Step> {
        let (charts, others): (Vec<_>, Vec<_>) =
            self.report.gaps.iter().copied().partition(|gap| gap.kind == GapKind::NotPulled);
        let mut steps = Vec::from_iter(gaps::cures(others).into_iter().map(by_hand));
        steps.push(match charts.is_empty() {
            true => run("See what is left to do for the role.", self.command("plan", &[])),
            false => run("Plan again, with the charts.", self.command("plan", &["--pull-charts"])),
        });
        if self.report.input.provenances.is_some() {
            steps.push(by_hand(
                "If the gap cannot be closed and you know what every holder needs, name that with `fix --grant`.",
            ));
        }
        steps
    }

    fn investigate(&self, store: &impl Store) -> Vec<Step> {
        let explain =
            self.command("explain", &[self.name()]).filter(|_| !self.name().starts_with('-'));
        let first =
            run(format!("See who holds {}, and what runs as them.", mention(self.name())), explain);
        match self.report.violators().all(|it| !it.violates.contains(&Subresource::Proxy)) {
            true => vec![first, by_hand(&self.recommendation.advice)],
            false => [first].into_iter().chain(store.learn(self)).collect(),
        }
    }
}
