//! Steps that change files.

use std::collections::BTreeSet;

use kubelet_access_api::Action;
use kubelet_access_engine::{
    Change, Edit, Key, Kind, Remedy, digest, report_name,
    text::{clip, list, mention},
};
use kubelet_access_repository::{
    keys::{cluster_key, key_of},
    owner::{self, Owner, OwnerKind},
    provenance::Provenance,
};
use serde_json::{Value, json};

use super::shell::{into_new_file, line};
use super::steps::{Step, Store, Subject, by_hand, run};
use crate::{
    escape,
    review::{Mark, Report},
};

pub(super) struct Files;

/// That of the role, or for a stock role that of a binding.
fn provenance<'a>(report: &Report<'a>) -> Option<&'a Provenance> {
    let bindings = report
        .violators()
        .flat_map(|it| &it.bindings)
        .map(|it| cluster_key(Kind::ClusterRoleBinding, &it.name));
    [key_of(&report.evaluation.role)]
        .into_iter()
        .chain(bindings)
        .find_map(|key| report.input.provenances.as_ref()?.get(&key))
}

pub(super) fn owner(report: &Report<'_>) -> Option<Owner> {
    provenance(report)?.owner()
}

/// A base's own name takes in what every overlay makes of it.
fn role_flag(report: &Report<'_>) -> String {
    let (role, provenances) = (&report.evaluation.role, report.input.provenances.as_ref());
    let base = provenances
        .and_then(|it| it.get(&key_of(role))?.base.as_ref()?.object()["metadata"]["name"].as_str());
    format!("--role={}", base.filter(|it| role.name.contains(it)).unwrap_or(&role.name))
}

fn fix(subject: &Subject<'_, '_>, flags: &[&str]) -> Option<String> {
    let peers =
        subject.peers.iter().filter(|_| flags.contains(&"--reconfigure")).map(|(it, _)| *it);
    let roles = BTreeSet::from_iter([subject.report].into_iter().chain(peers).map(role_flag));
    let write = (!subject.args.reads_stdin()).then_some("--write");
    let words = roles.iter().map(String::as_str).chain(flags.iter().copied()).chain(write);
    subject.command("fix", &Vec::from_iter(words))
}

fn split(subject: &Subject<'_, '_>, remedy: &Remedy) -> Vec<Step> {
    let (created, changed): (Vec<_>, Vec<_>) =
        remedy.edits.iter().partition(|it| matches!(it.change, Change::Create(_)));
    let is_as_written = |edit: &&Edit| {
        let provenance =
            subject.report.input.provenances.as_ref().and_then(|it| it.get(&edit.object));
        let base = provenance.and_then(|it| it.base.as_ref()).filter(|it| it.is_written_out());
        base.is_some_and(|it| edit.change.operations(it.object()).is_some())
    };
    if changed.iter().all(is_as_written) {
        return vec![run("Give those holders roles of their own.", fix(subject, &["--split"]))];
    }
    let objects = created
        .iter()
        .filter_map(|it| if let Change::Create(object) = &it.change { Some(object) } else { None });
    let all = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(objects)});
    let (role, json) = (report_name(&subject.report.evaluation.role), escape::compact_json(&all));
    let file = format!("split-{}-{:08x}.json", clip(&role, 200), digest([&json]) as u32);
    let write = into_new_file(line(["printf", "%s", &json]), &file);
    let text = "Write roles of their own for those holders. Put the file with the manifests, and roll that out.";
    [run(text, write)].into_iter().chain(unbind(subject, remedy, ".")).collect()
}

impl Store for Files {
    fn carry_out(&self, subject: &Subject<'_, '_>, action: Action, remedy: &Remedy) -> Vec<Step> {
        match action {
            Action::Unbind => unbind(subject, remedy, ", or renew the exception."),
            Action::Split => split(subject, remedy),
            Action::Reconfigure => reconfigure(subject),
            Action::ExpandWildcard => {
                let cluster = if remedy.needs_api_groups {
                    " This asks the current cluster for its API groups."
                } else {
                    ""
                };
                edit_role(
                    subject,
                    &format!("Spell the wildcard out.{cluster}"),
                    &["--expand-wildcards"],
                )
            }
            _ => edit_role(subject, "Narrow the role.", &[]),
        }
    }

    fn object(&self, subject: &Subject<'_, '_>, key: &Key) -> Option<Value> {
        Some(subject.report.input.provenances.as_ref()?.get(key)?.origin.object().clone())
    }

    fn apply(&self, _: &Subject<'_, '_>, file: &str) -> Step {
        by_hand(format!("Put {file} with the manifests, or give it with --policy."))
    }

