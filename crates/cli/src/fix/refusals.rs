//! Which of the planner's objections hold for a file, and how to put them.

use kubelet_access_api::{Action, Blocker, BlockerCode, FindingCode};
use kubelet_access_engine::{Evaluation, text::list};
use kubelet_access_repository::{Environment, keys::key_of};

use super::{args::Args, cases::Case, show};
use crate::{outcome, review::stops_a_person, stored::Testimony};

const MOST_NAMED: usize = 3;
const OTHER_HOLDERS: &str =
    " has holders here that its report does not know, so that proves nothing";
const IN_PROBATION: &str =
    " is still in probation in the cluster. Once this is applied, the operator cannot undo it";

/// The command line that would narrow the role, but for its paths.
pub(crate) fn command(Evaluation { role, status, .. }: &Evaluation) -> Option<String> {
    let recommendation = status.recommendation.as_ref().filter(|it| it.patch.is_some())?;
    let refusals = recommendation.blockers.iter().filter(|blocker| stops_a_person(blocker));
    let grant = match Vec::from_iter(refusals.map(|blocker| blocker.code))[..] {
        [] => {
            return (recommendation.action == Some(Action::Narrow))
                .then(|| "kubelet-access fix".into());
        }
        // A declared grant must also cover what a holder lacks already.
        _ if status.findings.iter().any(|it| it.code == FindingCode::MissingGrant) => return None,
        [BlockerCode::Unverified] => recommendation.grant.iter().flatten().map(ToString::to_string),
        _ => return None,
    };
    let grant = Vec::from_iter(grant).join(",");
    let grant = if grant.is_empty() { "none" } else { &grant };
    // Shells differ in their quoting, so a name that would need any is left to the reader.
    let is_inert = role.name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && role.name.chars().all(|c| c.is_ascii_alphanumeric() || ":._-".contains(c));
    let name = if is_inert { &role.name } else { "NAME" };
    Some(format!("kubelet-access fix --role {name} --grant {grant}"))
}

/// Those of the wanted cases that can be narrowed. Of the others it says why, once for all that are alike.
pub(super) fn narrowable<'a>(
    args: &Args,
    environments: &[Environment],
    cases: &[&'a Case<'a>],
) -> Vec<&'a Case<'a>> {
    let mut groups = Vec::<Vec<&Case<'_>>>::new();
    for case in cases.iter().filter(|it| it.is_wanted) {
        match groups.iter_mut().find(|group| case.repeats(group[0])) {
            Some(group) => group.push(case),
            None => groups.push(vec![case]),
        }
    }
    groups.retain(|group| {
        let names = group.iter().filter_map(|it| it.environment.name.as_deref());
        vet(args, group[0], &Vec::from_iter(names.filter(|_| group.len() < environments.len())))
    });
    groups.concat()
}

/// `environments` names those in which the role stands alike, unless that is all of them.
fn vet(args: &Args, case: &Case<'_>, environments: &[&str]) -> bool {
    let Case { environment, evaluation, provenance, .. } = case;
    let role = &evaluation.role;
    let Some(recommendation) = &evaluation.status.recommendation else { return false };
    let origin = provenance.map(|it| &it.origin);
    let place = if environments.is_empty() {
        String::new()
    } else {
        format!(" in {}", list(environments, MOST_NAMED))
    };
    let warn = |cause: String| case.warn(format_args!("{place}{cause}"));
    let refusals = recommendation.blockers.iter().filter(|blocker| stops_a_person(blocker));
    let message = |blocker| evaluation.message_for_files(blocker);
    let mut reasons = Vec::from_iter(refusals.map(|it| format!("({}): {}", it.code, message(it))));
    match case.testimony {
        Some(Testimony::NeedsProxy(why)) if reasons.is_empty() && !args.reconfigure => {
            reasons.push(format!("(ProxyNeeded): By the operator's report, {why}"));
        }
        Some(Testimony::OtherHolders) if !reasons.is_empty() => warn(OTHER_HOLDERS.into()),
        Some(Testimony::Proven { in_probation: true }) => warn(IN_PROBATION.into()),
        _ => {}
    }
    let is_aggregate = !recommendation.source_roles.is_empty();
    if !reasons.is_empty() && !is_aggregate && args.reconfigure {
        reasons.extend(case.gap_in_the_way().map(|gap| format!("since {gap}")));
    }
    match origin {
        // Its sources violate too, and are dealt with in their own right.
        _ if is_aggregate => return false,
        _ if !reasons.is_empty() => {}
        _ if let Some(gap) = case.gap_in_the_way() => reasons.push(format!("since {gap}")),
        // The operator would wait for evidence, and so has no blocker.
        _ if recommendation.patch.is_some() && recommendation.action != Some(Action::Narrow) => {
            reasons.push(
                "(Unverified): The audit log does not show all its holders for all of observeFor."
                    .into(),
            );
        }
        _ if environment.defined_twice.contains_key(&key_of(role)) => {
            reasons.push("since it is defined twice: fix one definition at a time".into());
        }
        Some(_) if recommendation.patch.is_some() => {
            let is_doubt = |it: &&Blocker| it.code == BlockerCode::KubeletVersionUnknown;
            let doubts = recommendation.blockers.iter().filter(is_doubt);
            doubts.for_each(|doubt| warn(format!(": {}", message(doubt))));
            for missing in case.missing_grants().filter(|_| !args.reconfigure) {
                warn(format!(" has a holder that is broken already: {missing}"));
            }
            return true;
        }
        _ => reasons.push(format!("by this command. {}", recommendation.advice)),
    }
    reasons.iter().for_each(|reason| warn(format!(" is not narrowed {reason}")));
    if !recommendation.chart_values.is_empty() {
        recommendation.caveats.iter().for_each(outcome::note);
    }
    show::chart_values(evaluation).iter().for_each(outcome::note);
    let flag = match recommendation.action {
        Some(Action::Reconfigure) if !args.reconfigure && !case.remedy.detours.is_empty() => {
            Some("--reconfigure")
        }
        Some(Action::ExpandWildcard) if !args.expand_wildcards => Some("--expand-wildcards"),
        Some(Action::Split) if !args.split => Some("--split"),
        _ => None,
    };
    flag.iter().for_each(|flag| outcome::note(format_args!("{role}: see `fix {flag}`")));
    false
}

/// For a role that has lost `nodes/proxy` and violates all the same.
pub(super) fn leftover(Evaluation { role, status, .. }: &Evaluation) {
    let advice = status.recommendation.as_ref().map_or("", |it| &it.advice);
    outcome::warn(format_args!("{role} still violates. {advice}"));
}
