//! Gathers what a command works on, from files or from clusters.

use std::{path::PathBuf, sync::Arc, time::Duration};

use chrono::{TimeDelta, Utc};
use clap::ValueHint;
use kubelet_access_engine::{Evidence, Kind, Object, minor_version, text::count};
use kubelet_access_repository::{
    Options, Renderings, Repository, Texts, gap::Gap, read_policies, texts_around,
};
use serde_json::json;

use crate::{
    audit_log,
    connect::Target,
    fleet, gaps,
    kubelets::Saved,
    outcome::{self, Error},
    reading::{Terminal, say_remarks},
    survey::{Input, Question, Survey},
};

const STALE_AFTER: TimeDelta = TimeDelta::days(7);

#[derive(clap::Args)]
#[group(id = "input")]
pub(crate) struct Args {
    /// Manifests to read: files, folders, or - for standard input. With none, the cluster is read
    #[arg(value_name = "PATH", conflicts_with_all = ["kubeconfig", "context", "all_contexts"])]
    #[arg(value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    setting: Setting,

    #[command(flatten)]
    logs: Logs,

    /// The kubeconfig to use, in place of $KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    kubeconfig: Option<PathBuf>,

    /// The context to use, in place of the current one. May be repeated, for a fleet
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    context: Vec<String>,

    /// Read every context of the kubeconfig, all at once
    #[arg(long, conflicts_with = "context", help_heading = "Cluster")]
    all_contexts: bool,

    /// With several contexts, how long to wait for each one's first answer
    #[arg(long, value_name = "SECONDS", default_value_t = 30, help_heading = "Cluster")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,
}

#[derive(clap::Args)]
pub(crate) struct Logs {
    /// An audit log whose evidence goes into the advice, in any form that `usage` reads. May be
    /// repeated
    #[arg(long, value_name = "FILE")]
    audit_log: Vec<PathBuf>,

    /// A further name under which the API server calls kubelets. May be repeated
    #[arg(long, value_name = "NAME", requires = "audit_log")]
    pub api_server_user: Vec<String>,
}

impl Logs {
    /// `None` without a log. What is wrong with one goes into `gaps`.
    pub(crate) fn evidence(&self, gaps: &mut Vec<Gap>) -> Option<Evidence> {
        self.audit_log.first()?;
        let (mut evidence, summary) = audit_log::evidence(&self.audit_log, &self.api_server_user);
        gaps.extend(summary.gaps());
        if let Some(end) = evidence.last_heard().filter(|end| Utc::now() - *end > STALE_AFTER) {
            outcome::warn(format_args!(
                "the audit log ends on {}, and shows nothing of what holders do now",
                end.date_naive()
            ));
        }
        evidence.close();
        Some(evidence)
    }
}

/// What the manifests themselves may not say.
#[derive(clap::Args)]
pub(crate) struct Setting {
    /// A file of policies to apply, beside those in the input. May be repeated
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,

    /// The namespace of objects in files that state none
    /// [default: the one that a file's bindings name, else default]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    /// Files or folders to leave out, as a .gitignore would name them. May be repeated
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,

    /// Fetch the charts that HelmReleases and Applications name, with your helm
    #[arg(long)]
    pull_charts: bool,

    /// Exit with status 2 if there is any gap, even beside violations or in a baseline
    #[arg(long)]
    pub strict: bool,

    /// The version of the oldest kubelet, such as 1.34, for advice
    #[arg(long, value_name = "VERSION", value_parser = node_of_version)]
    kubelet_version: Option<(String, Box<Object>)>,

    /// What `kubelets -o json` printed, so that no grant is advised that a kubelet ignores
    #[arg(long, value_name = "FILE", value_parser = Saved::read)]
    pub kubelets: Option<Saved>,
}

fn node_of_version(version: &str) -> Result<(String, Box<Object>), String> {
    minor_version(version).ok_or("give a version such as 1.34 or v1.34.2")?;
    let status = json!({"nodeInfo": {"kubeletVersion": version}});
    let node = json!({"metadata": {"name": "--kubelet-version"}, "status": status});
    Object::decode(Kind::Node, &node.to_string(), "")
        .map(|node| (version.into(), node.into()))
        .map_err(|invalid| invalid.to_string())
}

impl Setting {
    pub(crate) fn options(&self, texts: Texts) -> Options {
        Options {
            namespace: self.namespace.clone(),
            excludes: self.exclude.clone(),
            pull_charts: self.pull_charts,
            reads_surroundings: false,
            texts,
            renderings: Renderings::default(),
            supervisor: Arc::new(Terminal::new()),
        }
    }

    /// The objects that the flags add to every input. What is wrong with them goes into `gaps`.
    pub(crate) fn additions(&self, gaps: &mut Vec<Gap>) -> Vec<Object> {
        let mut objects =
            Vec::from_iter(self.kubelet_version.iter().map(|(_, node)| (**node).clone()));
        objects.extend(self.kubelets.iter().flat_map(|it| it.nodes.clone()));
        for (policies, faults) in self.policy.iter().map(|path| read_policies(path)) {
            objects.extend(policies);
            gaps.extend(faults);
        }
        objects
    }
}

impl Args {
    pub(crate) fn load(&self, question: Question) -> Result<Survey, Error> {
        self.load_with_evidence(question, None)
    }

