//! What a holder calls on the kubelet, as far as its workloads and the audit log show.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use chrono::{DateTime, TimeDelta, Utc};
use kubelet_access_api::{Basis, Purpose, Subject, SubjectKind, Subresource, WorkloadRef};
use kubelet_access_audit::{Endpoint, is_api_server};

use crate::{
    index::{Index, workloads::Workloads},
    model::{
        agents::{Agent, CATALOGUE, Cue, Signals, agent_for, is_one_of, repository},
        evidence::{Evidence, Testimony},
        node::Nodes,
        object::{Key, Kind},
        pod::Programs,
        subject::Accounts,
        text::mention,
    },
};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Needs {
    pub subresources: BTreeSet<Subresource>,
    pub agents: BTreeSet<&'static str>,
    pub chart_values: BTreeSet<&'static str>,
    /// Why `nodes/proxy` must stay, each with its cure.
    pub proxy: BTreeSet<String>,
    /// Why `subresources` may not be all, beside `has_no_workloads`.
    doubts: Vec<String>,
    has_no_workloads: bool,
    /// Whether it runs a program that creates roles with `nodes/proxy` where RBAC lets it.
    pub hands_on: bool,
    /// The ConfigMaps that all this depends on.
    pub config_maps: BTreeSet<Key>,
    /// What the audit log shows it to need, if it shows the holder at all.
    pub observed: Option<BTreeSet<Subresource>>,
    purpose: Purpose,
}

impl Needs {
    /// Whether `subresources` are known to be all.
    pub(crate) fn is_certain(&self) -> bool {
        self.doubts.is_empty() && !self.has_no_workloads
    }

    /// Why they are not, if these are the needs of `subject`.
    pub(crate) fn doubts(&self, subject: &Subject) -> impl Iterator<Item = Cow<'_, str>> + use<'_> {
        let unknown = || format!("no workload is known to run as {}", mention(subject)).into();
        self.has_no_workloads.then(unknown).into_iter().chain(self.doubts.iter().map(Cow::from))
    }

    pub(crate) fn basis(&self) -> Basis {
        match (self.is_certain(), self.agents.is_empty()) {
            _ if self.observed.is_some() => Basis::AuditEvidence,
            (true, _) => Basis::KnownAgent,
            (false, false) => Basis::Image,
            (false, true) => Basis::Nothing,
        }
    }

    /// `declared` is the best guess where the workloads say nothing.
    pub(crate) fn purpose(&self, declared: Option<&BTreeSet<Subresource>>) -> Purpose {
        let implied = |all: &BTreeSet<Subresource>| all.iter().copied().map(purpose_of).max();
        let stated = Some(self.purpose).filter(|purpose| *purpose != Purpose::Unknown);
        stated.or(implied(&self.subresources)).or(declared.and_then(implied)).unwrap_or_default()
    }

    fn follow(&mut self, cues: &[Cue], signals: Signals, who: &str) {
        for cue in cues.iter().filter(|cue| signals.has(&cue.text)) {
            self.subresources.extend(cue.needs);
            self.proxy.extend(cue.proxy.iter().map(|why| format!("{who} {why}")));
            self.purpose = self.purpose.max(cue.purpose);
            if cue.hides {
                self.doubts.push(format!("{who} loads further configuration from elsewhere"));
            }
        }
    }

    fn add_testimony(&mut self, testimony: Testimony, subject: &Subject) {
        let Testimony { needs, proxy_reason, endpoints, is_conclusive } = testimony;
        if let Some(reason) = proxy_reason {
            let who = mention(subject);
            self.proxy
                .insert(format!("The audit log shows that {who} needs nodes/proxy: {reason}"));
            let purposes = endpoints.into_iter().filter_map(|endpoint| match endpoint {
                Endpoint::ContainerLogs => Some(Purpose::LogShipper),
                Endpoint::FineGrained(subresource) => Some(purpose_of(subresource)),
                other => other.enters_a_pod().then_some(Purpose::NeedsExec),
            });
            self.purpose = purposes.fold(self.purpose, Purpose::max);
        }
        if is_conclusive {
            (self.doubts, self.has_no_workloads) = (Vec::new(), false);
        }
        self.subresources.extend(needs.iter().flatten());
        self.observed = needs;
    }

    fn add_agent(
        &mut self,
        agent: &'static Agent,
        programs: &Programs,
        signals: Signals,
        who: &str,
    ) {
        self.agents.insert(&agent.name);
        self.subresources.extend(&agent.needs);
        self.hands_on |= agent.hands_on;
        self.chart_values.extend(agent.chart_values.iter().map(String::as_str));
        self.purpose = self.purpose.max(agent.purpose);
        self.follow(&agent.cues, signals, who);
        let shows = |text: &Option<String>| text.as_ref().is_some_and(|text| signals.has(text));
        if let Some(why) = agent.proxy.as_ref().filter(|_| !shows(&agent.unless)) {
            self.proxy.insert(format!("{who} {why}"));
        }
        let is_hidden = programs.has_secret_configuration
            || agent.reads_environment && programs.has_secret_environment;
        let doubt = match &agent.doubt {
            Some(doubt) => doubt,
            None if is_hidden => "takes configuration from a Secret",
            None if !agent.hands_on && !shows(&agent.configured) => {
                "has no configuration that could be read"
            }
            None => return,
        };
        self.doubts.push(format!("{who} {doubt}"));
    }
}

