//! The one loop that takes in what the watches send, and lets the leader act on it.

use std::{pin::pin, sync::Arc, time::Duration};

use chrono::Utc;
use tokio::{
    sync::mpsc::{Receiver, UnboundedSender},
    time::{Instant, sleep_until},
};

use super::term::{PATIENCE, Term};
use crate::{
    audit::{Finding, alerts::Alerts, intake::QUEUED_FINDINGS},
    client::{cluster::Cluster, undecoded::Watched},
    settings::Settings,
    telemetry::health::Health,
    watch::{follow::PodRequest, update::Update, view::View},
};

/// How often the clocks and the lease are looked at when nothing happens.
const TICK: Duration = Duration::from_secs(1);

pub(crate) struct Reconciler {
    cluster: Cluster,
    settings: Settings,
    health: Arc<Health>,
    view: View,
    pod_requests: UnboundedSender<PodRequest>,
    has_started_pods: bool,
    stale_since: Option<Instant>,
    /// Present while this replica leads.
    term: Option<Term>,
}

impl Reconciler {
    pub(crate) fn new(
        cluster: Cluster,
        settings: Settings,
        health: Arc<Health>,
        pod_requests: UnboundedSender<PodRequest>,
    ) -> Self {
        let mut view = View::new(settings.audit_credentials.is_some());
        view.index.set_api_server_users(&settings.api_server_users);
        Self {
            cluster,
            settings,
            health,
            view,
            pod_requests,
            has_started_pods: false,
            stale_since: None,
            term: None,
        }
    }

    /// Writes that are under way are finished before `shutdown` takes effect.
    pub(crate) async fn run(
        mut self,
        mut inbox: Receiver<(Watched, Update)>,
        mut findings: Receiver<Finding>,
        shutdown: impl Future<Output = ()>,
    ) {
        let mut shutdown = pin!(shutdown);
        let (mut updates, mut found, mut alerts) = (Vec::new(), Vec::new(), Alerts::default());
        loop {
            let wake = self.step().await;
            tokio::select! {
                biased;
                () = &mut shutdown => return,
                1.. = findings.recv_many(&mut found, QUEUED_FINDINGS) => {}
                _ = inbox.recv_many(&mut updates, 1024) => {}
                () = sleep_until(wake) => {}
            }
            for (watched, update) in updates.drain(..) {
                self.view.apply(watched, update);
            }
            for finding in found.drain(..) {
                match finding {
                    Finding::Evidence(evidence) => {
                        self.view.index.set_evidence(*evidence, &self.settings.api_server_users);
                        self.view.awaits_evidence = false;
                    }
                    Finding::Call(call, may_be_fallback) => {
                        alerts.consider(&self.cluster, &self.view, &call, may_be_fallback).await;
                    }
                    Finding::Loss(loss) => alerts.report_loss(&self.cluster, loss).await,
                }
            }
        }
    }

    /// Does one batch of work, and says when there will be more.
    async fn step(&mut self) -> Instant {
        let now = Instant::now();
        self.follow_lease(now);
        self.queue_changes(now);
        self.health.set_view(self.view.staleness());
        self.cluster.metrics.set_state(self.term.is_some(), !self.health.is_ready());
        let was_stale = self.stale_since.is_some();
        self.stale_since = (!self.view.is_current()).then(|| self.stale_since.unwrap_or(now));

        let Some(term) = &mut self.term else { return now + TICK };
        if let Some(since) = self.stale_since {
            let is_stuck = self.view.failure().is_some() && now > since + PATIENCE;
            if is_stuck && self.view.is_current_on(Watched::POLICIES) {
                term.write_statuses(&self.cluster, &mut self.view).await;
            }
            return now + TICK;
        }
        if was_stale {
            term.hold_statuses(now);
        }
        let due = term.work(&self.cluster, &mut self.view).await;
        due.map_or(now + TICK, |due| due.min(now + TICK))
    }

    fn follow_lease(&mut self, now: Instant) {
        let number = self.cluster.leadership.term();
        if number == self.term.as_ref().map(|term| term.number) {
            return;
        }
        self.cluster.metrics.clear_summary();
        self.term = number.map(|number| Term::new(number, &self.settings, now));
        if let Some(term) = &mut self.term {
            self.view.index.roles().for_each(|role| term.queue_role(role, now));
            self.view.disturbed_reports.extend(self.view.reports.keys().cloned());
        }
    }

    fn queue_changes(&mut self, now: Instant) {
        let mut changes = self.view.index.take_changes(Utc::now());
        let wants_pods = match self.has_started_pods {
            true => !changes.new_holders.is_empty(),
            false => self.view.knows_holders(),
        };
        if wants_pods && self.pod_requests.send(std::mem::take(&mut changes.new_holders)).is_ok() {
            self.has_started_pods = true;
            self.view.pending_pod_requests += 1;
        }
        let disturbed = std::mem::take(&mut self.view.disturbed_reports);
        let edits = std::mem::take(&mut self.view.rbac_edits);
        let Some(term) = &mut self.term else { return };
        term.queue_changes(changes, edits, now);
        disturbed.into_iter().for_each(|report| term.queue_report(report, now));
    }
}
