//! What runs as a holder, and what each program's configuration says that it calls.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use kubelet_access_agents::{
    Call, Data, Facts, Objects, Pod, Resource, ResourceKind, Surroundings,
};
use kubelet_access_api::WorkloadRef;
use strum::VariantArray;

use crate::{
    index::Index,
    model::{
        kind::Kind,
        object::Key,
        subject::Accounts,
        text::{clip, mention, printable},
    },
};

const LONGEST_SENTENCE: usize = 400;

/// All that runs as some ServiceAccounts.
#[derive(Default)]
pub(crate) struct Programs {
    pub containers: Vec<Container>,
    /// The `helm.sh/chart` labels of the workloads.
    pub charts: BTreeSet<String>,
    pub sources: Sources,
}

pub(crate) struct Container {
    pub workload: WorkloadRef,
    pub facts: Facts,
}

/// What a reading depends on, whether it was there to be read or not.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Sources {
    pub config_maps: BTreeSet<Key>,
    pub resource_kinds: BTreeSet<ResourceKind>,
}

impl Sources {
    pub(crate) fn add(&mut self, other: &Self) {
        self.config_maps.extend(other.config_maps.iter().cloned());
        self.resource_kinds.extend(&other.resource_kinds);
    }

    fn add_config_maps(&mut self, namespace: &str, pod: &Pod) {
        let key = |name: &String| Key {
            kind: Kind::ConfigMap,
            namespace: namespace.into(),
            name: name.clone(),
        };
        self.config_maps.extend(pod.config_maps().iter().map(key));
    }
}

impl Container {
    /// A sentence about it, with no full stop. `predicate` may hold names from a user's files.
    pub(crate) fn sentence(&self, predicate: &str) -> String {
        let program = self.facts.program.map(|name| format!("{name} in ")).unwrap_or_default();
        format!(
            "{program}{} {}",
            mention(&self.workload),
            printable(&clip(predicate, LONGEST_SENTENCE))
        )
    }
}

pub(crate) struct ProgramFinder<'a> {
    index: &'a Index,
    /// An account may hold many roles, and its configuration is the costly part of each report.
    known: RefCell<BTreeMap<Accounts, Rc<Programs>>>,
}

impl<'a> ProgramFinder<'a> {
    pub(crate) fn new(index: &'a Index) -> Self {
        Self { index, known: RefCell::default() }
    }

    /// Whether this is one ServiceAccount, and some program of its is in the catalogue.
    pub(crate) fn runs_an_agent(&self, accounts: &Accounts) -> bool {
        let Accounts::One { namespace, name } = accounts else { return false };
        self.index.workloads.running_as(accounts).any(|(_, workload)| workload.runs_an_agent)
            || self
                .index
                .configuration
                .running_as(namespace, name)
                .iter()
                .any(|it| it.pod().is_some())
    }

    pub(crate) fn of(&self, accounts: &Accounts) -> Rc<Programs> {
        if !self.runs_an_agent(accounts) {
            return self.read(accounts).into();
        }
        self.known
            .borrow_mut()
            .entry(accounts.clone())
            .or_insert_with(|| self.read(accounts).into())
            .clone()
    }

    fn read(&self, accounts: &Accounts) -> Programs {
        let Index { workloads, configuration, .. } = self.index;
        let resources = match accounts {
            Accounts::One { namespace, name } => configuration.running_as(namespace, name),
            Accounts::InNamespace(namespace) => configuration.makers(Some(namespace)).collect(),
            Accounts::All => configuration.makers(None).collect(),
        };
        let view = View { index: self.index, consulted: RefCell::default() };
        let mut programs = Programs::default();
        // Thousands of pods come down to a few distinct specs.
        let mut distinct = BTreeMap::new();
        for (key, workload) in workloads.running_as(accounts) {
            distinct.entry((&key.namespace, &workload.pod)).or_insert((key, workload));
            programs.charts.extend(workload.chart.as_deref().map(Into::into));
        }
        for (key, workload) in distinct.into_values() {
            let top = workloads.top(key, workload);
            view.consulted.borrow_mut().extend(top.kind.parse::<ResourceKind>());
            let owner = resources.iter().copied().find(|resource| reference(resource) == top);
            programs.add(&top, &workload.pod, workload.pod.read(&key.namespace, owner, &view));
        }
        for resource in resources {
            programs.add(
                &reference(resource),
                resource.pod().unwrap_or(&Pod::default()),
                resource.read(&view),
            );
        }
        if let Accounts::One { namespace, name } = accounts {
            self.add_pods_with_its_token(&mut programs, namespace, name, &view);
            self.add_jobs_with_its_token(&mut programs, namespace, name, &view);
        }
        programs.sources.resource_kinds.extend(view.consulted.take());
        programs
    }

