//! Reports as a Kubernetes `List`.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::{
    escape::{Escaping, Quoted},
    review::{Report, Review},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct List<'r, 'a> {
    api_version: &'static str,
    gaps: Quoted<Value>,
    items: Items<'r, 'a>,
    kind: &'static str,
}

/// Works out each report as it is written.
struct Items<'r, 'a>(&'r [Report<'a>]);

impl Serialize for Items<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // By way of `Value`, fields come out sorted, as kubectl prints them.
        serializer.collect_seq(self.0.iter().map(|report| Quoted(json!(report.resource()))))
    }
}

fn list<'r, 'a>(review: &'r Review<'a>) -> List<'r, 'a> {
    List {
        api_version: "v1",
        gaps: Quoted(json!(review.survey.gaps)),
        items: Items(&review.reports),
        kind: "List",
    }
}

pub(super) fn write_json(out: &mut dyn Write, review: &Review<'_>) -> io::Result<()> {
    serde_json::to_writer_pretty(Escaping(&mut *out), &list(review))?;
    writeln!(out)
}

pub(super) fn write_yaml(out: &mut dyn Write, review: &Review<'_>) -> io::Result<()> {
    serde_saphyr::to_io_writer(&mut Escaping(out), &list(review)).map_err(|error| match error {
        serde_saphyr::ser::Error::IO { error } => error,
        other => io::Error::other(other),
    })
}
