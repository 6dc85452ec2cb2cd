//! A cluster of one's own, from `e2e/lab`.

use std::{
    env, fs,
    io::{self, BufRead, BufReader, Write},
    path::PathBuf,
    process::{Child, ChildStdout, Command, Stdio},
    sync::{Mutex, MutexGuard, PoisonError},
};

use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Ran, command, eventually, holder, pod_spec, program, repository, rule, run};

pub struct Cluster {
    lab: Mutex<(Child, BufReader<ChildStdout>)>,
    has_node: bool,
    dir: TempDir,
}

impl Cluster {
    pub fn control_plane() -> Self {
        Self::start(false, |_| {})
    }

    /// A cluster with a kubelet. Without root there is none to be had: that fails in CI, and
    /// elsewhere it is said past the test harness, which would hide it.
    pub fn with_node() -> Option<Self> {
        Self::can_have_a_node().then(|| Self::start(true, |_| {}))
    }

    pub fn can_have_a_node() -> bool {
        let is_root = run(command("id").arg("-u"), "").ok().trim() == "0";
        if !is_root {
            assert!(env::var_os("CI").is_none(), "a real kubelet needs root");
            let test = std::thread::current().name().unwrap_or_default().to_owned();
            _ = writeln!(io::stderr(), "\n*** NOT RUN: {test} needs root for a real kubelet ***");
        }
        is_root
    }

    /// `prepare` may put files in the lab's folder before it starts.
    pub fn start(has_node: bool, prepare: impl FnOnce(&std::path::Path)) -> Self {
        let dir = TempDir::with_prefix("lab-").expect("there is a temporary folder");
        prepare(dir.path());
        let mut lab = command(repository("e2e/lab"));
        lab.arg("serve").arg(dir.path()).args(has_node.then_some("--node"));
        let mut lab = lab.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("lab starts");
        let answers = BufReader::new(lab.stdout.take().expect("it is piped"));
        let cluster = Self { lab: Mutex::new((lab, answers)), has_node, dir };
        cluster.await_answer();
        cluster
    }

    /// Gives the lab one of the orders that its help lists.
    pub fn order(&self, order: &str) {
        writeln!(self.lab().0.stdin.as_mut().expect("it is piped"), "{order}")
            .expect("lab listens");
        self.await_answer();
    }

    fn lab(&self) -> MutexGuard<'_, (Child, BufReader<ChildStdout>)> {
        self.lab.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn await_answer(&self) {
        let mut answer = String::new();
        self.lab().1.read_line(&mut answer).expect("lab answers");
        assert_eq!(answer, "ready\n", "the lab failed");
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        fs::write(self.path(name), content).expect("the folder is ours");
        self.path(name).display().to_string()
    }

    /// A command on the cluster's network, as its admin.
    pub fn command(&self, program: impl Into<PathBuf>) -> Command {
        let mut command = if self.has_node {
            let mut lab = command(repository("e2e/lab"));
            lab.arg("run").arg(self.dir.path()).arg(program.into());
            lab
        } else {
            command(program.into())
        };
        command.env("KUBECONFIG", self.path("admin.conf"));
        for home in ["KUBECACHEDIR", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"] {
            command.env(home, self.path("home"));
        }
        command
    }

    /// `args` are split at white space.
    pub fn kubectl(&self, args: &str) -> Ran {
        self.kubectl_with(args, "")
    }

    pub fn kubectl_with(&self, args: &str, stdin: impl ToString) -> Ran {
        run(self.command("kubectl").args(args.split_whitespace()), &stdin.to_string())
    }

    pub fn helm(&self, args: &str) -> Ran {
        run(self.command("helm").args(args.split_whitespace()), "")
    }

    /// Runs `kubelet-access` with the admin's credentials.
    pub fn cli(&self, args: &str) -> Ran {
        run(self.command(program()).args(args.split_whitespace()), "")
    }

