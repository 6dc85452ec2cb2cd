//! Runs the user's renderers, within limits of time, size and memory.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read},
    path::Path,
    process::{Child, Command, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

pub(super) const MOST_MIB: u64 = 64;
const MOST_MEMORY_GIB: u64 = 1;
const MOST_LOG_BYTES: u64 = 1 << 20;
/// How often to look for Ctrl-C, and at its memory.
const GLANCE: Duration = Duration::from_millis(50);

#[derive(Debug, PartialEq)]
pub(super) enum Failure {
    NotInstalled,
    Failed(String),
}

pub(super) struct Runner<'a> {
    /// A temporary folder, which is the only place that a renderer has reason to write to.
    pub folder: &'a Path,
    pub time_limit: Duration,
    pub is_interrupted: &'a dyn Fn() -> bool,
}

impl Runner<'_> {
    /// A command that finds no cluster, no plugin and none of the user's settings.
    pub(super) fn isolated(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for variable in [
            "KUBECONFIG",
            "KUSTOMIZE_PLUGIN_HOME",
            "HELM_PLUGINS",
            "HELM_CONFIG_HOME",
            "HELM_CACHE_HOME",
        ] {
            command.env(variable, self.folder.join("nothing"));
        }
        command.env("KUBERC", "off");
        // These are short runs of Go programs, which then spend no time on garbage while they are small.
        command.env("GOGC", "off").env("GOMEMLIMIT", "256MiB");
        command
    }

    /// What the command prints.
    pub(super) fn run(&self, command: &mut Command) -> Result<Vec<u8>, Failure> {
        let program = command.get_program().display().to_string();
        let failed =
            |error: io::Error| Failure::Failed(format!("{program} could not be run: {error}"));
        let log = self.folder.join("errors");
        command.current_dir(self.folder).stdin(Stdio::null()).stdout(Stdio::piped());
        let mut child = match command.stderr(File::create(&log).map_err(failed)?).spawn() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(Failure::NotInstalled),
            spawned => spawned.map_err(failed)?,
        };
        let (sender, receiver) = mpsc::channel();
        let stdout = child.stdout.take();
        thread::spawn(move || {
            let mut output = Vec::new();
            let read = stdout.map(|it| it.take((MOST_MIB << 20) + 1).read_to_end(&mut output));
            _ = sender.send(read.transpose().map(|_| output));
        });
        let deadline = Instant::now() + self.time_limit;
        let received = loop {
            match receiver.recv_timeout(GLANCE) {
                Err(RecvTimeoutError::Timeout)
                    if Instant::now() < deadline
                        && !(self.is_interrupted)()
                        && !takes_too_much_memory(&child) => {}
                received => break received,
            }
        };
        let overrun = match received {
            Ok(Ok(output)) if output.len() as u64 > MOST_MIB << 20 => {
                format!("printed more than {MOST_MIB} MiB")
            }
            Ok(output) if child.wait().map_err(failed)?.success() => return output.map_err(failed),
            Ok(_) => return Err(Failure::Failed(format!("{program} says: {}", last_words(&log)))),
            Err(_) if takes_too_much_memory(&child) => {
                format!(
                    "was stopped: it needs more than the limit of {MOST_MEMORY_GIB} GiB of memory"
                )
            }
            Err(_) => format!("took more than {} seconds", self.time_limit.as_secs()),
        };
        _ = child.kill();
        _ = child.wait();
        Err(Failure::Failed(format!("{program} {overrun}")))
    }
}

/// A chart of one line can repeat a string until the machine has no memory left. An rlimit does not stop
/// that, since Go maps its heap over addresses that it has reserved. Only Linux has this file.
fn takes_too_much_memory(child: &Child) -> bool {
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kib = peak.and_then(|it| it.trim_end_matches("kB").trim().parse::<u64>().ok());
    kib > Some(MOST_MEMORY_GIB << 20)
}

/// Its message of failure, without the warnings before it.
fn last_words(log: &Path) -> String {
    let mut text = Vec::new();
    _ = File::open(log).and_then(|file| file.take(MOST_LOG_BYTES).read_to_end(&mut text));
    let text = String::from_utf8_lossy(&text);
    let is_error = |line: &&str| line.to_lowercase().starts_with("error");
    let mut lines = text.lines().skip_while(|line| !is_error(line)).peekable();
    let lines = if lines.peek().is_some() {
        Vec::from_iter(lines)
    } else {
        Vec::from_iter(text.lines().last())
    };
    let words = lines
        .iter()
        .filter(|line| !line.starts_with("Use --debug"))
        .flat_map(|line| line.split_whitespace());
    Vec::from_iter(words.skip_while(|word| is_error(word))).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_renderer_is_stopped_at_each_limit() {
        let folder = tempfile::tempdir().unwrap();
        let run = |script, seconds| {
            let runner = Runner {
                folder: folder.path(),
                time_limit: Duration::from_secs(seconds),
                is_interrupted: &|| false,
            };
            runner.run(runner.isolated("sh").args(["-c", script]))
        };
        let failed = |text: &str| Err(Failure::Failed(text.into()));
        assert_eq!(run("echo a", 60), Ok(b"a\n".into()));
        assert_eq!(
            run("echo warning >&2; echo Error: no such thing >&2; false", 60),
            failed("sh says: no such thing")
        );
        assert_eq!(run("exec sleep 600", 0), failed("sh took more than 0 seconds"));
        assert_eq!(run("exec cat /dev/zero", 60), failed("sh printed more than 64 MiB"));
    }
}
