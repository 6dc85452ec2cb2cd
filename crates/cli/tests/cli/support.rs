use std::{
    env, fs,
    io::Write,
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{Command, Output, Stdio},
    sync::LazyLock,
};

use tempfile::TempDir;

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_kubelet-access");
/// A known agent whose image is all that shows what it needs.
pub(crate) const AGENT: &str = include_str!("agent.yaml");
/// A rendered chart whose agent has its configuration with it, and its role through an aggregate.
pub(crate) const CHART: &str = include_str!("chart.yaml");
pub(crate) const VELERO: &str = "\
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: velero}
roleRef: {kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, namespace: velero, name: velero-server}]
";

/// `AGENT`, with its role and all else under another name.
pub(crate) fn agent_named(name: &str) -> String {
    AGENT.replace("name: agent", &format!("name: {}", serde_json::json!(name)))
}

pub(crate) fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

/// A real Git repository that tracks all these files, also those that it ignores.
pub(crate) fn repository_with(files: &[(&str, &str)]) -> TempDir {
    let folder = folder_with(files);
    tool(&folder, "git init --quiet");
    tool(&folder, "git add --force .");
    folder
}

/// Runs a line as a user would, with this program and the tools in `PATH`.
pub(crate) fn shell(folder: impl AsRef<Path>, line: &str) -> Ran {
    let path = format!("{}:{}", Path::new(PROGRAM).parent().unwrap().display(), *TOOLS);
    let mut command = Command::new("sh");
    command.args(["-c", line]).env("PATH", path).env("KUBECONFIG", "no-such-kubeconfig");
    Ran::of(command.current_dir(folder).output().unwrap())
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs in the repository's root, with no cluster to be found.
pub(crate) fn run(args: &str, stdin: impl AsRef<[u8]>) -> Ran {
    run_in(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."), args, stdin)
}

pub(crate) fn run_in(folder: impl AsRef<Path>, args: &str, stdin: impl AsRef<[u8]>) -> Ran {
    run_with_path(&env::var("PATH").unwrap(), folder, args, stdin)
}

/// A `PATH` with helm and kubectl in it.
pub(crate) static TOOLS: LazyLock<String> = LazyLock::new(|| {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../e2e/tools");
    let output = Command::new(script).arg("--tests").stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "this test needs helm and kubectl, and e2e/tools got none");
    format!("{}:{}", String::from_utf8(output.stdout).unwrap().trim(), env::var("PATH").unwrap())
});

pub(crate) fn run_with_tools(folder: impl AsRef<Path>, args: &str) -> Ran {
    run_with_path(&TOOLS, folder, args, "")
}

/// What helm or kubectl prints.
pub(crate) fn tool(folder: impl AsRef<Path>, line: &str) -> String {
    let mut command = Command::new("env");
    command.args(line.split_whitespace()).env("PATH", &*TOOLS).current_dir(&folder);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub(crate) fn run_with_path(
    path: &str,
    folder: impl AsRef<Path>,
    args: &str,
    stdin: impl AsRef<[u8]>,
) -> Ran {
    let mut child = Command::new(PROGRAM)
        .env("PATH", path)
        .args(args.split_whitespace())
        .current_dir(&folder)
        .env("KUBECONFIG", "no-such-kubeconfig")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    _ = child.stdin.take().unwrap().write_all(stdin.as_ref());
    Ran::of(child.wait_with_output().unwrap())
}

/// A ClusterRole with `get` on some resources.
pub(crate) fn role(name: &str, resources: &str) -> String {
    format!(
        "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {{name: {name}}}\n\
         rules:\n- apiGroups: ['']\n  resources: [{resources}]\n  verbs: [get]\n"
    )
}

/// A binding of a role to the ServiceAccount of its name in the namespace `obs`.
pub(crate) fn binding(name: &str) -> String {
    format!(
        "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRoleBinding\nmetadata: {{name: {name}}}\n\
         roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {name}}}\n\
         subjects: [{{kind: ServiceAccount, namespace: obs, name: {name}}}]\n"
    )
}

pub(crate) fn granted(name: &str, resources: &str) -> String {
    role(name, resources) + &binding(name)
}

/// An account in `obs` and its Deployment, which mounts the ConfigMap of their name.
pub(crate) fn running(name: &str, image: &str, mount: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {name}, namespace: obs}}}}\n---\n\
         apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}, namespace: obs}}\nspec:\n  template:\n    spec:\n      \
         serviceAccountName: {name}\n      volumes: [{{name: config, configMap: {{name: {name}}}}}]\n      \
         containers: [{{name: main, image: '{image}', volumeMounts: [{{name: config, mountPath: {mount}}}]}}]\n"
    )
}

pub(crate) fn config_map(name: &str, key: &str, text: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, namespace: obs}}\ndata:\n  {key}: |\n{}",
        indented(text, 4)
    )
}

/// An account with a Prometheus that has this configuration.
pub(crate) fn prometheus(name: &str, config: &str) -> String {
    running(name, "prom/prometheus:v3.5.0", "/etc/prometheus")
        + &config_map(name, "prometheus.yml", config)
}

/// A job that scrapes a path of each kubelet directly.
pub(crate) fn dialling(path: &str) -> String {
    format!(
        "scrape_configs:\n- job_name: nodes # all of them\n  scheme: https\n  kubernetes_sd_configs: [{{role: node}}]\n  \
         bearer_token_file: /var/run/secrets/kubernetes.io/serviceaccount/token\n  tls_config:\n    insecure_skip_verify: true\n  \
         relabel_configs:\n  - action: labelmap\n    regex: __meta_kubernetes_node_label_(.+)\n  metrics_path: {path}\n"
    )
}

/// The same job for cAdvisor, through the API server.
pub(crate) fn detouring() -> String {
    dialling("").replace(
        "  metrics_path: \n",
        "  - target_label: __address__\n    replacement: kubernetes.default.svc:443\n  \
         - source_labels: [__meta_kubernetes_node_name]\n    target_label: __metrics_path__\n    \
         replacement: /api/v1/nodes/${1}/proxy/metrics/cadvisor\n",
    )
}

pub(crate) fn read(folder: impl AsRef<Path>, name: &str) -> String {
    fs::read_to_string(folder.as_ref().join(name)).unwrap()
}

pub(crate) fn indented(text: &str, spaces: usize) -> String {
    text.lines().map(|line| format!("{:spaces$}{line}\n", "")).collect()
}

impl Ran {
    pub(crate) fn of(Output { status, stdout, stderr }: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap();
        Self { code, stdout: text(stdout), stderr: text(stderr) }
    }

    /// "CONTEXT: ROLE by HOLDER" for each violator in what `-o json` printed.
    pub(crate) fn violations(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for report in self.json()["items"].as_array().unwrap() {
            let text = |value: &serde_json::Value, end| {
                value.as_str().map(|it| format!("{it}{end}")).unwrap_or_default()
            };
            let context =
                text(&report["metadata"]["annotations"]["kubeletaccess.io/context"], ": ");
            let role = text(&report["spec"]["role"]["name"], " by ");
            let holders = report["status"]["subjects"].as_array().into_iter().flatten();
            for it in holders.filter(|it| it["compliance"] == "Violation") {
                lines.push(format!(
                    "{context}{role}{}{}",
                    text(&it["namespace"], "/"),
                    text(&it["name"], "")
                ));
            }
        }
        lines.sort();
        lines
    }

    pub(crate) fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

#[track_caller]
pub(crate) fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}
