//! How an edit in the cluster can outlast the next upgrade of whatever installed the object.

use kubelet_access_api::{Action, Basis};
use kubelet_access_engine::OwnerKind;

use super::{
    outsiders::Outsiders,
    shell::line,
    steps::{Step, Store, Subject, by_hand, grant_flag},
};

/// `None` if nothing is known to install it.
pub(super) fn keeping(
    subject: &Subject<'_, '_>,
    store: &impl Store,
    action: Action,
) -> Option<Step> {
    let owner = subject.owner.as_ref()?;
    let outsiders = Outsiders::of(subject, store);
    let value =
        subject.chart_values().filter(|_| action == Action::Narrow && outsiders.binding.is_none());
    let mut text = format!(
        "The next upgrade of {owner} would undo this. To keep it, {}",
        value.as_deref().unwrap_or("make the same change in its source")
    );
    if owner.kind == OwnerKind::Release {
        if let Some(flags) = post_renderer(subject, &outsiders, action) {
            text += &format!(", or upgrade with `{flags}`");
        }
        // It applies on the server, where the edit has made kubectl the field's manager.
        text += ". Helm 4 needs --force-conflicts the first time";
        if action == Action::Split {
            text += ". Add --take-ownership then too, so that Helm adopts the new role and binding";
        }
    }
    Some(by_hand(text + "."))
}

/// Helm's flags for a filter that makes the same edit.
fn post_renderer(
    subject: &Subject<'_, '_>,
    outsiders: &Outsiders,
    action: Action,
) -> Option<String> {
    let mut flags = vec![subject.role_flag()];
    match action {
        Action::Narrow => {
            // The filter reads the chart's configuration, but not the cluster's evidence or policies.
            let grant = subject.recommendation.grant.as_ref()?;
            let can_tell = subject.recommendation.basis == Basis::KnownAgent && !outsiders.exist();
            flags.extend((!can_tell).then(|| grant_flag(grant)));
        }
        // It would narrow the role for the holders that it sees, and so break the others.
        Action::Reconfigure | Action::Split if outsiders.exist() => return None,
        Action::Reconfigure => flags
            .extend(["--reconfigure"].into_iter().chain(subject.certificates().0).map(Into::into)),
        Action::ExpandWildcard => flags.push("--expand-wildcards".into()),
        Action::Split => flags.push("--split".into()),
        _ => return None,
    }
    flags.extend(subject.version_flag());
    let flags = flags.iter().map(|it| format!("--post-renderer-args={it}"));
    line(["--post-renderer=kubelet-access".into()].into_iter().chain(flags))
}
