use serde_json::json;

use crate::support::*;

pub(crate) const LOG: &str = include_str!("audit.jsonl");

#[test]
fn the_table_gives_a_reason_wherever_proxy_cannot_go() {
    let ran = run("usage crates/cli/tests/cli/audit.jsonl", "");
    let expected = "\
SUBJECT                      NEEDS   NEEDS PROXY   LAST SEEN
User dana                    -       yes           2027-03-01T00:03:00Z
ServiceAccount apps/lister   pods    unknown       2027-03-01T00:01:00Z
ServiceAccount apps/narrow   pods    no            2027-03-01T00:02:00Z

User dana
  needs proxy: it goes through the API server for exec

ServiceAccount apps/lister
  may need proxy: it falls back to proxy for pods, which hides any other use of it

ServiceAccount apps/narrow
  was denied nodes/stats, last at 2027-03-01T00:02:00Z

3 callers in 6 events, 2027-03-01T00:00:00Z to 2027-03-01T00:04:00Z.
";
    assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (0, expected, ""));
}

#[test]
fn json_has_null_where_the_log_cannot_tell() {
    let ran = run("usage -o json -", LOG);
    let subjects = ran.json()["subjects"].as_array().unwrap().clone();
    let answers: Vec<_> =
        subjects.iter().map(|it| json!([it["needs"], it.get("needsProxy").unwrap()])).collect();
    assert_eq!(json!(answers), json!([[[], true], [["pods"], null], [["pods"], false]]));
    let lister = json!({"kind": "ServiceAccount", "namespace": "apps", "name": "lister"});
    assert_eq!(subjects[1]["subject"], lister);
    assert!(!ran.stdout.contains("hunter2"));
}

#[test]
fn callers_can_be_left_out_by_time_or_as_the_api_server() {
    let count = |args| {
        run(&format!("usage -o json - {args}"), LOG).json()["subjects"].as_array().unwrap().len()
    };
    assert_eq!(count("--since 2027-03-01T00:03:00Z"), 1);
    assert_eq!(count("--api-server-user system:serviceaccount:apps:lister"), 2);
}

#[test]
fn torn_lines_and_a_coarse_policy_are_named() {
    let ran = run("usage -", format!("{}{{\"kind\":", LOG.replace("responseObject", "x")));
    assert_eq!(ran.code, 2);
    assert_contains(&ran.stderr, "<stdin>: skipped 1 torn or foreign record, starting at line 7");
    assert_contains(&ran.stderr, "the audit policy is too coarse");
}

#[test]
fn nobody_is_cleared_for_the_time_up_to_a_torn_record() {
    let needs_proxy = |ran: &Ran| ran.json()["subjects"][2]["needsProxy"].clone();
    assert_eq!(needs_proxy(&run("usage - -o json", LOG)), false);
    let (first, rest) = LOG.split_once('\n').unwrap();
    let torn = format!("{{\"kind\":\n{first}\n{rest}");
    let ran = run("usage - -o json", &torn);
    assert_eq!((ran.code, needs_proxy(&ran)), (2, json!(null)));
    assert_eq!(ran.json()["gaps"][0]["kind"], "Unreadable");
    let advice = ran.stderr.trim_end().rsplit_once("add ").unwrap().1;
    let later = run(&format!("usage - -o json {advice}"), &torn);
    assert_eq!((later.code, &later.json()["coverage"]["complete"]), (0, &json!(true)), "{later:?}");
}

#[test]
fn after_a_file_that_cannot_be_read_nobody_is_cleared() {
    for file in ["no-such-file", "crates", "LICENSE"] {
        let ran = run(&format!("usage -o json - {file}"), LOG);
        assert_eq!((ran.code, &ran.json()["subjects"][2]["needsProxy"]), (2, &json!(null)));
        assert_contains(&ran.stderr, &format!("error: {file}: "));
    }
    let empty = run("usage -", "");
    assert_eq!((empty.code, &*empty.stdout), (2, ""));
}

#[test]
fn names_cannot_steer_the_terminal() {
    let ran = run("usage -", LOG.replace("dana", r"\u001b[2J\n\u202e"));
    assert_contains(&ran.stdout, r"User \u{1b}[2J\n\u{202e}");
    assert!(!ran.stdout.contains(['\x1b', '\u{202e}']));
}

/// [`LOG`] as the results of a Logs Insights query.
pub(crate) fn query_results(status: &str) -> String {
    let rows: Vec<_> =
        LOG.lines().map(|line| json!([{"field": "@message", "value": line}])).collect();
    json!({"results": rows, "status": status}).to_string()
}

#[test]
fn a_query_that_has_not_finished_clears_nobody() {
    let whole = run("usage -o json -", query_results("Complete"));
    assert_eq!((whole.code, whole.json()), (0, run("usage -o json -", LOG).json()));
    let partial = run("usage -o json -", query_results("Running"));
    assert_eq!((partial.code, &partial.json()["subjects"][2]["needsProxy"]), (2, &json!(null)));
    assert_contains(&partial.stderr, "the Logs Insights query had not finished");
}

#[test]
fn the_api_server_of_talos_is_no_caller() {
    let log = LOG.replace("system:serviceaccount:apps:lister", "apiserver-kubelet-client");
    let ran = run("usage -", log);
    assert_contains(&ran.stdout, "2 callers in 6 events");
    assert!(!ran.stdout.contains("apiserver-kubelet-client"));
}
