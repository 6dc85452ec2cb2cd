//! What a holder needs in place of `nodes/proxy`, as far as its workloads and the audit log show.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use chrono::{DateTime, TimeDelta, Utc};
use kubelet_access_agents::{
    Call, Certificate, ChartValue, Facts, ResourceKind, Route, image_matches,
};
use kubelet_access_api::{Basis, Program, Purpose, Subject, SubjectKind, Subresource};
use kubelet_access_audit::{Endpoint, is_api_server};
use strum::VariantArray;

use crate::{
    index::Index,
    model::{evidence::Testimony, subject::Accounts, text::mention},
    verdict::{
        programs::{Container, ProgramFinder, Sources},
        words::through_the_api_server,
    },
};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Needs {
    /// What its configuration needs granted once `nodes/proxy` is gone. That leaves out a direct call to
    /// `/metrics`, say, which `nodes/proxy` never allowed.
    pub replacements: BTreeSet<Subresource>,
    /// The same by the audit log, if that shows the holder at all.
    pub observed: Option<BTreeSet<Subresource>>,
    /// What it is certain to call directly, by its configuration or by the audit log.
    pub direct: BTreeSet<Subresource>,
    pub agents: BTreeSet<String>,
    pub images: BTreeSet<String>,
    pub charts: BTreeSet<String>,
    pub chart_values: BTreeSet<ChartValue>,
    /// Why `nodes/proxy` must stay, each with its cure.
    pub proxy: BTreeSet<String>,
    /// Those of `proxy` that are jobs and receivers which `fix` can move to the direct route.
    pub detours: BTreeSet<String>,
    pub checks_certificates: bool,
    /// Whether no change to its configuration is known to end one of `proxy`.
    pub is_stuck: bool,
    pub caveats: BTreeSet<String>,
    /// Why its configuration may not show all, beside `has_no_workloads`.
    doubts: BTreeSet<String>,
    has_no_workloads: bool,
    /// Whether the audit log has shown it for all of `observeFor`.
    is_proven: bool,
    /// Whether it runs a program that creates roles with `nodes/proxy` where RBAC lets it.
    pub hands_on: bool,
    pub sources: Sources,
    /// What its programs are for, and failing that what their calls suggest.
    purpose: Purpose,
    implied_purpose: Purpose,
}

impl Needs {
    /// Whether all of its configuration was read and understood.
    pub(crate) fn is_understood(&self) -> bool {
        self.doubts.is_empty() && !self.has_no_workloads
    }

    /// Whether `all` are known to be all.
    pub(crate) fn is_certain(&self) -> bool {
        self.is_proven || self.is_understood()
    }

    /// Evidence adds to what configuration shows: a rare call may not have been seen yet.
    pub(crate) fn all(&self) -> impl Iterator<Item = Subresource> {
        self.replacements.iter().chain(self.observed.iter().flatten()).copied()
    }

    /// Why they are not certain, if these are the needs of `subject`.
    pub(crate) fn doubts(&self, subject: &Subject) -> impl Iterator<Item = Cow<'_, str>> + use<'_> {
        let unknown = || format!("no workload is known to run as {}", mention(subject)).into();
        let all = self
            .has_no_workloads
            .then(unknown)
            .into_iter()
            .chain(self.doubts.iter().map(Cow::from));
        all.filter(|_| !self.is_proven)
    }

    pub(crate) fn basis(&self) -> Basis {
        match self.observed {
            _ if self.is_understood() && !self.is_proven => Basis::KnownAgent,
            Some(_) => Basis::AuditEvidence,
            None if self.agents.is_empty() => Basis::Nothing,
            None => Basis::Image,
        }
    }

    /// `declared` is the best guess where the workloads say nothing.
    pub(crate) fn purpose(&self, declared: Option<&BTreeSet<Subresource>>) -> Purpose {
        let declared = declared.into_iter().flatten().copied().map(purpose_of).max();
        let all = [self.purpose, self.implied_purpose].into_iter().chain(declared);
        all.into_iter().find(|purpose| *purpose != Purpose::Unknown).unwrap_or_default()
    }

