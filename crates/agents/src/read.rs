//! From a pod or a resource to the facts about each of its containers.

use std::collections::BTreeSet;

use crate::{
    catalogue::{Program, Reader, program_for, repository},
    facts::{Call, Facts},
    load::{Loader, Objects, invocation::Invocation},
    pod::{Container, Pod, mentions::Mentions, setup::Setup},
    readers::{
        self,
        settings::{self, Circumstances},
    },
    resources::{Body, Resource, kind::ResourceKind, selection::Selection},
    scrape::Dialect,
};

/// What is known of the cluster around a pod.
pub trait Surroundings: Objects {
    /// All the resources of a kind. `None` if they were not read.
    fn resources(&self, kind: ResourceKind) -> Option<&[Resource]>;
    /// Whether it is known only from manifests, beside which the cluster may hold more.
    fn is_partial(&self) -> bool;
    /// Whether some nodes are Fargate's, whose pods cannot reach their own kubelet.
    fn has_fargate(&self) -> bool;
}

struct Reading<'a> {
    pod: &'a Pod,
    namespace: &'a str,
    surroundings: &'a dyn Surroundings,
}

impl Pod {
    /// The facts about each container. `owner` is the resource that the pod was made from, if that is read
    /// too: it then speaks for a scraper whose configuration an operator generates.
    pub fn read(
        &self,
        namespace: &str,
        owner: Option<&Resource>,
        surroundings: &dyn Surroundings,
    ) -> Vec<Facts> {
        let reading = Reading { pod: self, namespace, surroundings };
        let is_generated = |container: &&Container| {
            let reader = program_for(&container.image).and_then(|program| program.reader);
            owner.is_some_and(|it| it.pod().is_some())
                && matches!(reader, Some(Reader::Prometheus | Reader::Vmagent))
        };
        self.containers
            .iter()
            .filter(|it| !is_generated(it))
            .map(|it| reading.container(it, &[]))
            .collect()
    }
}

impl Resource {
    /// What its own jobs call, whichever scraper runs them. None of that is certain, since none may.
    pub fn read_jobs(&self, surroundings: &dyn Surroundings) -> Facts {
        let Body::Feeder(feeder) = &self.body else { return Facts::default() };
        let (setup, place) =
            (Setup::default(), format!("{} {}/{}", self.kind, self.namespace, self.name));
        let is_for_vmagent =
            self.known_kind().is_some_and(|it| it.group() == ResourceKind::VMAgent.group());
        let dialect = if is_for_vmagent { Dialect::Vmagent } else { Dialect::Prometheus };
        let mut loader = Loader::new(&setup, &self.namespace, surroundings);
        loader.attempt(&place, |loader| {
            let mut jobs = feeder.jobs.as_ref().map_err(Clone::clone)?.iter();
            jobs.try_for_each(|job| loader.scrape(job, dialect, "", &place, false))
        });
        loader.facts
    }

    /// The facts about each container that runs because of it.
    pub fn read(&self, surroundings: &dyn Surroundings) -> Vec<Facts> {
        let doubt = |why: &str| vec![Facts { doubts: [why.into()].into(), ..Default::default() }];
        match &self.body {
            Body::Feeder(_) => Vec::new(),
            Body::Stranger => {
                doubt("names the ServiceAccount, and what such an object runs is not known")
            }
            Body::Maker(Err(_)) => doubt("has a spec that is not understood"),
            Body::Maker(Ok(made)) => {
                let reading = Reading { pod: &made.pod, namespace: &self.namespace, surroundings };
                let mut containers = made.pod.containers.iter();
                let mut main = containers.next().map(|it| reading.container(it, &made.selections));
                main.iter_mut().for_each(|facts| facts.doubts.extend(made.doubts.iter().cloned()));
                main.into_iter().chain(containers.map(|it| reading.container(it, &[]))).collect()
            }
        }
    }
}

