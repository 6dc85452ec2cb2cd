//! How a command ends.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    io::{self, BufWriter, IsTerminal, Write},
    process::ExitCode,
};

use kubelet_access_engine::text::printable;

use crate::progress;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outcome {
    Clean = 0,
    Violations = 1,
    /// Some of the job could not be done, and that has been said.
    Incomplete = 2,
}

impl Outcome {
    pub(crate) fn of(is_whole: bool, violates: bool) -> Self {
        match (is_whole, violates) {
            (false, _) => Self::Incomplete,
            (true, true) => Self::Violations,
            (true, false) => Self::Clean,
        }
    }
}

pub(crate) type Error = Box<dyn std::error::Error>;

pub(crate) fn exit_code(result: Result<Outcome, Error>) -> ExitCode {
    ExitCode::from(result.inspect_err(|cause| error(cause)).unwrap_or(Outcome::Incomplete) as u8)
}

pub(crate) fn error(message: impl Display) {
    say("error", message);
}

pub(crate) fn gap(message: impl Display) {
    say("gap", message);
}

pub(crate) fn warn(message: impl Display) {
    say("warning", message);
}

pub(crate) fn note(message: impl Display) {
    say("note", message);
}

/// The first few messages of each sort, in their order, and how many more there are.
pub(crate) fn fold<Sort: Ord>(
    messages: impl Iterator<Item = (Sort, String)>,
    most: usize,
) -> Vec<String> {
    let (mut by_sort, mut seen) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    for (position, (sort, message)) in
        messages.enumerate().filter(|(_, (_, it))| seen.insert(it.clone()))
    {
        by_sort.entry(sort).or_default().push((position, message));
    }
    let mut lines = Vec::new();
    for mut messages in by_sort.into_values() {
        let rest = messages.split_off(most.min(messages.len())).len();
        if let Some((_, last)) = messages.last_mut()
            && rest > 0
        {
            *last += &format!(" (and {rest} more like it)");
        }
        lines.extend(messages);
    }
    lines.sort();
    lines.into_iter().map(|(_, line)| line).collect()
}

fn say(level: &str, message: impl Display) {
    write(format!("{level}: {}", printable(&message.to_string())));
}

fn write(line: String) {
    let unheld = HELD.with_borrow_mut(|held| match held {
        Some(Messages(lines)) => {
            lines.push(line);
            None
        }
        None => Some(line),
    });
    // With standard error closed there is nobody left to tell.
    unheld.into_iter().for_each(|line| progress::suspend(|| _ = writeln!(io::stderr(), "{line}")));
}

thread_local! {
    static HELD: RefCell<Option<Messages>> = const { RefCell::new(None) };
}

/// Errors, warnings and notes that have not been said.
#[derive(Default)]
pub(crate) struct Messages(Vec<String>);

/// For work that is only a trial.
pub(crate) fn hold<T>(work: impl FnOnce() -> T) -> (T, Messages) {
    let outer = HELD.replace(Some(Messages::default()));
    (work(), HELD.replace(outer).unwrap_or_default())
}

impl Messages {
    pub(crate) fn add(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Each once.
    pub(crate) fn say(self) {
        let mut seen = BTreeSet::new();
        self.0.into_iter().filter(|line| seen.insert(line.clone())).for_each(write);
    }
}

/// Whether standard output may be coloured.
pub(crate) fn has_colour() -> bool {
    let variable = |name| std::env::var_os(name).unwrap_or_default();
    io::stdout().is_terminal() && variable("NO_COLOR").is_empty() && variable("TERM") != "dumb"
}

pub(crate) fn print(text: &(impl AsRef<[u8]> + ?Sized)) -> Result<(), Error> {
    print_with(|out| out.write_all(text.as_ref()))
}

/// A reader that stops early, such as `head`, is no error.
pub(crate) fn print_with(
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    let mut stdout = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write the output: {error}").into())
        }
        _ => Ok(()),
    }
}
