//! `register`: who holds exec, and why.

mod changes;
mod csv;
mod gather;
mod html;
mod model;
mod prose;
mod tables;

use std::path::PathBuf;

use chrono::{SubsecRound, Utc};
use clap::ValueEnum;
use serde_json::json;

use self::{changes::changes, model::Register};
use crate::{
    escape, input,
    outcome::{Error, Outcome, print},
    printed,
    survey::Question,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How to print the register
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    /// What `register -o json` printed earlier, to show what has changed since
    #[arg(long, value_name = "FILE", visible_alias = "baseline")]
    since: Option<PathBuf>,

    /// Where the operator runs, whose audit evidence shows each holder's last use
    #[arg(long, value_name = "NAME", default_value = "kubelet-access")]
    operator_namespace: String,

    #[command(flatten)]
    input: input::Args,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// The answer, then tables
    Text,
    /// Everything, in the form that --since takes
    Json,
    /// The holders, for a spreadsheet
    Csv,
    /// The answer, then tables
    Markdown,
    /// One self-contained page, to read or print
    Html,
}

pub(crate) fn main(args: Args) -> Result<Outcome, Error> {
    let earlier = args
        .since
        .as_deref()
        .map(|path| printed::read::<Register>(path, "register"))
        .transpose()?;
    let survey =
        args.input.load_with_evidence(Question::WhoCanBecome, Some(&args.operator_namespace))?;
    let mut register = gather::register(&args.input, &survey, Utc::now().trunc_subsecs(0));
    register.changes = earlier.map(|earlier| changes(&earlier, &register));
    print(&match args.output {
        Format::Text => prose::text(&register),
        Format::Json => escape::json(&json!(register)),
        Format::Csv => csv::csv(&register),
        Format::Markdown => prose::markdown(&register),
        Format::Html => html::page(&register),
    })?;
    Ok(survey.outcome(register.totals.violations > 0))
}