    /// Runs a command line as a user would, in the cluster's folder `work`.
    pub fn shell(&self, line: &str) -> Ran {
        let script = format!("mkdir -p \"$1\"; cd \"$1\"; PATH=$2:$PATH; set -o pipefail; {line}");
        let mut shell = self.command("bash");
        run(
            shell
                .args(["-c", &script, "-"])
                .arg(self.path("work"))
                .arg(program().with_file_name("")),
            "",
        )
    }

    /// Takes YAML, one JSON object, or a JSON array of them.
    #[track_caller]
    pub fn apply(&self, objects: impl ToString) {
        // A server-side apply refuses unknown fields anyway, and kubectl saves fetching the schemas.
        self.kubectl_with(
            "apply --server-side --force-conflicts --validate=false -f -",
            as_list(objects),
        )
        .ok();
    }

    /// As `apply`, for names that YAML does not allow.
    #[track_caller]
    pub fn create(&self, objects: impl ToString) {
        self.kubectl_with("create --validate=false -f -", as_list(objects)).ok();
    }

    #[track_caller]
    pub fn patch(&self, target: &str, patch: Value) {
        let kind = if patch.is_array() { "json" } else { "merge" };
        self.kubectl_with(&format!("patch {target} --type {kind} --patch-file /dev/stdin"), patch)
            .ok();
    }