    /// With `operator_namespace`, each cluster's stored audit evidence is read too.
    pub(crate) fn load_with_evidence(
        &self,
        question: Question,
        operator_namespace: Option<&str>,
    ) -> Result<Survey, Error> {
        let mut survey = Survey { is_strict: self.setting.strict, ..Survey::default() };
        let additions = self.setting.additions(&mut survey.gaps);
        if self.paths.is_empty() {
            self.read_clusters(&mut survey, &additions, question, operator_namespace)?;
        } else {
            let options = Options {
                reads_surroundings: question == Question::WhatToChange,
                ..self.setting.options(texts_around(&self.paths))
            };
            let repository = Repository::read(&self.paths, &options);
            say_remarks(&repository);
            survey.add_files(repository, &additions);
        }
        if !self.logs.audit_log.is_empty() {
            self.add_evidence(&mut survey)?;
        }
        gaps::say(&survey.gaps);
        Ok(survey)
    }

    fn add_evidence(&self, survey: &mut Survey) -> Result<(), Error> {
        if survey.is_fleet && self.paths.is_empty() {
            return Err("--audit-log speaks of one cluster: give one --context".into());
        }
        if let Some(evidence) = self.logs.evidence(&mut survey.gaps) {
            for input in &mut survey.inputs {
                input.index.set_evidence(evidence.clone(), &self.logs.api_server_user);
            }
        }
        Ok(())
    }

    pub(crate) fn states_kubelet_version(&self) -> bool {
        self.setting.kubelet_version.is_some()
    }

    pub(crate) fn kubelets(&self) -> Option<&Saved> {
        self.setting.kubelets.as_ref()
    }

    pub(crate) fn reads_stdin(&self) -> bool {
        self.paths.iter().any(|path| path.as_os_str() == "-")
    }

    /// The arguments that give another command the same input.
    pub(crate) fn words(&self, input: &Input) -> Vec<String> {
        let Setting { policy, namespace, exclude, pull_charts, kubelet_version, .. } =
            &self.setting;
        let files = |flag, paths: &[PathBuf]| {
            Vec::from_iter(paths.iter().map(|it| format!("--{flag}={}", it.display())))
        };
        let mut words =
            [files("policy", policy), files("audit-log", &self.logs.audit_log)].concat();
        words.extend(self.logs.api_server_user.iter().map(|it| format!("--api-server-user={it}")));
        words.extend(self.kubelets().map(|it| format!("--kubelets={}", it.path.display())));
        words.extend(namespace.iter().map(|it| format!("--namespace={it}")));
        words.extend(exclude.iter().map(|it| format!("--exclude={it}")));
        words.extend(pull_charts.then(|| "--pull-charts".into()));
        words.extend(
            kubelet_version.iter().map(|(version, _)| format!("--kubelet-version={version}")),
        );
        words.extend(input.target.iter().flat_map(Target::words));
        let paths = self.paths.iter().map(|it| it.display().to_string());
        words.extend(
            paths.map(|it| if it.starts_with('-') && it != "-" { format!("./{it}") } else { it }),
        );
        words
    }

    /// All that the survey was made from, in words.
    pub(crate) fn sources(&self, survey: &Survey) -> Vec<String> {
        let clusters = survey.inputs.iter().filter(|it| it.target.is_some()).map(Input::name);
        let mut sources = match (
            self.all_contexts,
            Vec::from_iter(clusters.chain(survey.unread.iter().cloned())),
        ) {
            (true, all) => vec![format!("all {} of the kubeconfig", count(all.len(), "context"))],
            (false, all) => all.iter().map(|it| format!("context {it}")).collect(),
        };
        for (what, paths) in [
            ("", &self.paths),
            ("policies in ", &self.setting.policy),
            ("the audit log ", &self.logs.audit_log),
        ] {
            sources.extend(paths.iter().map(|path| match path.to_str() {
                Some("-") => format!("{what}standard input"),
                // `.` would tell a later reader nothing.
                _ if path.file_name().is_none() => {
                    let folder = path.canonicalize().unwrap_or(path.clone());
                    format!(
                        "{what}the folder {}",
                        folder.file_name().unwrap_or(path.as_os_str()).display()
                    )
                }
                _ => format!("{what}{}", path.display()),
            }));
        }
        sources
    }

    fn targets(&self) -> Result<Vec<Target>, Error> {
        if self.all_contexts {
            return Target::all(self.kubeconfig.clone());
        }
        let mut contexts = Vec::from_iter(self.context.is_empty().then_some(None));
        for context in self.context.iter().cloned().map(Some) {
            contexts.extend((!contexts.contains(&context)).then_some(context));
        }
        Ok(contexts
            .into_iter()
            .map(|context| Target { kubeconfig: self.kubeconfig.clone(), context })
            .collect())
    }

    /// In a fleet, a cluster that cannot be read does not keep the others from being reported.
    fn read_clusters(
        &self,
        survey: &mut Survey,
        additions: &[Object],
        question: Question,
        operator_namespace: Option<&str>,
    ) -> Result<(), Error> {
        let targets = self.targets()?;
        survey.is_fleet = targets.len() > 1 || self.all_contexts;
        let patience = survey.is_fleet.then(|| Duration::from_secs(self.timeout));
        for (snapshot, target) in
            fleet::read_all(&targets, patience, operator_namespace).into_iter().zip(targets)
        {
            match snapshot {
                Ok(snapshot) => survey.add_cluster(target, snapshot, additions, question),
                Err(cause) if survey.is_fleet => survey.add_unreachable(&target, &cause),
                Err(cause) => return Err(cause.into()),
            }
        }
        Ok(())
    }
}
