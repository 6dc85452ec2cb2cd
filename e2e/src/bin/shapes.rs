//! Measures inputs whose cost could grow faster than their size: `shapes PROGRAM`.

use std::{env, fs, os::unix::fs::symlink, path::Path, time::Instant};

use kubelet_access_e2e::{shapes::*, *};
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
    let program = fs::canonicalize(program).expect("the program exists").display().to_string();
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
    for size in [2000, 20_000] {
        let items = Vec::from_iter((0..size).map(|it| proxy_role(&format!("role-{it}"))));
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        measure_text(format!("list {size}"), "scan", format!("{list:#}"));
    }
    for size in [50, 500] {
        let items = Vec::from_iter((0..size).flat_map(|number| scraper(number, false)));
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        measure_text(format!("fix {size}"), "fix", format!("{list:#}"));
    }
    for size in [30, 300] {
        let objects = (0..size).flat_map(|number| scraper(number, true));
        let documents = objects.map(|object| format!("{object:#}\n"));
        measure_text(format!("reconfigure {size}"), "fix --reconfigure", documents.collect());
    }
    let head = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
    let aliases = format!("{head}x: &a {}\ny: [{}]\n", "x".repeat(10_000), "*a,".repeat(6000));
    measure_text("aliases".into(), "scan", aliases.repeat(100));
    let maps = format!("- {}b{}\n", "{a: ".repeat(50), "}".repeat(50));
    measure_text("nested".into(), "scan", format!("{head}x:\n{}", maps.repeat(39_000)));
    measure_text("envelopes".into(), "usage", r#"{"items":["#.repeat(40_000));
    // Each of 40 folders has two links to the next, so there are a trillion paths to the last.
    let folder = |level: usize| dir.path().join(format!("level-{level}"));
    for level in 0..40 {
        fs::create_dir(folder(level)).expect("the folder is ours");
        for link in ["a", "b"].into_iter().filter(|_| level > 0) {
            symlink(folder(level), folder(level - 1).join(link)).expect("the folder is ours");
        }
    }
    fs::write(folder(39).join("role.json"), proxy_role("r").to_string()).expect("it is ours");
    measure(&program, "links", "scan", &folder(0));
}

fn measure(program: &str, label: &str, verb: &str, input: &Path) {
    let mut timed = command("time");
    timed.args(["-q", "-f", "%M", "timeout", "60", program]).args(verb.split(' ')).arg(input);
    // Links may lead anywhere within the working directory.
    timed.current_dir(input.parent().expect("it lies in the temporary folder"));
    let start = Instant::now();
    let ran = run(&mut timed, "");
    let kib = ran.stderr.lines().last().and_then(|line| line.parse::<u64>().ok());
    let (time, mib) = (start.elapsed(), kib.expect("GNU time prints the memory") >> 10);
    let (seconds, printed) = (time.as_secs_f64(), ran.stdout.len() as f64 / 1e6);
    println!(
        "{label:16} {seconds:6.2} s {mib:5} MiB, {printed:5.1} MB printed, status {}",
        ran.code
    );
}