    /// `null` if there is no such object.
    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        let json = self.kubectl(&format!("get {what} --ignore-not-found -o json")).ok();
        serde_json::from_str(&json).unwrap_or_default()
    }

    #[track_caller]
    pub fn list(&self, what: &str) -> Vec<Value> {
        self.get(what)["items"].as_array().cloned().unwrap_or_default()
    }

    /// The URL of the API server.
    pub fn server(&self) -> String {
        let kubeconfig = Kubeconfig::read_from(self.path("admin.conf")).expect("the lab wrote it");
        kubeconfig.clusters.into_iter().find_map(|it| it.cluster?.server).unwrap_or_default()
    }

    /// The items at a path of the API. Tests ask for these over and over, and kubectl is slow to start.
    #[track_caller]
    fn items_at(&self, path: &str) -> Vec<Value> {
        let mut curl = self.command("curl");
        for (flag, file) in
            [("--cacert", "ca.crt"), ("--cert", "admin.crt"), ("--key", "admin.key")]
        {
            curl.arg(flag).arg(self.path(file));
        }
        // The API server answers 429 while it fills its cache of a new kind.
        curl.args(["-fsS", "--retry", "10", &(self.server() + path)]);
        serde_json::from_value(run(&mut curl, "").json()["items"].take()).unwrap_or_default()
    }

    /// The status of the report on a role, or `null`.
    pub fn report(&self, role: &str) -> Value {
        let mut reports =
            self.items_at("/apis/kubeletaccess.io/v1alpha1/kubeletaccessreports").into_iter();
        reports.find(|it| it["spec"]["role"]["name"] == role).unwrap_or_default()["status"].take()
    }

    #[track_caller]
    pub fn await_verdict(&self, role: &str, verdict: &str) -> Value {
        crate::until(|| self.report(role), |status| status["compliance"] == verdict)
    }

    #[track_caller]
    pub fn await_phase(&self, role: &str, phase: &str) -> Value {
        crate::until(|| self.report(role), |status| status["narrowing"]["phase"] == phase)
    }

    pub fn rules(&self, role: &str) -> Value {
        self.get(&format!("clusterrole {role}"))["rules"].take()
    }

    #[track_caller]
    pub fn await_policies(&self) {
        self.kubectl("wait --for condition=Ready kubeletaccesspolicies --all --timeout 90s").ok();
    }

    /// Adds a role for [`Self::await_a_later_report`], and returns its name.
    #[track_caller]
    pub fn add_witness(&self) -> String {
        let name = format!("witness-{:x}", fastrand::u32(..));
        self.apply(holder(&name, &[rule("nodes/stats", "get")]));
        self.await_verdict(&name, "Compliant");
        name
    }

    /// Gives a witness a pod, a change that waits longer than any other, and waits for its report.
    /// Reports are taken in order, so by then the operator has dealt with every earlier change.
    #[track_caller]
    pub fn await_a_later_report(&self, name: &str) {
        let spec = pod_spec(name, "x");
        self.apply(
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}),
        );
        eventually(|| self.report(name)["subjects"][0]["workloadCount"].take(), 1);
    }

    /// The stored reports come to equal a fresh `scan`.
    #[track_caller]
    pub fn await_agreement_with_scan(&self) {
        let differences = || {
            let scanned = self.cli("scan -o json").json()["items"].as_array().cloned();
            let (scanned, stored) =
                (essence(scanned.unwrap_or_default()), essence(self.list("kar")));
            let only_in = |a: &[Value], b: &[Value]| a.iter().find(|it| !b.contains(it)).cloned();
            (only_in(&scanned, &stored), only_in(&stored, &scanned))
        };
        eventually(differences, (None, None));
    }

    /// The notes of the Events with this reason, oldest first.
    pub fn events(&self, reason: &str) -> Vec<String> {
        let mut events = self.items_at(&format!(
            "/api/v1/namespaces/default/events?fieldSelector=reason%3D{reason}"
        ));
        events.sort_by_key(|event| event["eventTime"].to_string());
        events.iter().filter_map(|event| event["message"].as_str().map(Into::into)).collect()
    }

    /// Waits for an Event with this reason whose note has `part`, and returns the note.
    #[track_caller]
    pub fn await_event(&self, reason: &str, part: &str) -> String {
        let notes = crate::until(|| self.events(reason), |all| all.concat().contains(part));
        notes.into_iter().find(|note| note.contains(part)).unwrap_or_default()
    }

    /// Installs or upgrades the chart. Its pod is left out unless `values` ask for replicas.
    #[track_caller]
    pub fn install(&self, values: &str) {
        let release = "kubelet-access charts/kubelet-access -n kubelet-access --create-namespace";
        self.helm(&format!("upgrade --install {release} --set replicaCount=0 {values}")).ok();
        self.kubectl("wait --for condition=Established -f crds").ok();
    }

    /// Installs or upgrades the Helm release `name`, from a chart that has just these objects.
    pub fn release(&self, name: &str, objects: &Value) -> Ran {
        fs::create_dir_all(self.path("chart/templates")).expect("the folder is ours");
        self.write("chart/Chart.yaml", "{apiVersion: v2, name: agent, version: 1.0.0}");
        let documents = objects.as_array().into_iter().flatten().map(|it| format!("---\n{it:#}\n"));
        self.write("chart/templates/all.yaml", String::from_iter(documents));
        self.helm(&format!("upgrade --install {name} {}", self.path("chart").display()))
    }

    /// What the operator's account has written or tried to, the Lease and mere questions aside, by the audit log.
    pub fn operator_writes(&self) -> Vec<String> {
        let log = fs::read_to_string(self.path("audit.log")).unwrap_or_default();
        (log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()))
            .filter(|it| {
                it["user"]["username"] == "system:serviceaccount:kubelet-access:kubelet-access"
            })
            .filter(|it| it["objectRef"]["resource"] != "leases" && it["verb"] != "get")
            .filter(|it| it["objectRef"]["resource"] != "selfsubjectaccessreviews")
            .map(|it| {
                format!("{} {} {}", it["verb"], it["requestURI"], it["responseStatus"]["code"])
            })
            .collect()
    }

    /// Whether the authorizer lets a user, who is in no group, exec through a kubelet.
    pub fn can_exec(&self, username: &str) -> bool {
        let attributes = json!({"verb": "get", "resource": "nodes", "subresource": "proxy"});
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview",
            "spec": {"user": username, "resourceAttributes": attributes}});
        self.kubectl_with("create -o json -f -", review).json()["status"]["allowed"] == true
    }

    pub fn token(&self, namespace: &str, account: &str) -> String {
        self.kubectl(&format!("create token {account} -n {namespace} --duration 2h"))
            .ok()
            .trim()
            .into()
    }

    /// The path of a kubeconfig with that ServiceAccount's token and namespace.
    pub fn kubeconfig_of(&self, namespace: &str, account: &str) -> String {
        let mut config = self.kubectl("config view -o json").json();
        config["users"][0]["user"] = json!({"token": self.token(namespace, account)});
        config["contexts"][0]["context"]["namespace"] = namespace.into();
        self.write(&format!("{namespace}-{account}.conf"), config.to_string())
    }

    /// For a cluster without a node, which shares the test's network.
    pub async fn client(&self) -> kube::Client {
        let kubeconfig = Kubeconfig::read_from(self.path("admin.conf")).expect("the lab wrote it");
        let config =
            kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
        let mut config = config.expect("it is valid");
        config.proxy_url = None;
        config.try_into().expect("it is valid")
    }

    /// Loads a root file system into the node, with an image configuration such as `Entrypoint`.
    pub fn load_image(&self, name: &str, rootfs: &std::path::Path, config: Value) {
        let mut lab = command(repository("e2e/lab"));
        run(
            lab.arg("image").arg(self.dir.path()).arg(name).arg(rootfs).arg(config.to_string()),
            "",
        )
        .ok();
    }

    /// The HTTP status with which `url` answers a bearer of `token`.
    pub fn status_of(&self, token: &str, method: &str, url: &str, headers: &[&str]) -> u16 {
        let mut curl = self.command("curl");
        curl.args([
            "-s",
            "--http1.1",
            "-m",
            "3",
            "-o",
            "/dev/null",
            "-w",
            "%{http_code}",
            "-X",
            method,
        ]);
        curl.arg("--cacert").arg(self.path("ca.crt")).arg(url);
        curl.args(["-H", &format!("Authorization: Bearer {token}")]);
        curl.args(headers.iter().flat_map(|header| ["-H", header]));
        run(&mut curl, "").stdout.parse().expect("curl prints a status")
    }

    /// The status of a WebSocket handshake for exec in the pod `default/target`: 101 if it works.
    pub fn exec_handshake(&self, token: &str, kubelet: &str) -> u16 {
        let headers = [
            "Connection: Upgrade",
            "Upgrade: websocket",
            "Sec-WebSocket-Version: 13",
            "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==",
            "Sec-WebSocket-Protocol: v4.channel.k8s.io",
        ];
        let url = format!("{kubelet}/exec/default/target/target?command=true&output=1");
        self.status_of(token, "GET", &url, &headers)
    }

    pub fn start_target_pod(&self) {
        self.kubectl("run target --image lab.test/busybox:1").ok();
        self.kubectl("wait pod/target --for condition=Ready --timeout 90s").ok();
    }

    pub fn minor_version(&self) -> u32 {
        let version = self.kubectl("get --raw /version").json();
        version["minor"].as_str().and_then(|minor| minor.parse().ok()).expect("it is a number")
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // `wait` closes the lab's input, which ends it.
        _ = self.lab().0.wait();
    }
}

fn as_list(objects: impl ToString) -> String {
    let text = objects.to_string();
    match serde_json::from_str(&text) {
        Ok(Value::Array(items)) => {
            json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
        }
        _ => text,
    }
}

/// Reports without what depends on when, and by whom, they were made.
pub fn essence(reports: Vec<Value>) -> Vec<Value> {
    let reduce = |mut report: Value| {
        for condition in report["status"]["conditions"].as_array_mut().into_iter().flatten() {
            condition["lastTransitionTime"].take();
        }
        let metadata = &report["metadata"];
        json!([metadata["name"], metadata["labels"], report["spec"], report["status"]])
    };
    reports.into_iter().map(reduce).collect()
}
