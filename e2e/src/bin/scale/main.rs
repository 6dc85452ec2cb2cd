//! Measures the operator on a large cluster: `scale PROGRAM DIVISOR`. See docs/performance.md.

mod gauges;
mod objects;

use std::{
    env, fs,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use kube::Client;
use kubelet_access_e2e::*;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use crate::{gauges::*, objects::*};

/// For each percentile.
const CHANGES: usize = 300;

struct Bench {
    cluster: Cluster,
    client: Client,
    program: String,
    roles: usize,
    /// The roles with kubelet access, each of which has one.
    holders: usize,
    pods: usize,
}

fn main() {
    let [program, divisor] =
        [1, 2].map(|index| env::args().nth(index).expect("usage: scale PROGRAM DIVISOR"));
    let roles = 10_000 / divisor.parse::<usize>().expect("DIVISOR is a number");
    let (holders, pods) = (roles / 10, roles * 5);
    let cluster = quiet_cluster();
    let runtime = Builder::new_current_thread().enable_all().build().expect("it starts");
    let bench = Bench {
        client: runtime.block_on(cluster.client()),
        cluster,
        program,
        roles,
        holders,
        pods,
    };
    println!(
        "{roles} ClusterRoles ({holders} with kubelet access), {} bindings, {pods} pods",
        2 * roles
    );
    runtime.block_on(async {
        let operator = bench.starts().await;
        bench.single_changes(&operator, "timed").await;
        bench.burst(&operator).await;
        bench.relist(&operator);
        operator.stop();
    });
    bench.with_every_feature(&runtime);
    let Bench { cluster, program, .. } = bench;
    drop(cluster);
    runtime.block_on(with_teams(&program, roles / 5));
}

fn quiet_cluster() -> Cluster {
    let cluster = Cluster::start(false, |dir| {
        // The other controllers would spend both cores on pods that can never run.
        let flags = "--controllers=serviceaccount,clusterrole-aggregation\n";
        fs::write(dir.join("manager-flags"), flags).expect("it is ours");
    });
    cluster.install("");
    cluster
}

/// Also returns how long it took to evaluate everything.
fn start_operator<'a>(cluster: &'a Cluster, program: &str, args: &str) -> (Operator<'a>, Duration) {
    let kubeconfig = cluster.kubeconfig_of("kubelet-access", "kubelet-access");
    let start = Instant::now();
    let operator = cluster.spawn_operator_with(cluster.command(program), &kubeconfig, args);
    operator.await_evaluation();
    (operator, start.elapsed())
}

/// A cluster in which every team can become every holder.
async fn with_teams(program: &str, teams: usize) {
    let cluster = quiet_cluster();
    let client = cluster.client().await;
    let namespaces = (0..teams).map(|index| format!("ns{index}")).chain(["ci".into()]);
    create_all(&client, namespaces.map(|name| namespace(&name))).await;
    create_all(&client, shapes::shared_ci(teams).into_iter()).await;
    let (operator, time) = start_operator(&cluster, program, "");
    let reachers = cluster.report("r0")["reachedByCount"].take();
    println!("{teams} teams that share a namespace, and {reachers} who can reach each holder:");
    println!("a first start: {time:.1?}, with {:.1?} of CPU time", cpu(&operator));
    println!("peak memory: {}", peak_memory(&operator));
}

impl Bench {
    fn start_operator(&self, args: &str) -> (Operator<'_>, Duration) {
        start_operator(&self.cluster, &self.program, args)
    }

    async fn starts(&self) -> Operator<'_> {
        let &Self { ref cluster, ref client, roles, holders, pods, .. } = self;
        load_rbac(client, roles).await;
        // A tenth of the pods belong to one holder, and each other holder has one.
        let held = (0..pods / 10 + holders).map(|number| {
            let index = number.saturating_sub(pods / 10);
            pod(number, &format!("holder-{index}"), index)
        });
        create_all(client, held).await;
        self.start_operator("").0.stop();
        let (operator, _) = self.start_operator("");
        println!("peak memory with only the holders' pods: {}", peak_memory(&operator));
        operator.stop();