    /// A pod that is given an account's long-lived token uses that account, whichever it runs as.
    fn add_pods_with_its_token(
        &self,
        programs: &mut Programs,
        namespace: &str,
        name: &str,
        view: &View<'_>,
    ) {
        let Index { workloads, configuration, accounts, .. } = self.index;
        let tokens = accounts.token_secrets(namespace, name);
        if tokens.is_empty() {
            return;
        }
        let has_one = |pod: &Pod| pod.secrets().iter().any(|secret| tokens.contains(&&**secret));
        let mut distinct = BTreeMap::new();
        for (key, workload) in workloads.running_as(&Accounts::InNamespace(namespace.into())) {
            if *workload.service_account != *name && has_one(&workload.pod) {
                distinct.entry(&workload.pod).or_insert_with(|| workloads.top(key, workload));
            }
        }
        for (pod, top) in distinct {
            programs.add(&top, pod, uncertain(pod.read(namespace, None, view)));
        }
        for maker in configuration.makers(Some(namespace)) {
            if let Some(pod) =
                maker.pod().filter(|pod| has_one(pod) && maker.accounts().all(|it| it != name))
            {
                programs.add(&reference(maker), pod, uncertain(maker.read(view)));
            }
        }
    }

    /// So does any scraper that runs a job with such a token.
    fn add_jobs_with_its_token(
        &self,
        programs: &mut Programs,
        namespace: &str,
        name: &str,
        view: &View<'_>,
    ) {
        let Index { configuration, accounts, .. } = self.index;
        if !configuration.is_partial {
            let kinds = ResourceKind::VARIANTS.iter().filter(|kind| !kind.makes_pods());
            programs.sources.resource_kinds.extend(kinds);
        }
        for (secret, resource) in configuration.sending_tokens(namespace) {
            let mut facts = Facts::default();
            match accounts.owner_of_token(namespace, secret) {
                Some(owner) if owner == name => facts = resource.read_jobs(view),
                None if view.secret(namespace, secret).is_none() => {
                    let calls = resource.read_jobs(view).calls;
                    let relies_on_proxy = |call: &Call| {
                        call.needs_proxy() || call.subresource().falls_back_to_proxy()
                    };
                    facts.doubts.extend(calls.iter().any(relies_on_proxy).then(|| {
                        format!("calls kubelets with the token in Secret {secret}, which may be this account's")
                    }));
                }
                _ => {}
            }
            if facts != Facts::default() {
                programs.containers.push(Container { workload: reference(resource), facts });
            }
        }
    }
}

impl Programs {
    fn add(&mut self, workload: &WorkloadRef, pod: &Pod, facts: Vec<Facts>) {
        self.sources.add_config_maps(&workload.namespace, pod);
        self.containers
            .extend(facts.into_iter().map(|facts| Container { workload: workload.clone(), facts }));
    }
}

/// For a program that has two tokens, and may send either.
fn uncertain(mut all: Vec<Facts>) -> Vec<Facts> {
    for facts in &mut all {
        let calls = std::mem::take(&mut facts.calls).into_iter();
        facts.calls.extend(calls.map(|call| Call { is_certain: false, ..call }));
    }
    all
}

fn reference(Resource { kind, namespace, name, .. }: &Resource) -> WorkloadRef {
    WorkloadRef { kind: kind.clone(), namespace: namespace.clone(), name: name.clone() }
}

/// The index as a reading sees it.
struct View<'a> {
    index: &'a Index,
    consulted: RefCell<BTreeSet<ResourceKind>>,
}

impl Objects for View<'_> {
    fn config_map(&self, namespace: &str, name: &str) -> Option<&Data> {
        self.index.configuration.data(Kind::ConfigMap, namespace, name)
    }

    fn secret(&self, namespace: &str, name: &str) -> Option<&Data> {
        self.index.configuration.data(Kind::Secret, namespace, name)
    }
}

impl Surroundings for View<'_> {
    fn resources(&self, kind: ResourceKind) -> Option<&[Resource]> {
        self.consulted.borrow_mut().insert(kind);
        self.index.configuration.resources(kind)
    }

    fn is_partial(&self) -> bool {
        self.index.configuration.is_partial
    }

    fn has_fargate(&self) -> bool {
        self.index.nodes.has_fargate()
    }
}
