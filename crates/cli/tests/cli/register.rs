//! `register`, on files.

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use crate::support::*;

/// A role with exec, and one binding of its name to these users.
pub(crate) fn users(name: &str, users: impl IntoIterator<Item = impl ToString>) -> String {
    let subjects = users.into_iter().map(|it| json!({"kind": "User", "name": it.to_string()}));
    let binding = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding",
        "metadata": {"name": name}, "roleRef": {"kind": "ClusterRole", "name": name},
        "subjects": Vec::from_iter(subjects)});
    format!("{}---\n{binding}\n", role(name, "nodes/proxy"))
}

fn policy(name: &str, spec: Value) -> String {
    let policy = json!({"apiVersion": "kubeletaccess.io/v1alpha1", "kind": "KubeletAccessPolicy",
        "metadata": {"name": name}, "spec": spec});
    format!("---\n{policy}\n")
}

/// A policy with the one exception `e`, which has these further `fields`.
pub(crate) fn excusing(name: &str, role: &str, user: &str, fields: Value) -> String {
    let mut exception = json!({"name": "e", "roles": [role], "subresources": ["proxy"],
        "subjects": [{"kind": "User", "name": user}], "justification": "Needed"});
    exception.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    policy(name, json!({"exceptions": [exception]}))
}

/// One line for each item, with the values at these JSON pointers.
pub(crate) fn lines(items: &Value, pointers: &str) -> Vec<String> {
    let line = |item: &Value| {
        let values = pointers.split(' ').map(|it| item.pointer(it).unwrap_or(&Value::Null));
        Vec::from_iter(values.map(|it| it.as_str().map_or(it.to_string(), Into::into))).join(" ")
    };
    items.as_array().unwrap().iter().map(line).collect()
}

fn governed() -> String {
    let fields = json!({"justification": "Streams\n  builds", "owner": "team-ci", "ticket": "OPS-142",
        "expires": "2999-03-01T00:00:00Z"});
    users("shell", ["ann", "bob"]) + &excusing("ci", "shell", "ann", fields)
}

#[test]
fn each_holder_has_a_row_and_each_subject_counts_once_by_its_worst() {
    let masters = VELERO.replace(
        "ServiceAccount, namespace: velero, name: velero-server",
        "Group, name: 'system:masters'",
    );
    let input = [
        governed(),
        users("other", ["ann"]),
        granted("meter", "nodes/metrics"),
        "---\n".into(),
        masters,
    ]
    .concat();
    let ran = run("register - -o json", input);
    let register = ran.json();
    assert_eq!(
        lines(
            &register["holders"],
            "/subject/name /role /bindings/0/name /standing /reason /owner /ticket /expires"
        ),
        [
            "ann other other violation null null null null",
            "bob shell shell violation null null null null",
            "ann shell shell excepted Streams\n  builds team-ci OPS-142 2999-03-01T00:00:00Z",
            "system:masters cluster-admin velero stock Installed by the platform (kubernetes) null null null",
        ]
    );
    assert_eq!(
        register["totals"],
        json!({"holders": 3, "violations": 2, "excepted": 0, "stock": 1})
    );
    assert_eq!((ran.code, &register["madeFrom"]), (1, &json!(["standard input"])));
}

#[test]
fn every_format_and_explain_give_the_reason() {
    let commands = ["text", "csv", "markdown", "html"].map(|it| format!("register - -o {it}"));
    for command in commands.iter().map(|it| &**it).chain(["explain shell -", "scan - -o html"]) {
        let text = run(command, governed()).stdout.replace('\\', "");
        for part in ["Streams builds", "team-ci", "OPS-142", "2999-03-01"] {
            assert!(text.contains(part), "{command} lacks {part}:\n{text}");
        }
    }
    let report = run("scan - -o json", governed()).json();
    assert_eq!(report["items"][0]["status"]["subjects"][1]["reasons"][0]["owner"], "team-ci");
}

#[test]
fn each_exception_has_the_first_state_that_applies() {
    let mut input = users("shell", ["lapsed", "void", "expiring", "live"]);
    input += &policy("rules", json!({"exceptionRules": {"need": ["owner"]}}));
    for (name, days) in [("lapsed", -1), ("void", 9), ("unused", 9), ("expiring", 29), ("live", 31)]
    {
        let owner = (name != "void").then_some("me");
        let fields = json!({"owner": owner, "expires": Utc::now() + TimeDelta::days(days)});
        input += &excusing(name, "shell", name, fields);
    }
    let states = lines(&run("register - -o json", &input).json()["exceptions"], "/name /state");
    assert_eq!(
        states,
        ["lapsed", "void", "unused", "expiring", "live"].map(|it| format!("{it}/e {it}"))
    );
    let text = run("register -", &input).stdout;
    let review = text.split_once("Exceptions to review").unwrap().1;
    assert!(review.contains("expiring/e") && !review.contains("live/e"), "{text}");
}