        let others = (pods / 10 + holders..pods).map(|number| pod(number, "plain", number));
        create_all(client, others).await;
        cluster.kubectl("delete --raw /apis/kubeletaccess.io/v1alpha1/kubeletaccessreports").ok();
        download(client).await;
        let (operator, first) = self.start_operator("");
        let spent = cpu(&operator);
        operator.stop();
        let (bare, writes) = (download(client).await, cluster.operator_writes().len());
        let (operator, restart) = self.start_operator("");
        println!("start to fully evaluated: {restart:.1?}, a bare download: {bare:.1?}");
        println!(
            "a first start, until every report and Event is written too: {first:.1?}, {spent:.1?} of CPU time"
        );
        pause(10);
        let idle = cluster.operator_writes().len() - writes;
        println!("writes after a restart and 10 idle seconds: {idle}");
        println!("peak memory with all pods: {}", peak_memory(&operator));
        operator
    }

    /// Gives the next role a new holder in place of its last.
    fn rebinding(&self, change: usize, round: &str) -> (Value, String) {
        let name = format!("role-{}", 1 + change % (self.holders - 1));
        (binding(&name, &name, &[user(&format!("{round}-{change}"))]), name)
    }

    async fn single_changes(&self, operator: &Operator<'_>, round: &str) {
        let probe = |change: usize| (config_map(round, "n", &change.to_string()), round.into());
        create_all(&self.client, [probe(0).0].into_iter()).await;
        let bare = round_trips(&self.client, &probe(0).0, (1..=CHANGES).map(probe)).await;
        let report =
            json!({"apiVersion": "kubeletaccess.io/v1alpha1", "kind": "KubeletAccessReport"});
        let before = cpu(operator);
        let changes = (0..CHANGES).map(|change| self.rebinding(change, round));
        let time = round_trips(&self.client, &report, changes).await;
        println!("change to report, p99: {time:.1?}, a bare write to watch: {bare:.1?}");
        pause(3);
        let spent = (cpu(operator) - before) / CHANGES as u32;
        println!("operator's CPU time for one change: {spent:.2?}");
    }

    async fn burst(&self, operator: &Operator<'_>) {
        let (Self { cluster, client, .. }, changes) = (self, self.roles / 2);
        let spread = (0..changes).map(|change| self.rebinding(change, "burst").0);
        let outcome = aftermath(cluster, operator, merge_all(client, spread)).await;
        println!("a burst of {changes} changes to every role: {outcome}");
    }

    fn relist(&self, operator: &Operator<'_>) {
        self.cluster.order("stop-apiserver");
        self.cluster.order("start-apiserver");
        operator.await_ready();
        println!("peak memory after all that and a relist: {}", peak_memory(operator));
    }

    /// Gives one role as many subjects as there are roles, two to a binding.
    async fn crowd(&self, operator: &Operator<'_>) {
        let (Self { cluster, client, .. }, changes) = (self, self.roles / 2);
        let pair = |change| ["a", "b"].map(|side| user(&format!("crowd-{change}{side}")));
        let crowd = (0..changes).map(|it| binding(&format!("crowd-{it}"), "role-0", &pair(it)));
        let crowd = crowd.map(|binding| labelled(binding, "burst", "crowd"));
        let outcome = aftermath(cluster, operator, create_all(client, crowd)).await;
        println!("a burst of {changes} new bindings to one role: {outcome}");
        let report = cluster.get("kar role-0");
        let status = &report["status"];
        println!(
            "its report: {} bytes, for {} subjects, one of which has {} pods",
            report.to_string().len(),
            status["subjectCount"],
            self.pods / 10 + 1
        );
    }

    fn with_every_feature(&self, runtime: &Runtime) {
        let Self { cluster, client, .. } = self;
        println!("with the guard, a dry run of narrowing, and the audit feed of 5,000 nodes:");
        let restored = (0..self.holders).map(|index| holding(index, &format!("holder-{index}")));
        runtime.block_on(merge_all(client, restored));
        cluster.install("--set narrowing.enabled=true,admission.enabled=true,audit.enabled=true");
        cluster.apply(policy("all", json!({"admission": "Warn", "narrowing": {"mode": "DryRun"}})));
        let address = free_address();
        let (operator, _) = self.start_operator(&cluster.receiver_flags(&address));
        thread::scope(|scope| {
            // The feed ends when this is dropped.
            let (_feeding, stop) = mpsc::channel::<()>();
            scope.spawn(move || {
                let start = Instant::now();
                for second in 0.. {
                    cluster.send_audit_events(&address, &audit_events(second, self.holders));
                    let wait =
                        Duration::from_secs(second as u64 + 1).saturating_sub(start.elapsed());
                    if stop.recv_timeout(wait) != Err(RecvTimeoutError::Timeout) {
                        break;
                    }
                }
            });
            runtime.block_on(self.amid_the_feed(&operator));
        });
    }

    async fn amid_the_feed(&self, operator: &Operator<'_>) {
        let Self { cluster, client, .. } = self;
        // The first evidence changes every report.
        aftermath(cluster, operator, async {}).await;
        let (before, writes) = (cpu(operator), cluster.operator_writes().len());
        pause(30);
        println!(
            "30 seconds without a change to RBAC: {:.1?} of CPU time, {} writes",
            cpu(operator) - before,
            cluster.operator_writes().len() - writes
        );
        let guard = cluster.get("validatingadmissionpolicy kubelet-access-warn");
        let admission = condition(&cluster.get("kap all")["status"], "Admission");
        let (size, start) = (guard["spec"].to_string().len(), Instant::now());
        let copy = with(guard, "metadata", json!({"name": "copy"}));
        cluster.kubectl_with("create --dry-run=server --validate=false -f -", copy).ok();
        let time = start.elapsed();
        println!("the guard: {size} bytes, {}, {time:.1?} to write", admission["reason"]);
        self.single_changes(operator, "guarded").await;
        self.crowd(operator).await;
        self.relist(operator);
        let swapped = (0..self.holders).map(|index| {
            let resource = ["nodes/metrics", "nodes/proxy"][index % 2];
            role(&format!("role-{index}"), &[rule(resource, "get")])
        });
        let outcome = aftermath(cluster, operator, merge_all(client, swapped)).await;
        println!("a burst of new rules for {} roles: {outcome}", self.holders);
        println!("peak memory at the end: {}", peak_memory(operator));
    }
}
