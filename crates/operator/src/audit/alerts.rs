//! One log line for every exec through the kubelet, and an Event for as many as are bearable.

use std::{collections::VecDeque, time::Duration};

use chrono::Utc;
use kubelet_access_api::Subject;
use kubelet_access_audit::{Call, Route, Target};
use kubelet_access_engine::{Alarm, text::mention};
use tokio::time::Instant;

use crate::{
    client::{
        cluster::Cluster,
        events::{Alert, Notice, core_reference},
    },
    telemetry::labels::{Loss, Reason},
    watch::{stored::report_reference, view::View},
};

/// In this time each caller gets one Event of a kind, and all together [`MOST_EVENTS`].
const WINDOW: Duration = Duration::from_secs(60);
const MOST_EVENTS: usize = 30;

/// Every replica raises its own, since each call reaches only one.
#[derive(Default)]
pub(crate) struct Alerts {
    recent: VecDeque<(Subject, Alarm, Instant)>,
    last_loss: Option<Instant>,
}

impl Alerts {
    /// Logs and counts the call if it is alarming, and returns the Event to raise for it.
    pub(crate) fn consider(
        &mut self,
        cluster: &Cluster,
        view: &View,
        call: &Call,
        may_be_fallback: bool,
    ) -> Option<Alert> {
        let (alarm, role) = view.index.alarm(call, may_be_fallback, Utc::now())?;
        cluster.metrics.count_exec(alarm, role.as_ref());
        let target = call.target.as_ref();
        tracing::warn!(
            %alarm,
            caller = mention(&call.subject),
            impersonator = call.impersonator.as_ref().map(mention),
            caller_pod = call.pod.as_ref().map(mention),
            node = mention(&call.node),
            route = if call.route == Route::Direct { "direct" } else { "apiServer" },
            endpoint = call.endpoint.map(|endpoint| endpoint.to_string()),
            target_namespace = target.map(|it| mention(&it.namespace)),
            target_pod = target.map(|it| mention(&it.pod)),
            target_container = target.and_then(|it| it.container.as_ref()).map(mention),
            audit_id = mention(&call.audit_id),
            called_at = %call.time,
            "a call through nodes/proxy",
        );
        let (reason, note) = describe(alarm, call).filter(|_| self.admits(&call.subject, alarm))?;
        let report = role.as_ref().map(|role| report_reference(&view.reports, role));
        let regarding = (report.filter(|report| report.uid.is_some()))
            .unwrap_or_else(|| core_reference("Node", mention(&call.node)));
        let notice = Notice::new(reason, note, format!("{} {}", call.audit_id, call.time));
        Some(Alert { notice, regarding, role })
    }

    pub(crate) fn on_loss(&mut self, cluster: &Cluster, loss: Loss) -> Option<Alert> {
        if self.last_loss.is_some_and(|at| at.elapsed() < WINDOW) {
            return None;
        }
        self.last_loss = Some(Instant::now());
        let note = format!(
            "Audit events were lost: {}. An exec may have gone unseen, and no time before now counts \
             toward observeFor.",
            loss.in_words()
        );
        let notice = Notice::new(Reason::AuditEventsLost, note, Utc::now().to_rfc3339());
        Some(Alert { notice, regarding: cluster.namespace_reference(), role: None })
    }

    fn admits(&mut self, subject: &Subject, alarm: Alarm) -> bool {
        self.recent.retain(|(.., at)| at.elapsed() < WINDOW);
        // Anyone can be denied, and must not crowd out the alarms that matter more.
        let limit = if alarm == Alarm::Denied { MOST_EVENTS / 3 } else { MOST_EVENTS };
        let is_new = !self.recent.iter().any(|(who, what, _)| (who, *what) == (subject, alarm));
        let is_admitted = is_new && self.recent.len() < limit;
        self.recent.extend(is_admitted.then(|| (subject.clone(), alarm, Instant::now())));
        is_admitted
    }
}

fn describe(alarm: Alarm, call: &Call) -> Option<(Reason, String)> {
    let mut who = mention(&call.subject);
    if let Some(impersonator) = &call.impersonator {
        who += &format!(", impersonated by {},", mention(impersonator));
    }
    if let Some(pod) = &call.pod {
        who += &format!(" in pod {}", mention(pod));
    }
    let node = mention(&call.node);
    let what = match (call.endpoint, &call.target) {
        (Some(endpoint), Some(Target { namespace, pod, container, .. })) => {
            let container = container
                .as_ref()
                .map(|it| format!(", container {}", mention(it)))
                .unwrap_or_default();
            format!(
                "{endpoint} in pod {}/{}{container}, on node {node}",
                mention(namespace),
                mention(pod)
            )
        }
        (Some(endpoint), None) => format!("{endpoint} on node {node}, through the API server"),
        (None, _) => format!(
            "a direct call to node {node} that only nodes/proxy opens: exec, or container logs"
        ),
    };
    Some(match alarm {
        Alarm::Exec => (Reason::ExecSeen, format!("{who} used nodes/proxy for {what}.")),
        Alarm::PossibleExec => (Reason::PossibleExec, format!("Possible exec: {who} made {what}.")),
        Alarm::Denied => (Reason::ExecDenied, format!("{who} was denied {what}.")),
        Alarm::BeyondException => {
            (Reason::ExceptionExceeded, format!("{who} went beyond its exception, with {what}."))
        }
        _ => return None,
    })
}
