//! Steps for roles that the operator has narrowed, and whose chart or manifest has yet to follow.

use kubelet_access_api::{Action, RoleRef, Severity};
use kubelet_access_engine::{NarrowedRole, text::mention};
use kubelet_access_repository::owner::{self, Owner, OwnerKind};

use super::{
    Item,
    shell::{line, pipeline},
    steps::{Step, by_hand, grant_flag, run},
};
use crate::{connect::Target, survey::Input};

pub(super) fn items(input: &Input, is_fleet: bool) -> Vec<Item<'_>> {
    let Some(target) = &input.target else { return Vec::new() };
    let context = input.context.as_deref().filter(|_| is_fleet);
    let item = |(role, source): (RoleRef, NarrowedRole)| Item {
        title: mention(&role) + &context.map(|it| format!(" in context {it}")).unwrap_or_default(),
        context,
        action: Action::Narrow,
        severity: Severity::Low,
        why: match source.is_unproven {
            true => format!(
                "No receipt proves the role's record, so check this first. {}",
                source.outlook()
            ),
            false => source.outlook(),
        },
        assumes: None,
        steps: steps(&role.name, &source, target),
        owner: source.owner,
        role,
    };
    input.index.narrowed_roles().filter(|(_, it)| it.source_asks_for_proxy).map(item).collect()
}

fn steps(role: &str, source: &NarrowedRole, target: &Target) -> Vec<Step> {
    let (role, grant) = (format!("--role={role}"), grant_flag(&source.grant));
    let fix = |path, rest: &[&str]| {
        line([&["kubelet-access", "fix", path, &role, &grant], rest].concat())
    };
    match source.owner.as_ref().map(|it| (it, owner::format(it))) {
        Some((owner, Some(format))) => vec![run(
            format!("In the repository of {owner}, add the change to it."),
            fix(".", &["--pull-charts", "-o", format, "--write"]),
        )],
        Some((Owner { kind: OwnerKind::Release, namespace: Some(namespace), name }, _)) => {
            let flags = Vec::from_iter(
                target.words().iter().map(|it| it.replacen("--context=", "--kube-context=", 1)),
            );
            let get = ["helm", "get", "manifest", "--namespace", namespace].into_iter();
            let get = line(get.chain(flags.iter().map(String::as_str)).chain(["--", name]));
            vec![
                run("See what its chart should render.", pipeline([get, fix("-", &[])])),
                by_hand(
                    "Set the chart value that this names, if any. Otherwise edit the chart, or use that filter as a post-renderer.",
                ),
            ]
        }
        _ => vec![run(
            "In the folder with its manifest, make the same change.",
            fix(".", &["--write"]),
        )],
    }
}
