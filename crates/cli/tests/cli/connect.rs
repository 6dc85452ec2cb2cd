//! Finding and reading a cluster, against a stand-in for the API server.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// A status line with any further headers, and a body.
type Answer = (&'static str, Value);

/// A cluster that holds `cluster-admin`, bound to one user, and nothing else.
pub(crate) fn small_cluster(path: &str) -> Answer {
    let items = match path.rsplit('/').next().unwrap() {
        "subjectaccessreviews" => return ("201 Created", json!({"status": {"allowed": false}})),
        "clusterroles" => json!([{"metadata": {"name": "cluster-admin"},
            "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]}]),
        "clusterrolebindings" => json!([{"metadata": {"name": "ann"},
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "User", "name": "ann"}]}]),
        _ => json!([]),
    };
    ("200 OK", json!({"metadata": {}, "items": items}))
}

/// A folder with the kubeconfig `config`. Its contexts `test` and `arn:eu/1` lead to `answer`.
pub(crate) fn serve(mut answer: impl FnMut(&str) -> Answer + Send + 'static) -> TempDir {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().flatten().for_each(|it| _ = reply(it, &mut answer)));
    let contexts = ["test", "arn:eu/1"].map(|it| json!({"name": it, "context": {"cluster": "c"}}));
    let config = json!({"current-context": "test", "contexts": contexts,
        "clusters": [{"name": "c", "cluster": {"server": server}}]});
    folder_with(&[("config", &config.to_string()), ("blank", "current-context: ''"), ("bad", "[")])
}

fn reply(mut stream: TcpStream, answer: &mut impl FnMut(&str) -> Answer) -> io::Result<()> {
    let mut reader = BufReader::new(&stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
    reader.read_exact(&mut vec![0; length.unwrap_or(0)])?;
    let (status, body) = answer(head.concat().split([' ', '?']).nth(1).unwrap_or_default());
    write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\n\r\n{body}")
}

pub(crate) fn shell(folder: &TempDir, script: &str) -> Ran {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).current_dir(folder).stdin(Stdio::null()).env_clear();
    shell.env("PATH", std::env::var_os("PATH").unwrap()).env("TERM", "xterm");
    Ran::of(shell.env("KUBECONFIG", "config").env("ka", PROGRAM).output().unwrap())
}

#[test]
fn kubeconfig_may_list_missing_files_but_no_broken_one() {
    let folder = serve(small_cluster);
    for (script, code, message) in [
        ("KUBECONFIG=gone::blank:/dev/null:config:gone $ka scan", 1, ""),
        ("KUBECONFIG=bad:config $ka scan", 2, "failed to parse kubeconfig"),
        ("KUBECONFIG=gone:away $ka scan", 2, "no file in KUBECONFIG exists: gone:away"),
        ("KUBECONFIG=blank $ka scan", 2, "no current context"),
        ("$ka scan --kubeconfig gone", 2, "gone"),
    ] {
        let ran = shell(&folder, script);
        assert_eq!(ran.code, code, "{script}: {ran:?}");
        assert_contains(&ran.stderr, message);
    }
}

#[test]
fn a_bad_proxy_is_named_without_its_password() {
    let folder = serve(small_cluster);
    for proxy in ["ftp://ann:secret@127.0.0.1", "ann:secret word@127.0.0.1"] {
        let script = format!("sed -i s/127.0.0.1/0.0.0.0/ config; HTTP_PROXY='{proxy}' $ka scan");
        let ran = shell(&folder, &script);
        assert_contains(&ran.stderr, "error: no cluster to use: HTTP_PROXY ");
        assert!(ran.code == 2 && !ran.stderr.contains("secret"), "{ran:?}");
    }
}

/// It asks for a pause of a second before it first lists pods.
fn busy_cluster() -> TempDir {
    let mut has_refused = false;
    serve(move |path| match path.ends_with("/pods") && !std::mem::replace(&mut has_refused, true) {
        true => ("429 Too Many Requests\r\nretry-after: 1", json!("later")),
        false => small_cluster(path),
    })
}

#[test]
fn a_busy_server_is_waited_for_in_silence_and_not_for_ever() {
    let start = Instant::now();
    let ran = shell(&busy_cluster(), "$ka scan");
    assert_eq!((ran.code, &*ran.stderr), (1, ""));
    assert!(start.elapsed() >= Duration::from_secs(1));

    let folder = serve(|_| ("429 Too Many Requests\r\nretry-after: 0", json!("too many requests")));
    let ran = shell(&folder, "$ka scan");
    assert_eq!(ran.code, 2);
    assert_contains(&ran.stderr, "too many requests");
}

#[test]
fn a_terminal_is_shown_the_progress_of_a_slow_scan() {
    let folder = busy_cluster();
    let terminal = "script -qec 'stty cols 80 rows 24; $ka scan --context test -o json >out' log";
    let screen = shell(&folder, terminal).stdout;
    assert_contains(&screen, "test: listing pods, 0 so far");
    assert!(screen.ends_with("\x1b[2K"), "the line is not cleared: {screen:?}");
    assert_eq!(shell(&folder, "cat out").json()["kind"], "List");
}

#[test]
fn a_cluster_without_stock_roles_is_not_clean_whatever_a_review_says() {
    let folder = serve(|path| small_cluster(if path.contains("/clusterrole") { "" } else { path }));
    let ran = shell(&folder, "$ka scan");
    assert_eq!(ran.code, 2);
    assert_contains(&ran.stderr, "does not enforce RBAC: it has none of the stock ClusterRoles");
}

#[test]
fn the_operator_takes_the_contexts_namespace_and_escapes_it_in_its_json_log() {
    let script = r#"sed -i 's/"cluster":"c"/&,"namespace":"a\\u202eb"/' config
        timeout 2 $ka run --log-format json --listen 127.0.0.1:0"#;
    let log = shell(&serve(small_cluster), script).stderr;
    assert_contains(&log, r#""namespace":"a\u202eb""#);
}

#[test]
fn a_review_that_fails_is_a_gap() {
    let folder = serve(|path| match path.ends_with("reviews") {
        true => ("500 Internal Server Error", json!("broken")),
        false => small_cluster(path),
    });
    let ran = shell(&folder, "$ka scan");
    assert_eq!(ran.code, 1);
    assert_contains(&ran.stderr, "gap: cannot check that RBAC is enforced");
}