    fn learn(&self, subject: &Subject<'_, '_>) -> Vec<Step> {
        let grant = subject
            .recommendation
            .grant
            .as_ref()
            .map(|all| Vec::from_iter(all.iter().map(ToString::to_string)).join(","));
        let grant =
            grant.map_or("LIST".into(), |it| if it.is_empty() { "none".into() } else { it });
        vec![by_hand(format!(
            "Find out what they call. Add the workloads and configuration that are missing to the input, or give a week \
             of audit logs with --audit-log. If you know that they only dial kubelets directly, vouch for what they \
             need with `fix --grant {grant}`."
        ))]
    }
}

fn is_editable(subject: &Subject<'_, '_>) -> bool {
    provenance(subject.report)
        .is_some_and(|it| !it.is_patched && it.base.as_ref().is_some_and(|it| it.is_written_out()))
}

fn edit_role(subject: &Subject<'_, '_>, text: &str, flags: &[&str]) -> Vec<Step> {
    let provenance = provenance(subject.report);
    let values = subject.chart_values().filter(|_| flags.is_empty());
    let with_format = |format| [flags, &["-o", format]].concat();
    if is_editable(subject) {
        let lasting = provenance.and_then(|it| it.origin.template()).map(|_| {
            let way = values.filter(|_| subject.action == Action::Narrow).unwrap_or_else(|| {
                let (role, tls) = (subject.role_flag(), subject.certificates().0);
                let own = if subject.action == Action::Reconfigure {
                    vec!["--reconfigure"]
                } else {
                    flags.into()
                };
                let version = subject.version_flag();
                let words = ["kubelet-access", "fix", "-", &role].into_iter().chain(own);
                let filter = line(words.chain(tls).chain(version.as_deref()));
                format!("post-render it with `{}`", filter.unwrap_or_default())
            });
            by_hand(format!(
                "That is a chart's output. To keep the change when it is rendered again, {way}."
            ))
        });
        return [run(text, fix(subject, flags))].into_iter().chain(lasting).collect();
    }
    let deployer = provenance.and_then(|it| it.deployer.as_ref());
    let can_patch = |it: &&Owner| {
        it.kind != OwnerKind::Application
            || values.is_some()
            || provenance.is_some_and(|it| it.base.is_some())
    };
    if let Some((owner, format)) =
        deployer.filter(can_patch).and_then(|it| Some((it, owner::format(it)?)))
    {
        return vec![run(
            format!("{text} This adds to {owner}."),
            fix(subject, &with_format(format)),
        )];
    }
    let place = subject.report.marks().first().map(Mark::place).unwrap_or_default();
    let patch =
        subject.command("fix", &[&[&*subject.role_flag()], &with_format("kustomize")[..]].concat());
    match values {
        Some(values) => vec![by_hand(format!("{text} To do so, {values}."))],
        None => vec![run(
            format!(
                "{text} It is made from {place}. Make the change there by hand, or add this patch to a kustomization."
            ),
            patch,
        )],
    }
}

fn reconfigure(subject: &Subject<'_, '_>) -> Vec<Step> {
    let (tls, advice) = subject.certificates();
    let until =
        |stage| fix(subject, &Vec::from_iter(["--reconfigure", stage].into_iter().chain(tls)));
    let added = list(subject.recommendation.add.iter().flat_map(|it| &it.resources), usize::MAX);
    let grant = match is_editable(subject) {
        true => run(format!("Grant {added} first, and roll that out."), until("--until=grant")),
        false => {
            by_hand(format!("Give the role get on {added} where it is made, and roll that out."))
        }
    };
    let dial = format!(
        "Make the holders dial kubelets directly. Roll that out, and see that their targets are up.{advice}"
    );
    let mut steps = Vec::from_iter((!added.is_empty()).then_some(grant));
    steps.push(run(dial, until("--until=configuration")));
    if subject.remedy.is_all_detours {
        steps.extend(edit_role(subject, "Take nodes/proxy away.", &[]));
    }
    steps
}

fn unbind(subject: &Subject<'_, '_>, remedy: &Remedy, ending: &str) -> Vec<Step> {
    let steps = remedy.edits.iter().filter_map(|edit| {
        let Change::Unbind(subjects) = &edit.change else { return None };
        let origin = subject.report.origin(edit.object.kind, &edit.object.name);
        let place = origin
            .map(|origin| format!(" ({})", Mark { origin, field: "subjects".into() }.place()))
            .unwrap_or_default();
        let (who, binding) = (list(subjects, usize::MAX), mention(&edit.object));
        Some(by_hand(format!("Take {who} out of {binding}{place}{ending}")))
    });
    steps.collect()
}
