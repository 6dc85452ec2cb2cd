//! What to know beside a change.

use kubelet_access_engine::{Evaluation, text::list};
use kubelet_access_manifests::Origin;

pub(super) fn caveats(evaluation: &Evaluation) -> impl Iterator<Item = &String> {
    evaluation.status.recommendation.iter().flat_map(|it| &it.caveats)
}

pub(super) fn chart_values(Evaluation { role, status, .. }: &Evaluation) -> Option<String> {
    let recommendation = status.recommendation.as_ref().filter(|it| !it.chart_values.is_empty())?;
    let when = if recommendation.verified { "" } else { "once you have checked that it fits, " };
    Some(format!(
        "{role}: in its chart, {when}set {}",
        list(&recommendation.chart_values, usize::MAX)
    ))
}

/// An edit to what Helm rendered lasts only until it renders again.
pub(super) fn chart_advice(evaluation: &Evaluation, origin: &Origin) -> Option<String> {
    chart_values(evaluation).or_else(|| {
        Some(format!(
            "{} was rendered from {}. To keep the change, edit that, take the patch from `fix -o kustomize`, or \
             post-render with `fix -`",
            evaluation.role,
            origin.template()?
        ))
    })
}
