//! Prometheus' scrape configuration, wherever it is embedded.

pub(crate) mod job;
pub(crate) mod relabel;
pub(crate) mod rule;

use serde_json::Value;

pub(crate) use self::rule::Rule;
use self::{
    job::{Discovery, Job, static_targets},
    relabel::{Relabelling, Target},
};
use crate::{
    facts::CURE_OF_A_JOB,
    load::{
        Loader,
        environment::PERCENT,
        files::{File, Found},
        request::{Request, Token},
    },
    text::{
        document::{Document, Malformed, parse_yaml},
        url::origin,
    },
};

const OTHER_PORT: &str = "That port is not the kubelet's: make the job dial it on the node itself";

/// The parts of a configuration beside its jobs, none of which adds any.
const OTHER_SECTIONS: [&str; 11] = [
    "alerting",
    "global",
    "otlp",
    "remote_read",
    "remote_write",
    "rule_files",
    "runtime",
    "scrape_config_files",
    "scrape_configs",
    "storage",
    "tracing",
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Prometheus,
    /// It substitutes `%{NAME}`, starts every relative name from the main file's folder, and takes a whole URL
    /// as an address.
    Vmagent,
}

impl Loader<'_> {
    pub(crate) fn scrape_file(&mut self, file: &File<'_>, dialect: Dialect) {
        self.attempt(&file.place, |loader| {
            let config = loader.parse(file, dialect)?;
            loader.scrape_config(&config, file.folder(), &file.place, dialect)
        });
    }

    fn parse(&mut self, file: &File<'_>, dialect: Dialect) -> Result<Value, Malformed> {
        match dialect {
            Dialect::Prometheus => parse_yaml(&file.text),
            Dialect::Vmagent => parse_yaml(&self.expand(&file.text, &PERCENT)),
        }
    }

    /// Takes the configuration itself, or as OpenTelemetry's receiver wraps it.
    pub(crate) fn scrape_config(
        &mut self,
        config: &Value,
        folder: &str,
        place: &str,
        dialect: Dialect,
    ) -> Result<(), Malformed> {
        let allocator = config.at("target_allocator");
        if allocator.is_set() {
            let url = allocator.at("endpoint").text().unwrap_or_default();
            self.doubt(format!(
                "takes jobs from a target allocator at {}",
                self.quote(&origin(&url))
            ));
        }
        let config =
            config.get("config").unwrap_or(if allocator.is_set() { &Value::Null } else { config });
        for (section, _) in
            config.entries()?.into_iter().filter(|(it, _)| !OTHER_SECTIONS.contains(it))
        {
            self.doubt_component("section", section, place);
        }
        // Only vmagent has these.
        let shared = Rule::parse_all(config.at("global").at("relabel_configs"))?;
        self.scrape_jobs(config, &shared, dialect, folder, place)?;
        for name in config.at("scrape_config_files").texts()? {
            for file in self.load(&name, folder) {
                let folder = if dialect == Dialect::Vmagent { folder } else { file.folder() };
                self.attempt(&file.place, |loader| {
                    let included = loader.parse(&file, dialect)?;
                    loader.scrape_jobs(&included, &shared, dialect, folder, &file.place)
                });
            }
        }
        Ok(())
    }

    /// vmagent and the operators take a bare list of jobs too.
    fn scrape_jobs(
        &mut self,
        config: &Value,
        shared: &[Rule],
        dialect: Dialect,
        folder: &str,
        place: &str,
    ) -> Result<(), Malformed> {
        let jobs = if config.is_object() { config.at("scrape_configs") } else { config };
        for (position, job) in jobs.items()?.iter().enumerate() {
            let place = format!("job {} of {place}", position + 1);
            self.attempt(&place, |loader| {
                let mut job = Job::parse(job)?;
                job.rules.splice(..0, shared.iter().cloned());
                loader.scrape(&job, dialect, folder, &place, true)
            });
        }
        Ok(())
    }

    pub(crate) fn scrape(
        &mut self,
        job: &Job,
        dialect: Dialect,
        folder: &str,
        place: &str,
        is_certain: bool,
    ) -> Result<(), Malformed> {
        let relabelling = Relabelling::new(&job.rules);
        for target in self.targets(job, folder)? {
            if !self.spend(relabelling.cost()) {
                break;
            }
            let target = target.with_defaults(&job.labels);
            let may_hide_path = dialect == Dialect::Vmagent
                && job.token != Token::No
                && target.may_get_path_in_address(&job.rules);
            let Some(outcomes) = relabelling.apply(target) else {
                if job.token != Token::No {
                    self.doubt(format!("has more relabelling in {place} than can be followed"));
                }
                continue;
            };
            if may_hide_path && outcomes.iter().any(Target::has_open_address) {
                self.doubt(format!(
                    "sends a token in {place}, to a discovered address which may hold a path"
                ));
            }
            for outcome in outcomes.into_iter().map(Target::completed) {
                let Some(url) = outcome.url() else { continue };
                self.note_request(
                    &url,
                    Request {
                        token: job.token,
                        certificate: job.certificate,
                        is_certain: is_certain && outcome.is_certain,
                        place,
                        cure: if calls_another_port(&url) { OTHER_PORT } else { CURE_OF_A_JOB },
                    },
                );
            }
        }
        Ok(())
    }

    fn targets(&mut self, job: &Job, folder: &str) -> Result<Vec<Target>, Malformed> {
        let mut targets = Vec::new();
        for discovery in &job.discoveries {
            match discovery {
                Discovery::Known(target) => targets.push(target.clone()),
                Discovery::Url(url) => {
                    let source = self.quote(&origin(url));
                    targets.push(Target::unread(self.holes.add(source)));
                }
                Discovery::Files(pattern) => {
                    // What was not read only matters if a token may follow it.
                    let Found { files, unread } = self.try_load(pattern, folder);
                    targets.extend(unread.into_iter().map(|it| Target::unread(self.holes.add(it))));
                    for file in files {
                        targets.extend(static_targets(&parse_yaml(&file.text)?)?);
                    }
                }
            }
        }
        Ok(targets)
    }
}

/// As in `/api/v1/nodes/NAME:9100/proxy/metrics`.
fn calls_another_port(url: &str) -> bool {
    let port =
        url.split_once("/proxy").and_then(|(node, _)| node.rsplit_once(':')?.1.parse::<u16>().ok());
    port.is_some_and(|port| port != 10250)
}
