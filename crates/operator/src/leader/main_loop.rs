//! The one loop that takes in what the watches, the audit feed and the writer send, and lets the leader
//! decide on it. It waits for nothing but its inboxes and the clock.

use std::{pin::pin, sync::Arc, time::Duration};

use tokio::{
    sync::mpsc::{Receiver, UnboundedReceiver, UnboundedSender},
    time::{Instant, sleep_until},
};

use super::term::Term;
use crate::{
    audit::{Finding, alerts::Alerts, intake::QUEUED_FINDINGS},
    client::{cluster::Cluster, undecoded::Watched},
    decide::now::Now,
    settings::Settings,
    telemetry::health::Health,
    watch::{pods::PodRequest, update::Update, view::View},
    write::{InTerm, Outcome, Request},
};

/// How often the clocks and the lease are looked at when nothing happens.
const TICK: Duration = Duration::from_secs(1);
const UPDATES_AT_ONCE: usize = 1024;

pub(crate) struct Inboxes {
    pub updates: Receiver<(Watched, Update)>,
    pub findings: Receiver<Finding>,
    pub outcomes: UnboundedReceiver<InTerm<Outcome>>,
}

pub(crate) struct MainLoop {
    cluster: Cluster,
    settings: Settings,
    health: Arc<Health>,
    view: View,
    alerts: Alerts,
    writer: UnboundedSender<InTerm<Request>>,
    pod_requests: UnboundedSender<PodRequest>,
    has_started_pods: bool,
    /// Present while this replica leads.
    term: Option<Term>,
}

impl MainLoop {
    pub(crate) fn new(
        cluster: Cluster,
        settings: Settings,
        health: Arc<Health>,
        writer: UnboundedSender<InTerm<Request>>,
        pod_requests: UnboundedSender<PodRequest>,
    ) -> Self {
        let mut view = View::new(settings.audit_credentials.is_some());
        view.index.set_api_server_users(&settings.api_server_users);
        Self {
            cluster,
            settings,
            health,
            view,
            alerts: Alerts::default(),
            writer,
            pod_requests,
            has_started_pods: false,
            term: None,
        }
    }

    /// Gives way to `shutdown` between two turns.
    pub(crate) async fn run(mut self, mut inboxes: Inboxes, shutdown: impl Future<Output = ()>) {
        let mut shutdown = pin!(shutdown);
        let (mut updates, mut findings, mut outcomes) = (Vec::new(), Vec::new(), Vec::new());
        loop {
            let wake = self.turn(outcomes.drain(..), Now::read());
            tokio::select! {
                () = &mut shutdown => return,
                1.. = inboxes.updates.recv_many(&mut updates, UPDATES_AT_ONCE) => {}
                1.. = inboxes.findings.recv_many(&mut findings, QUEUED_FINDINGS) => {}
                1.. = inboxes.outcomes.recv_many(&mut outcomes, usize::MAX) => {}
                () = sleep_until(wake) => {}
            }
            // Whatever woke the loop, nothing is decided before all that has arrived is in the view.
            let waiting = std::iter::from_fn(|| inboxes.updates.try_recv().ok());
            for (watched, update) in updates.drain(..).chain(waiting.take(UPDATES_AT_ONCE)) {
                self.view.apply(watched, update);
            }
            let waiting = std::iter::from_fn(|| inboxes.findings.try_recv().ok());
            for finding in findings.drain(..).chain(waiting.take(QUEUED_FINDINGS)) {
                self.take_in(finding);
            }
        }
    }

    fn take_in(&mut self, finding: Finding) {
        let Self { cluster, view, alerts, settings, .. } = self;
        let alert = match finding {
            Finding::Evidence(evidence) => {
                view.index.set_evidence(*evidence, &settings.api_server_users);
                view.awaits_evidence = false;
                None
            }
            Finding::Call(call, may_be_fallback) => {
                alerts.consider(cluster, view, &call, may_be_fallback)
            }
            Finding::Loss(loss) => alerts.on_loss(cluster, loss),
        };
        if let Some(alert) = alert {
            _ = self.writer.send(InTerm(None, Request::Alert(alert.into())));
        }
    }

    /// Does one batch of work, and says when there will be more.
    fn turn(&mut self, outcomes: impl Iterator<Item = InTerm<Outcome>>, now: Now) -> Instant {
        self.follow_lease(now.instant);
        self.queue_changes(now);
        self.health.set_view(self.view.staleness());
        self.cluster.metrics.set_state(self.term.is_some(), !self.health.is_ready());
        let tick = now.instant + TICK;
        let Some(term) = &mut self.term else { return tick };
        let number = Some(term.number);
        for InTerm(_, outcome) in outcomes.filter(|outcome| outcome.0 == number) {
            term.note_outcome(outcome, &mut self.view, now.instant);
        }
        for request in term.work(&self.view, &self.cluster.metrics, now) {
            // The writer only goes away at shutdown.
            _ = self.writer.send(InTerm(number, request));
        }
        term.next_due().map_or(tick, |due| due.min(tick))
    }

    fn follow_lease(&mut self, now: Instant) {
        let number = self.cluster.leadership.term();
        if number != self.term.as_ref().map(|term| term.number) {
            self.cluster.metrics.clear_summary();
            self.term = number.map(|number| Term::new(number, &self.settings, &self.view, now));
        }
    }

    fn queue_changes(&mut self, now: Now) {
        let mut changes = self.view.index.take_changes(now.time);
        let wants_pods = match self.has_started_pods {
            true => !changes.new_holders.is_empty(),
            false => self.view.knows_holders(),
        };
        if wants_pods && self.pod_requests.send(std::mem::take(&mut changes.new_holders)).is_ok() {
            self.has_started_pods = true;
            self.view.pending_pod_requests += 1;
        }
        match &mut self.term {
            Some(term) => term.queue_changes(changes, &mut self.view, now.instant),
            None => (self.view.disturbed_reports, self.view.rbac_edits) = Default::default(),
        }
    }
}