    fn add_container(&mut self, container: &Container, descriptions: &[&Program]) {
        let facts = &container.facts;
        self.agents.extend(facts.program.map(Into::into));
        self.images.insert(facts.image.clone());
        self.purpose = self.purpose.max(facts.purpose);
        self.hands_on |= facts.hands_on;
        self.chart_values.extend(facts.chart_values.iter().cloned());
        self.caveats.extend(facts.caveats.iter().map(|caveat| container.sentence(caveat)));
        facts.calls.iter().for_each(|call| self.add_call(container, call));
        let describes =
            |it: &&&Program| it.images.iter().any(|image| image_matches(&facts.image, image));
        let described = Vec::from_iter(descriptions.iter().filter(describes));
        if described.is_empty() {
            self.is_stuck |= !facts.presumptions.is_empty() && !has_a_cure(facts);
            self.doubts.extend(facts.doubts.iter().map(|doubt| container.sentence(doubt)));
            self.proxy.extend(facts.presumptions.iter().map(|why| container.sentence(why)));
        }
        for Program { name, needs, .. } in described {
            self.agents.insert(name.clone());
            self.is_stuck |= needs.contains(&Subresource::Proxy);
            needs.iter().for_each(|subresource| self.add_direct(*subresource));
            let predicate = format!("runs {name}, which a policy describes as needing nodes/proxy");
            self.proxy.extend(
                needs.contains(&Subresource::Proxy).then(|| container.sentence(&predicate)),
            );
        }
    }

    fn add_direct(&mut self, subresource: Subresource) {
        self.implied_purpose = self.implied_purpose.max(purpose_of(subresource));
        self.replacements.extend(Some(subresource).filter(|it| it.falls_back_to_proxy()));
    }

    fn add_call(&mut self, container: &Container, call: &Call) {
        let subresource = call.subresource();
        self.add_direct(subresource);
        self.direct.extend((call.is_certain && !call.needs_proxy()).then_some(subresource));
        // Its route changes when nodes/proxy goes, or has to.
        self.replacements.extend(
            Some(subresource).filter(|it| call.route != Route::Direct && *it != Subresource::Proxy),
        );
        if !call.needs_proxy() {
            return;
        }
        let (predicate, purpose, cure) = match call.path.split('/').nth(1) {
            _ if call.route == Route::ApiServer => {
                let predicate = through_the_api_server(call.place.as_deref())
                    + ", where only nodes/proxy works";
                (predicate, Purpose::Unknown, "Make it call port 10250 directly, if it can")
            }
            Some("containerLogs") => {
                let cure = "Use pods/log, or the files in /var/log/pods";
                ("reads container logs from the kubelet".into(), Purpose::LogShipper, cure)
            }
            Some("debug") => {
                let predicate =
                    "calls the kubelet's /debug endpoints, which only nodes/proxy opens";
                (predicate.into(), Purpose::Unknown, "Turn that off")
            }
            _ => {
                let cure = "Give it pods/exec in the namespaces that it serves";
                ("runs commands through the kubelet".into(), Purpose::NeedsExec, cure)
            }
        };
        self.purpose = self.purpose.max(purpose);
        let reason = format!("{}. {}", container.sentence(&predicate), call.cure.unwrap_or(cure));
        self.is_stuck |= call.cure.is_none() && !has_a_cure(&container.facts);
        self.checks_certificates |=
            call.can_be_rerouted() && call.certificate != Certificate::Skipped;
        self.detours.extend(call.can_be_rerouted().then(|| reason.clone()));
        self.proxy.insert(reason);
    }