impl Reading<'_> {
    fn container(&self, container: &Container, selections: &[Selection]) -> Facts {
        let mut facts = match program_for(&container.image).zip(container.setup.as_deref()) {
            Some((program, setup)) => {
                let mut loader = Loader::new(setup, self.namespace, self.surroundings);
                self.program(&mut loader, program, container, selections.to_vec());
                loader.facts
            }
            None => {
                let doubt =
                    format!("runs {}, which is not a known program", repository(&container.image));
                Facts { doubts: [doubt].into(), ..Default::default() }
            }
        };
        facts.image = container.image.clone();
        if container.handler_mentions {
            facts.doubts.insert("has a probe or a hook that calls the kubelet".into());
        }
        if !facts.doubts.is_empty() {
            let config_maps = self.pod.config_maps().iter();
            let read =
                config_maps.filter_map(|name| self.surroundings.config_map(self.namespace, name));
            let mentions = read.map(|data| data.mentions).fold(container.mentions, Mentions::union);
            let known = BTreeSet::from_iter(
                facts.calls.iter().map(|call| (call.route, call.subresource())),
            );
            let needs_proxy = facts.calls.iter().any(|call| call.needs_proxy());
            let is_news = |call: &Call| match call.needs_proxy() {
                true => !needs_proxy,
                false => !known.contains(&(call.route, call.subresource())),
            };
            facts.calls.extend(Vec::from_iter(mentions.calls().filter(is_news)));
        }
        facts
    }

    fn program(
        &self,
        loader: &mut Loader<'_>,
        program: &'static Program,
        container: &Container,
        mut selections: Vec<Selection>,
    ) {
        loader.facts.program = (!program.is_companion).then_some(&program.name);
        (loader.facts.purpose, loader.facts.hands_on) = (program.purpose, program.hands_on);
        let has_flags =
            program.reader.is_some() || program.settings.values().any(|it| it.flag.is_some());
        let (image, mut invocations) = (&container.image, loader.invocations(program));
        if invocations.is_empty()
            && !container.is_init
            && !program.is_companion
            && loader.facts.doubts.is_empty()
        {
            loader.doubt(
                "is not started by its container's command, so what runs there is not known",
            );
        }
        // An init container may only copy what is mounted for it to where the program looks.
        if invocations.is_empty() && program.settings.values().any(|it| it.mounted.is_some()) {
            invocations.push(Invocation::default());
        }
        for invocation in &invocations {
            if let Some(argument) = invocation.unknown_argument().filter(|_| has_flags) {
                loader.doubt_value("an argument", argument);
            }
            selections.extend(readers::read(loader, program, invocation));
            let has_fargate = self.surroundings.has_fargate();
            settings::apply(loader, program, &Circumstances { image, invocation, has_fargate });
        }
        let dialect = match program.reader {
            Some(Reader::Vmagent) => Dialect::Vmagent,
            _ => Dialect::Prometheus,
        };
        self.selected_jobs(loader, &selections, dialect);
    }

    fn selected_jobs(&self, loader: &mut Loader<'_>, selections: &[Selection], dialect: Dialect) {
        let mut found_any = false;
        for selection in selections {
            let Some(resources) = self.surroundings.resources(selection.kind) else {
                loader.doubt(format!(
                    "takes jobs from objects of kind {}, which were not read",
                    selection.kind
                ));
                continue;
            };
            for Resource { kind, namespace, name, body, .. } in resources {
                let Body::Feeder(feeder) = body else { continue };
                let is_selected = selection.selects(namespace, &feeder.labels);
                if is_selected == Some(false) {
                    continue;
                }
                found_any = true;
                let place = format!("{kind} {namespace}/{name}");
                loader.attempt(&place, |loader| {
                    feeder.jobs.as_ref().map_err(Clone::clone)?.iter().try_for_each(|job| {
                        let job = selection.adjust(job, feeder.class.as_deref());
                        loader.scrape(&job, dialect, "", &place, is_selected.is_some())
                    })
                });
            }
        }
        if let Some(Selection { kind, .. }) =
            selections.first().filter(|_| self.surroundings.is_partial())
        {
            let takes = format!("takes jobs from objects such as a {kind}");
            match found_any {
                true => {
                    _ = loader
                        .facts
                        .caveats
                        .insert(format!("{takes}, and only those in the input were read"))
                }
                false => loader.doubt(format!("{takes}, and none that it selects is in the input")),
            }
        }
    }
}