#[test]
fn no_cell_is_a_formula_and_no_text_breaks_out_of_its_place() {
    let name = "=cmd|' /C calc'!A0";
    let fields =
        json!({"justification": " +1\r\n\"a\",|<b>\u{1b}[2J", "owner": "@é", "ticket": "-2"});
    let input = users("shell", [name]) + &excusing("p", "shell", name, fields);
    let csv = run("register - -o csv", &input).stdout;
    assert!(csv.starts_with("\u{feff}\"cluster\",\"subject\","), "{csv}");
    assert_eq!((csv.lines().count(), csv.matches("\r\n").count()), (2, 2));
    assert_contains(&csv, r#""excepted","'+1 ""a"",|<b>\u{1b}[2J","p/e","'@é","'-2","#);
    assert!(run("register - -o csv", governed()).stdout.is_ascii());

    for format in ["text", "json", "markdown", "html"] {
        let text = run(&format!("register - -o {format}"), &input).stdout;
        assert!(!text.contains(['\u{1b}', '\r']), "{text}");
    }
    let markdown = run("register - -o markdown", &input).stdout;
    let widths = markdown.lines().filter(|it| it.starts_with('|'));
    let widths = Vec::from_iter(widths.map(|it| it.replace("\\|", "").matches('|').count()));
    assert!(widths.len() == 3 && widths.iter().all(|it| *it == widths[0]), "{markdown}");
    assert!(!markdown.contains("<b>"), "{markdown}");
}

#[test]
fn what_could_not_be_read_is_in_every_format() {
    let folder =
        folder_with(&[("a.yaml", &governed()), ("broken.yaml", "kind: ClusterRole\nrules: [")]);
    for format in ["text", "json", "csv", "markdown", "html"] {
        let ran = run_in(&folder, &format!("register . -o {format}"), "");
        assert!(ran.code == 2 && ran.stdout.contains("broken"), "{format}: {ran:?}");
        assert_contains(&ran.stdout, "the folder ");
    }
    assert_contains(
        &run_in(&folder, "register .", "").stdout,
        "Incomplete: in what could be read, 2 subjects",
    );
}

#[test]
fn it_shows_what_changed_and_takes_nothing_unread_for_lost() {
    let earlier = run("register - -o json", governed()).stdout;
    let folder = folder_with(&[
        ("earlier.json", &earlier),
        ("scan.json", &run("scan - -o json", governed()).stdout),
    ]);
    let since = |format: &str, input: &str| {
        run_in(&folder, &format!("register - --since earlier.json -o {format}"), input)
    };
    let later = governed().replace("bob", "eve")
        + &users("second", ["ann"])
        + &excusing("new", "shell", "eve", json!({}));
    let changes = since("json", &later).json()["changes"].take();
    assert_eq!(lines(&changes["gained"], "/subject/name"), ["eve"]);
    assert_eq!(lines(&changes["lost"], "/subject/name"), ["bob"]);
    assert_eq!(lines(&changes["newExceptions"], "/name"), ["new/e"]);
    assert_contains(
        &since("text", &later).stdout,
        "1 subject gained exec, 1 lost it, and 1 exception is new.",
    );
    let csv = since("csv", &later).stdout;
    assert_eq!([",\"gained\",", ",\"lost\","].map(|it| csv.matches(it).count()), [1, 1]);

    let changes =
        since("json", &(later + "---\nkind: ClusterRole\nrules: [")).json()["changes"].take();
    assert_eq!((&changes["lost"], &changes["notCompared"]), (&json!([]), &json!(["files"])));

    let ran = run_in(&folder, "register - --since scan.json", governed());
    assert_eq!((ran.code, &*ran.stdout), (2, ""));
    assert_contains(&ran.stderr, "scan.json: this is not what `register -o json` prints");
}

#[test]
fn a_register_of_release_0_2_still_opens() {
    let ran = run("register - --since e2e/released/0.2.0/register.json -o json", governed());
    assert_eq!(lines(&ran.json()["changes"]["gained"], "/subject/name"), ["bob", "ann"]);
}

#[test]
fn a_draft_has_what_the_rules_ask_for_and_counts_once_it_is_filled_in() {
    let rules = json!({"exceptionRules": {"need": ["owner", "ticket"], "expireWithin": "48h"}});
    let input = users("shell", ["ann"]) + &policy("rules", rules);
    let draft = run("scan - --emit-exceptions --role shell", &input).stdout;
    assert_eq!(draft.matches(": \"\"").count(), 3, "{draft}");
    let scan = |draft: String| run("scan -", format!("{input}---\n{draft}"));
    let justified = draft.replace("justification: \"\"", "justification: Needed");
    assert_contains(&scan(justified).stderr, "owner: is empty");
    assert_eq!(scan(draft.replace(": \"\"", ": filled")).code, 0);
}

#[test]
fn a_subject_that_can_regain_exec_has_not_lost_it() {
    let others = granted("admin", "nodes/proxy") + &running("admin", "example/admin", "/a");
    let folder = folder_with(&[("in/a.yaml", &(granted("wide", "'*'") + &others))]);
    let earlier = run_in(&folder, "register in -o json", "").stdout;
    std::fs::write(folder.path().join("earlier.json"), earlier).unwrap();
    run_in(&folder, "fix in --expand-wildcards --write", "");

    let since =
        |flags: &str| run_in(&folder, &format!("register in --since earlier.json {flags}"), "");
    let now = since("-o json").json();
    assert_eq!(now["changes"]["lost"], json!([]));
    for rows in [&now["changes"]["canRegain"], &now["indirect"]] {
        assert_eq!(lines(rows, "/subject/name /role /chain/0/route"), ["wide admin EnterPod"]);
    }
    for format in ["text", "csv", "markdown", "html"] {
        assert_contains(
            &since(&format!("-o {format}")).stdout,
            "can enter a pod of ServiceAccount obs/admin",
        );
    }
    // From 1.35 it takes `create`.
    let later = since("-o json --kubelet-version 1.35").json();
    assert_eq!(lines(&later["changes"]["lost"], "/subject/name"), ["wide"]);
}