    fn add_testimony(&mut self, testimony: Testimony, subject: &Subject) {
        let Testimony { mut needs, proxy_reason, endpoints, is_conclusive } = testimony;
        let implied = needs.iter().flatten().copied().map(purpose_of);
        self.implied_purpose = implied.fold(self.implied_purpose, Purpose::max);
        self.direct.extend(needs.iter().flatten());
        let is_rerouted = |it: &Subresource| endpoints.contains(&Endpoint::FineGrained(*it));
        needs
            .iter_mut()
            .for_each(|all| all.retain(|it| it.falls_back_to_proxy() || is_rerouted(it)));
        (self.observed, self.is_proven) = (needs, is_conclusive);
        if let Some(reason) = proxy_reason {
            let is_a_detour = !endpoints.is_empty()
                && endpoints.iter().all(|it| matches!(it, Endpoint::FineGrained(_)));
            self.is_stuck |= !is_a_detour;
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
    }
}

fn has_a_cure(facts: &Facts) -> bool {
    facts.chart_values.iter().any(|value| value.ends_need)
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

/// What the policies for a role say about how to learn its holders' needs.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Method<'a> {
    pub observe_for: TimeDelta,
    pub descriptions: Vec<&'a Program>,
}

/// Where to learn what a holder needs.
pub(crate) struct NeedsFinder<'a> {
    index: &'a Index,
    pub programs: ProgramFinder<'a>,
    now: DateTime<Utc>,
    /// A group may take in every workload, and hold many roles.
    of_groups: BTreeMap<(&'a Subject, Method<'a>), Rc<Needs>>,
    /// Thousands of users may hold one role, and nothing is known of any of them.
    last_found: Rc<Needs>,
}

impl<'a> NeedsFinder<'a> {
    pub(crate) fn new(index: &'a Index, now: DateTime<Utc>) -> Self {
        let programs = ProgramFinder::new(index);
        Self { index, programs, now, of_groups: BTreeMap::new(), last_found: Rc::default() }
    }

    pub(crate) fn needs_of(&mut self, subject: &'a Subject, method: &Method<'a>) -> Rc<Needs> {
        let group = (subject.kind == SubjectKind::Group).then(|| (subject, method.clone()));
        if let Some(known) = group.as_ref().and_then(|group| self.of_groups.get(group)) {
            return known.clone();
        }
        let needs = self.find(subject, method);
        if needs != *self.last_found {
            self.last_found = Rc::new(needs);
        }
        self.of_groups.extend(group.map(|group| (group, self.last_found.clone())));
        self.last_found.clone()
    }

    fn find(&self, subject: &Subject, method: &Method<'_>) -> Needs {
        let mut needs = self.by_configuration(subject, method);
        if let Some(evidence) = &self.index.evidence {
            let testimony =
                evidence.testimony(subject, evidence.window(method.observe_for), self.now);
            needs.add_testimony(testimony, subject);
        }
        needs
    }

    pub(crate) fn by_configuration(&self, subject: &Subject, method: &Method<'_>) -> Needs {
        let mut needs = Needs { has_no_workloads: true, ..Default::default() };
        if let Some(accounts) = Accounts::of(subject) {
            let programs = self.programs.of(&accounts);
            programs.containers.iter().for_each(|it| needs.add_container(it, &method.descriptions));
            (needs.charts, needs.sources) = (programs.charts.clone(), programs.sources.clone());
            if self.index.rerouted.contains(subject) {
                needs.replacements.extend(
                    programs
                        .containers
                        .iter()
                        .flat_map(|it| &it.facts.calls)
                        .filter(|it| !it.needs_proxy())
                        .map(Call::subresource),
                );
            }
            // One of them may be about to make pods for it.
            needs
                .sources
                .resource_kinds
                .extend(ResourceKind::VARIANTS.iter().filter(|it| it.makes_pods()));
            needs.has_no_workloads = programs.containers.is_empty();
            if !needs.has_no_workloads && !matches!(accounts, Accounts::One { .. }) {
                needs
                    .doubts
                    .insert(format!("{} may have members that cannot be seen", mention(subject)));
            }
            if !needs.has_no_workloads && needs.agents.is_empty() && needs.doubts.is_empty() {
                needs.doubts.insert(format!(
                    "{} runs no known agent, so the grant may be for a caller that cannot be seen",
                    mention(subject)
                ));
            }
        }
        if is_api_server(subject, &self.index.api_server_users) {
            needs.is_stuck = true;
            needs.proxy.insert(format!(
                "{} is the API server, which serves kubectl exec and logs with it",
                mention(subject)
            ));
        }
        needs
    }
}
