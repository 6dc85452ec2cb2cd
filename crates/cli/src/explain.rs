//! `explain`: why one role has its verdict.

use kubelet_access_api::{RoleKind, RoleRef, Severity};
use kubelet_access_engine::text::mention;
use kubelet_access_repository::keys::key_of;

use crate::{
    input,
    outcome::{Error, Outcome, print},
    output::{self, Format},
    review::Review,
    survey::{Input, Question},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The name of a ClusterRole, or NAMESPACE/NAME for a Role
    role: String,

    /// How to print the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    input: input::Args,
}

pub(crate) fn main(args: Args) -> Result<Outcome, Error> {
    let role = match args.role.split_once('/') {
        Some((namespace, name)) => {
            RoleRef { kind: RoleKind::Role, namespace: Some(namespace.into()), name: name.into() }
        }
        None => RoleRef::cluster_role(&args.role),
    };
    let survey = args.input.load(Question::WhoHolds)?;
    let review = Review::of(&survey, |report| report.evaluation.role == role);
    let key = key_of(&role);
    let defines = |Input { index, provenances, .. }: &Input| {
        index.contains(&key) || provenances.as_ref().is_some_and(|all| all.contains_key(&key))
    };
    let role = mention(&role);
    if review.reports.is_empty() && !survey.inputs.iter().any(defines) {
        // Of a cluster's roles, only those that bear on the kubelet are kept.
        let is_cluster = survey.inputs.iter().any(|input| input.provenances.is_none());
        let cause = match is_cluster {
            _ if !survey.gaps.is_empty() => "is not in what could be read",
            true => "does not exist, or grants no kubelet access",
            false => "is not in the input",
        };
        return Err(format!("{role} {cause}").into());
    }
    match args.output {
        Format::Text if !review.reports.is_empty() => print(&output::explanation(&review))?,
        Format::Text if survey.gaps.is_empty() => {
            print(&format!("{role} grants no kubelet access.\n"))?
        }
        format => format.print(&review)?,
    }
    Ok(review.outcome(Severity::Info))
}
