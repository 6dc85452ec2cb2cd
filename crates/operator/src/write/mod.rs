//! The one writer. It takes requests as data, sends them to the API server, and reports the outcomes.
//!
//! It decides nothing. The few reads that a decision waits for go through it too, so that the main
//! loop never waits for the API server.

pub(crate) mod grants;
pub(crate) mod guards;
pub(crate) mod narrowing;
pub(crate) mod openreports;
pub(crate) mod policies;
pub(crate) mod reports;

use futures::{StreamExt, stream};
use kubelet_access_engine::Guard;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use self::{
    grants::GrantEnd,
    guards::{GuardWrite, StoredGuard},
    narrowing::{
        api::ApiServer,
        edits::{RoleWrite, RoleWritten},
        questions::{Answer, Question},
    },
    openreports::{ShardWrite, StoredShard, StoredShards},
    policies::StatusWrite,
    reports::{ReportWrite, ReportWritten},
};
use crate::{
    client::{
        at_admission::{AtAdmission, check_at_admission},
        cluster::Cluster,
        enforcement::quietly_allows_anyone,
        events::{Alert, Notice},
        failure::Failure,
    },
    openreports::shard::Shard,
    watch::stored::StoredPolicy,
};

/// More than the leader has open for reports, so that guards and alerts never wait behind those.
const MOST_AT_ONCE: usize = 48;

pub(crate) enum Request {
    Report(Box<ReportWrite>),
    /// With the name of the role's report.
    Role(String, Box<RoleWrite>),
    Question(Question),
    PolicyStatus(Box<StatusWrite>),
    ReadGuard(Guard),
    Guard(Box<GuardWrite>),
    ReadOpenReports,
    OpenReport(Box<ShardWrite>),
    EndGrant(Box<GrantEnd>),
    CheckEnforcement,
    CheckAtAdmission,
    /// An Event about the API server itself.
    Fault(Notice),
    Alert(Box<Alert>),
}

pub(crate) enum Outcome {
    Report(Box<ReportWritten>),
    /// With the name of the role's report.
    Role(String, Box<RoleWritten>),
    Answer(Answer),
    PolicyStatus(String, Box<Result<StoredPolicy, Failure>>),
    GuardRead(Guard, Box<Result<StoredGuard, Failure>>),
    GuardWritten(Guard, Box<Result<StoredGuard, Failure>>),
    OpenReportsRead(Box<Result<StoredShards, Failure>>),
    OpenReportWritten(Shard, Box<Result<Option<StoredShard>, Failure>>),
    /// With the name of the grant.
    GrantEnded(String, Result<(), Failure>),
    /// Whether the API server allows anyone `nodes/proxy`.
    Enforcement(Result<bool, Failure>),
    AtAdmission(Result<AtAdmission, Failure>),
}

/// A request or an outcome, and the term as leader that it belongs to.
pub(crate) struct InTerm<T>(pub Option<u64>, pub T);

/// Runs until `requests` is closed and all of them are done.
pub(crate) async fn run(
    cluster: Cluster,
    mut requests: UnboundedReceiver<InTerm<Request>>,
    outcomes: UnboundedSender<InTerm<Outcome>>,
) {
    let carry_out = |InTerm(term, request)| {
        let (cluster, outcomes) = (Cluster { term, ..cluster.clone() }, outcomes.clone());
        async move {
            if let Some(outcome) = request_outcome(&cluster, request).await {
                // The main loop only goes away at shutdown.
                _ = outcomes.send(InTerm(term, outcome));
            }
        }
    };
    stream::poll_fn(|context| requests.poll_recv(context))
        .for_each_concurrent(MOST_AT_ONCE, carry_out)
        .await;
}

async fn request_outcome(cluster: &Cluster, request: Request) -> Option<Outcome> {
    Some(match request {
        Request::Report(write) => Outcome::Report(write.run(cluster).await.into()),
        Request::Role(report, write) => {
            Outcome::Role(report, write.run(&ApiServer(cluster)).await.into())
        }
        Request::Question(question) => Outcome::Answer(question.ask(&ApiServer(cluster)).await),
        Request::PolicyStatus(write) => {
            Outcome::PolicyStatus(write.name.clone(), write.run(cluster).await.into())
        }
        Request::ReadGuard(guard) => {
            Outcome::GuardRead(guard, StoredGuard::read(cluster, guard).await.into())
        }
        Request::Guard(write) => {
            Outcome::GuardWritten(write.guard, write.run(cluster).await.into())
        }
        Request::ReadOpenReports => {
            Outcome::OpenReportsRead(StoredShards::read(cluster).await.into())
        }
        Request::OpenReport(write) => {
            Outcome::OpenReportWritten(write.shard, write.run(cluster).await.into())
        }
        Request::EndGrant(end) => Outcome::GrantEnded(end.name.clone(), end.run(cluster).await),
        Request::CheckEnforcement => {
            Outcome::Enforcement(quietly_allows_anyone(&cluster.client).await)
        }
        Request::CheckAtAdmission => {
            Outcome::AtAdmission(check_at_admission(&cluster.client).await)
        }
        Request::Fault(notice) => {
            if let Err(failure) =
                cluster.announce(&notice, cluster.namespace_reference(), None).await
            {
                tracing::error!("{}", failure.with_cure());
            }
            return None;
        }
        Request::Alert(alert) => {
            let Alert { notice, regarding, role } = *alert;
            if let Err(failure) = cluster.announce_alone(&notice, regarding, role.as_ref()).await {
                tracing::error!("{}", failure.with_cure());
            }
            return None;
        }
    })
}
