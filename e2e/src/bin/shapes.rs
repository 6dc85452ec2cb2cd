//! Measures inputs whose cost could grow faster than their size: `shapes PROGRAM`.

use std::{env, fs, path::Path, time::Instant};

use kubelet_access_e2e::*;
use serde_json::{Value, json};

/// Each is measured at this size, and at ten times that.
type Shape = (&'static str, usize, fn(usize) -> Vec<Value>);

const SHAPES: [Shape; 5] = [
    ("shared-ci", 200, shared_ci),
    ("group", 50, broad_group),
    ("aggregates", 100, aggregates),
    ("chain", 50, chain),
    ("policies", 20, policies),
];

fn main() {
    let program = env::args().nth(1).expect("usage: shapes PROGRAM");
    let dir = tempfile::tempdir().expect("there is a temporary folder");
    let measure_text = |label: String, verb: &str, text: String| {
        let file = dir.path().join("input");
        fs::write(&file, text).expect("the folder is ours");
        measure(&program, &label, verb, &file);
    };
    for (name, size, objects) in SHAPES {
        for size in [size, 10 * size] {
            let lines = objects(size).into_iter().map(|object| format!("{object}\n"));
            measure_text(format!("{name} {size}"), "scan", lines.collect());
        }
    }
    let head = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
    let aliases = format!("{head}x: &a {}\ny: [{}]\n", "x".repeat(10_000), "*a,".repeat(6000));
    measure_text("aliases".into(), "scan", aliases.repeat(100));
    let maps = format!("- {}b{}\n", "{a: ".repeat(50), "}".repeat(50));
    measure_text("nested".into(), "scan", format!("{head}x:\n{}", maps.repeat(39_000)));
    measure_text("envelopes".into(), "usage", r#"{"items":["#.repeat(40_000));
}

fn measure(program: &str, label: &str, verb: &str, input: &Path) {
    let mut timed = command("time");
    timed.args(["-q", "-f", "%M", "timeout", "60", program, verb]).arg(input);
    let start = Instant::now();
    let ran = run(&mut timed, "");
    let kib = ran.stderr.lines().last().and_then(|line| line.parse::<u64>().ok());
    let (time, mib) = (start.elapsed(), kib.expect("GNU time prints the memory") >> 10);
    println!("{label:16} {:6.2} s {mib:5} MiB, status {}", time.as_secs_f64(), ran.code);
}

fn account_in(namespace: &str, name: &str) -> Value {
    with(account(name), "namespace", namespace.into())
}

fn deployment_in(namespace: &str, name: &str) -> Value {
    let deployment = deployment(name, pod_spec(name, &format!("example/{name}:1")));
    with(deployment, "metadata.namespace", namespace.into())
}

fn held_by(name: &str, subject: Value) -> [Value; 2] {
    [proxy_role(name), binding(name, name, &[subject])]
}

/// Teams that may edit their own namespace, and one that they share.
fn shared_ci(teams: usize) -> Vec<Value> {
    let team = |index: usize| {
        let namespace = format!("ns{index}");
        let people: Vec<_> = (0..5).map(|person| user(&format!("u{index}-{person}"))).collect();
        let robots = [account_in("ci", "ci"), account_in(&namespace, "app")];
        let mut objects = vec![
            deployment_in(&namespace, "app"),
            namespaced(binding("edit", "edit", &[&people[..], &robots].concat()), &namespace),
            namespaced(binding(&format!("team{index}"), "edit", &people), "ci"),
        ];
        if index.is_multiple_of(10) {
            objects.extend(held_by(&format!("r{index}"), account_in(&namespace, "agent")));
            objects.push(deployment_in(&namespace, "agent"));
        }
        objects
    };
    (0..teams).flat_map(team).collect()
}

/// Roles that are bound to all ServiceAccounts.
fn broad_group(roles: usize) -> Vec<Value> {
    let held =
        (0..roles).flat_map(|it| held_by(&format!("r{it}"), group("system:serviceaccounts")));
    let workload = |it| deployment_in(&format!("ns{}", it % roles), &format!("d{it}"));
    held.chain((0..10 * roles).map(workload)).collect()
}

fn bound_aggregate(name: &str, selects: &str) -> [Value; 2] {
    let selecting = with(aggregate(selects), "metadata.name", name.into());
    [selecting, binding(name, name, &[account(name)])]
}

/// Aggregates that all select the same sources.
fn aggregates(count: usize) -> Vec<Value> {
    let source = |index| {
        let resource = if index == 0 { "nodes/proxy".into() } else { format!("x{index}") };
        labelled(role(&format!("s{index}"), &[rule(&resource, "get")]), "feeds", "all")
    };
    let aggregates = (0..count).flat_map(|index| bound_aggregate(&format!("a{index}"), "all"));
    (0..count).map(source).chain(aggregates).collect()
}

/// Aggregates in a row.
fn chain(length: usize) -> Vec<Value> {
    let links = (1..length).flat_map(|step| {
        let name = format!("a{step}");
        let [role, binding] = bound_aggregate(&name, &name);
        [labelled(role, "feeds", &format!("a{}", step + 1)), binding]
    });
    links.chain([labelled(proxy_role("a0"), "feeds", "a1")]).collect()
}

/// Policies of 256 exceptions each.
fn policies(count: usize) -> Vec<Value> {
    let roles = 5 * count;
    let held = (0..roles).flat_map(|it| held_by(&format!("r{it}"), account(&format!("a{it}"))));
    let excusing = |number: usize| {
        let excused = exception(&format!("r{}", number % roles), account(&format!("b{number}")));
        with(excused, "name", format!("e{number}").into())
    };
    let full = |index: usize| {
        let exceptions: Value = (256 * index..256 * (index + 1)).map(excusing).collect();
        policy(&format!("p{index}"), json!({"exceptions": exceptions}))
    };
    held.chain((0..count).map(full)).collect()
}
