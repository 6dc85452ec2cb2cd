//! `usage`: what each subject really calls.

use std::path::PathBuf;

use chrono::{DateTime, TimeDelta, Utc};
use comfy_table::{Table, presets};
use kubelet_access_api::Subject;
use kubelet_access_audit::{Caller, MissingGrant, Route, Usage};
use kubelet_access_engine::{
    Evidence, rfc3339,
    text::{count, mention},
};
use serde_json::{Value, json};

use crate::{
    audit_log::{self, Summary},
    escape, gaps,
    outcome::{Error, Outcome, print},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Audit logs or exports from EKS, AKS or GKE, gzipped or not, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,

    /// Judge by the calls from this time on, such as 2027-03-01T00:00:00Z
    #[arg(long, value_name = "TIME")]
    since: Option<DateTime<Utc>>,

    /// A name under which the API server calls kubelets, beside the usual ones. May be repeated
    #[arg(long, value_name = "NAME")]
    api_server_user: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One row a subject, then the reasons
    Table,
    /// The same, with first and last times for each kind of call
    Json,
}

pub(crate) fn main(args: Args) -> Result<Outcome, Error> {
    let (Evidence { usage, .. }, mut summary) =
        audit_log::evidence(&args.files, &args.api_server_user);
    if let Some(loss) = usage.coverage().last_loss.filter(|loss| Some(*loss) > args.since) {
        let after = rfc3339(loss + TimeDelta::seconds(1));
        let cause = format!(
            "a skipped record may have been any call. To judge by the rest, add --since {after}"
        );
        summary.fail(cause);
    }
    gaps::say(&summary.gaps());
    if summary.events > 0 {
        let report = Report { usage, summary: &summary, since: args.since };
        print(&match args.output {
            Format::Table => report.table(),
            Format::Json => escape::json(&report.json()),
        })?;
    }
    Ok(Outcome::of(summary.failures.is_empty(), false))
}

struct Report<'a> {
    usage: Usage,
    summary: &'a Summary,
    since: Option<DateTime<Utc>>,
}

impl Report<'_> {
    fn callers(&self) -> impl Iterator<Item = (&Subject, &Caller)> {
        let callers = self.usage.callers().iter();
        callers.filter(|(_, caller)| caller.span().map(|span| span.last) >= self.since)
    }

    fn json(&self) -> Value {
        let subjects = self.callers().map(|(subject, caller)| {
            let calls = caller.accesses.iter().map(|(access, seen)| {
                let mut call = json!(access);
                (call["allowed"], call["denied"]) = (json!(seen.allowed), json!(seen.denied));
                call
            });
            let mut entry = json!(self.usage.needs(subject, self.since));
            entry["subject"] = json!(subject);
            entry["groups"] = json!(caller.groups);
            entry["lastProxyUse"] = json!(self.usage.last_proxy_use(subject));
            entry["missingGrants"] = json!(self.usage.missing_grants(subject, self.since));
            entry["calls"] = calls.collect();
            entry
        });
        let coverage = self.usage.coverage();
        json!({
            "subjects": subjects.collect::<Value>(),
            "coverage": {
                "first": coverage.events.map(|span| span.first),
                "last": coverage.events.map(|span| span.last),
                "detail": coverage.detail(self.since),
                "events": self.summary.events,
                "skipped": self.summary.skipped,
                "complete": self.summary.failures.is_empty(),
            },
            "gaps": self.summary.gaps(),
        })
    }

    fn table(&self) -> String {
        let (mut rows, mut blocks) = (Vec::new(), Vec::new());
        for (subject, caller) in self.callers() {
            let needs = self.usage.needs(subject, self.since);
            let names: Vec<_> = needs.needs.iter().map(ToString::to_string).collect();
            let (answer, verdict) = match needs.needs_proxy {
                Some(true) => ("yes", Some("needs proxy")),
                Some(false) => ("no", None),
                None => ("unknown", Some("may need proxy")),
            };
            rows.push([
                mention(subject),
                if names.is_empty() { "-".into() } else { names.join(",") },
                answer.into(),
                caller.span().map(|span| rfc3339(span.last)).unwrap_or_default(),
            ]);
            let reason = verdict.map(|verdict| format!("{verdict}: {}", needs.reason));
            let missing = self.usage.missing_grants(subject, self.since);
            let lines: Vec<_> = reason.into_iter().chain(missing.iter().map(denial)).collect();
            if !lines.is_empty() {
                blocks.push(format!("{}\n  {}", mention(subject), lines.join("\n  ")));
            }
        }
        let callers = count(rows.len(), "caller");
        if !rows.is_empty() {
            let mut table = Table::new();
            let header = ["SUBJECT", "NEEDS", "NEEDS PROXY", "LAST SEEN"];
            table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
            table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
            blocks.insert(0, table.trim_fmt());
        }
        let span = self.usage.coverage().events;
        blocks.push(format!(
            "{}{callers} in {}{}.",
            if self.summary.failures.is_empty() { "" } else { "Incomplete: " },
            count(self.summary.events, "event"),
            span.map_or(String::new(), |it| format!(
                ", {} to {}",
                rfc3339(it.first),
                rfc3339(it.last)
            )),
        ));
        blocks.join("\n\n") + "\n"
    }
}

fn denial(missing: &MissingGrant) -> String {
    let purpose = match (missing.access.route, missing.access.endpoint) {
        (Route::ApiServer, Some(endpoint)) => format!(" for {endpoint} through the API server"),
        _ if missing.may_be_exec => ", perhaps for exec".into(),
        _ => String::new(),
    };
    let subresource = missing.access.subresource;
    format!("was denied nodes/{subresource}{purpose}, last at {}", rfc3339(missing.last_denied))
}
