//! The resources that give a scraper jobs.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::kind::ResourceKind::{self, *};
use crate::{
    scrape::{
        Rule,
        job::{Discovery, Job, certificate_of, static_targets, token_of},
        relabel::Target,
    },
    text::{
        document::{Document, Malformed},
        holes::DISCOVERED,
    },
};

/// What the operators call a target's own objects before the user's rules run.
const GENERATED_LABELS: [&str; 8] =
    ["container", "endpoint", "instance", "job", "namespace", "node", "pod", "service"];

pub(super) fn jobs(kind: ResourceKind, spec: &Value) -> Result<Vec<Job>, Malformed> {
    let each = |key| spec.at(key).items();
    let mut jobs: Vec<Job> = match kind {
        ServiceMonitor | VMServiceScrape | PodMonitor | VMPodScrape => {
            let endpoints = each("endpoints")?.iter().chain(each("podMetricsEndpoints")?);
            endpoints.map(|it| job(it, vec![Target::discovered()])).collect::<Result<_, _>>()?
        }
        VMStaticScrape => {
            let job = |it| job(it, static_targets(&json!([it]))?);
            each("targetEndpoints")?.iter().map(job).collect::<Result<_, _>>()?
        }
        VMNodeScrape => vec![job(spec, vec![Target::node(spec.at("port").text().as_deref())])?],
        Probe | VMProbe => vec![probe(spec)?],
        _ => vec![Job::parse(spec)?],
    };
    let copied = [spec.at("targetLabels").texts()?, spec.at("podTargetLabels").texts()?].concat();
    let copied =
        copied.iter().map(|label| label.replace(|it: char| !it.is_ascii_alphanumeric(), "_"));
    let labels = Vec::from_iter(copied.chain(GENERATED_LABELS.map(Into::into)));
    for job in &mut jobs {
        job.labels.extend(labels.iter().map(|label| (label.clone(), DISCOVERED.into())));
    }
    Ok(jobs)
}

/// The names of the Secrets that a spec, or any of its endpoints, takes a bearer token from.
pub(super) fn token_secrets(spec: &Value) -> BTreeSet<String> {
    let lists = ["endpoints", "podMetricsEndpoints", "targetEndpoints"].map(|key| spec.at(key));
    let clients = lists.into_iter().flat_map(|list| list.items().unwrap_or_default()).chain([spec]);
    let references = clients
        .flat_map(|it| [it.at("bearerTokenSecret"), it.at("authorization").at("credentials")]);
    references.filter_map(|reference| Some(reference.at("name").text()?.into())).collect()
}

fn job(settings: &Value, targets: Vec<Target>) -> Result<Job, Malformed> {
    Ok(Job {
        discoveries: targets.into_iter().map(Discovery::Known).collect(),
        ..Job::parse(settings)?
    })
}

/// The scraper calls only the prober, and passes the probed target as a parameter.
fn probe(spec: &Value) -> Result<Job, Malformed> {
    let prober = spec.at_any(&["prober", "vmProberSpec"]);
    let path = prober.at("path").text().unwrap_or("/probe".into());
    let settings = json!({"path": path, "scheme": prober.at("scheme")});
    let mut job = job(&settings, static_targets(&json!([{"targets": prober.at("url")}]))?)?;
    (job.token, job.certificate) = (token_of(spec), certificate_of(spec));
    for (_, targets) in spec.at("targets").entries()? {
        job.rules.extend(Rule::parse_all(targets.at("relabelingConfigs"))?);
        let labels = targets.at("labels").entries()?.into_iter();
        job.labels.extend(labels.map(|(label, _)| (label.into(), DISCOVERED.into())));
    }
    Ok(job)
}