fn purpose_of(subresource: Subresource) -> Purpose {
    match subresource {
        Subresource::Log => Purpose::LogShipper,
        Subresource::Metrics | Subresource::Stats => Purpose::MetricsScraper,
        Subresource::Pods => Purpose::PodLister,
        Subresource::Healthz | Subresource::Statusz => Purpose::HealthChecker,
        _ => Purpose::Unknown,
    }
}

/// Where to learn what a holder needs.
pub(crate) struct NeedsFinder<'a> {
    workloads: &'a Workloads,
    config_maps: &'a BTreeMap<Key, Signals>,
    nodes: &'a Nodes,
    evidence: Option<&'a Evidence>,
    api_server_users: &'a [String],
    now: DateTime<Utc>,
    /// A group may take in every workload, and hold many roles.
    of_groups: BTreeMap<(&'a Subject, TimeDelta), Rc<Needs>>,
    /// Thousands of users may hold one role, and nothing is known of any of them.
    last_found: Rc<Needs>,
}

impl<'a> NeedsFinder<'a> {
    pub(crate) fn new(index: &'a Index, now: DateTime<Utc>) -> Self {
        let Index { workloads, config_maps, nodes, evidence, api_server_users, .. } = index;
        let (evidence, of_groups, last_found) = (evidence.as_ref(), BTreeMap::new(), Rc::default());
        Self {
            workloads,
            config_maps,
            nodes,
            evidence,
            api_server_users,
            now,
            of_groups,
            last_found,
        }
    }

    pub(super) fn needs_of(&mut self, subject: &'a Subject, observe_for: TimeDelta) -> Rc<Needs> {
        if let Some(known) = self.of_groups.get(&(subject, observe_for)) {
            return known.clone();
        }
        let needs = self.find(subject, observe_for);
        if needs != *self.last_found {
            self.last_found = Rc::new(needs);
        }
        if subject.kind == SubjectKind::Group {
            self.of_groups.insert((subject, observe_for), self.last_found.clone());
        }
        self.last_found.clone()
    }

    fn find(&self, subject: &Subject, observe_for: TimeDelta) -> Needs {
        let mut needs = Needs::default();
        let accounts = Accounts::of(subject);
        // Thousands of pods come down to a few distinct specs.
        let mut distinct = BTreeMap::new();
        for (key, workload) in accounts.iter().flat_map(|it| self.workloads.running_as(it)) {
            distinct.entry((&key.namespace, &workload.programs)).or_insert((key, workload));
        }
        if distinct.is_empty() {
            needs.has_no_workloads = true;
        } else if !matches!(accounts, Some(Accounts::One { .. })) {
            needs.doubts.push(format!("{} may have members that cannot be seen", mention(subject)));
        }
        for (key, workload) in distinct.into_values() {
            self.add_needs(&mut needs, &self.workloads.top(key, workload), &workload.programs);
        }
        if is_api_server(subject, self.api_server_users) {
            needs.proxy.insert(format!(
                "{} is the API server, which serves kubectl exec and logs with it",
                mention(subject)
            ));
        }
        if let Some(evidence) = self.evidence {
            let testimony = evidence.testimony(subject, evidence.window(observe_for), self.now);
            needs.add_testimony(testimony, subject);
        }
        needs.doubts.sort();
        needs.doubts.dedup();
        needs
    }

    fn add_needs(&self, needs: &mut Needs, workload: &WorkloadRef, programs: &Programs) {
        let who = mention(workload);
        let mut signals = programs.signals;
        for name in &programs.config_maps {
            let namespace = workload.namespace.clone();
            let key = Key { kind: Kind::ConfigMap, namespace, name: name.clone() };
            match self.config_maps.get(&key) {
                Some(more) => signals = signals.union(*more),
                None => needs.doubts.push(format!("{} was not read", mention(&key))),
            }
            needs.config_maps.insert(key);
        }
        needs.follow(&CATALOGUE.cues, signals, &who);
        let init_images =
            programs.init_images.iter().filter(|it| !is_one_of(it, &CATALOGUE.shells));
        let images = programs.images.iter().chain(init_images);
        let mut images = images.filter(|image| !is_one_of(image, &CATALOGUE.sidecars)).peekable();
        if images.peek().is_none() {
            needs.doubts.push(format!("{who} runs no known agent"));
        }
        for image in images {
            let Some(agent) = agent_for(image) else {
                let image = mention(repository(image));
                needs.doubts.push(format!("{who} runs {image}, which is not a known agent"));
                continue;
            };
            let who = format!("{} in {who}", agent.name);
            needs.add_agent(agent, programs, signals, &who);
            if agent.proxy_on_fargate && self.nodes.has_fargate() {
                needs
                    .proxy
                    .insert(format!("{who} can reach Fargate nodes only through the API server"));
            }
        }
    }
}
