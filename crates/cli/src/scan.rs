//! `scan`: the operator's reports, without the operator.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use kubelet_access_api::Severity;

use crate::{
    baseline::Baseline,
    exceptions, input,
    outcome::{Error, Outcome, print},
    output::Format,
    review::{Report, Review},
    survey::Question,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How to print the reports
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    /// Exit with status 1 only for violations that are at least this severe
    #[arg(long, value_name = "SEVERITY", default_value = "info", ignore_case = true)]
    #[arg(value_parser = severity())]
    fail_on: Severity,

    /// What `scan -o json` printed earlier. Only the violations and gaps beyond it count
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,

    /// In place of the reports, print a draft policy for the roles whose action is Except
    #[arg(long, conflicts_with = "output")]
    emit_exceptions: bool,

    /// Draft exceptions for just this ClusterRole, whatever its action
    #[arg(long, value_name = "NAME", requires = "emit_exceptions")]
    role: Option<String>,

    #[command(flatten)]
    input: input::Args,
}

fn severity() -> impl TypedValueParser<Value = Severity> {
    PossibleValuesParser::new(["info", "low", "medium", "high", "critical"])
        .try_map(|name| name.parse::<Severity>())
}

pub(crate) fn main(args: Args) -> Result<Outcome, Error> {
    let baseline = args.baseline.as_deref().map(Baseline::read).transpose()?;
    let question = if args.emit_exceptions { Question::WhatToChange } else { Question::WhoHolds };
    let mut survey = args.input.load(question)?;
    for gap in &mut survey.gaps {
        gap.is_accepted = !survey.is_strict && baseline.as_ref().is_some_and(|it| it.lists(gap));
    }
    let mut review = Review::of(&survey, Report::is_of_concern);
    for report in &mut review.reports {
        report.is_known = baseline.as_ref().map(|baseline| baseline.knows(report));
    }
    match args.emit_exceptions {
        true => print(&exceptions::draft(&review, args.role.as_deref())?)?,
        false => args.output.print(&review)?,
    }
    Ok(review.outcome(args.fail_on))
}
