//! What a user sees while a repository is read.

use indicatif::{ProgressBar, ProgressStyle};
use kubelet_access_repository::{Repository, Supervisor};

use crate::{interrupt, outcome};

/// So many warnings or notes of one sort are spelled out.
const MOST_OF_A_SORT: usize = 3;

/// Shows progress on a terminal, and lets the renderers clean up after Ctrl-C.
pub(crate) struct Terminal(ProgressBar);

impl Terminal {
    pub(crate) fn new() -> Self {
        let style = ProgressStyle::with_template("Rendering {pos} of {len}");
        Self(ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())))
    }
}

impl Supervisor for Terminal {
    fn supervise(&self, renderings: usize, work: &dyn Fn()) {
        self.0.set_length(renderings as u64);
        self.0.reset();
        interrupt::hold_back(|| {
            work();
            self.0.finish_and_clear();
        });
    }

    fn advance(&self) {
        self.0.inc(1);
    }

    fn is_interrupted(&self) -> bool {
        interrupt::is_pending()
    }
}

pub(crate) fn say_remarks(Repository { warnings, notes, .. }: &Repository) {
    outcome::fold(warnings.iter().cloned(), MOST_OF_A_SORT).into_iter().for_each(outcome::warn);
    outcome::fold(notes.iter().cloned(), MOST_OF_A_SORT).into_iter().for_each(outcome::note);
}
