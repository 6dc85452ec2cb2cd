//! Holds back Ctrl-C while there is something to clean up or to finish.

use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use signal_hook::{consts::TERM_SIGNALS, flag, low_level};

struct Signals {
    /// While this is true, a signal ends the process as it usually does.
    may_end: Arc<AtomicBool>,
    /// The number of the signal that has come, or 0.
    pending: Arc<AtomicUsize>,
}

static SIGNALS: LazyLock<Signals> = LazyLock::new(|| {
    let signals = Signals { may_end: Arc::new(true.into()), pending: Arc::default() };
    #[cfg(unix)]
    let closed_terminal = [signal_hook::consts::SIGHUP];
    #[cfg(not(unix))]
    let closed_terminal = [];
    for &signal in TERM_SIGNALS.iter().chain(&closed_terminal) {
        // If a handler cannot be set, the signal ends the process at once.
        _ = flag::register_conditional_default(signal, signals.may_end.clone())
            .and_then(|_| flag::register_usize(signal, signals.pending.clone(), signal as usize));
    }
    signals
});

/// Runs `work` to its end. A signal that came meanwhile then ends the process.
pub(crate) fn hold_back<T>(work: impl FnOnce() -> T) -> T {
    SIGNALS.may_end.store(false, SeqCst);
    let result = work();
    SIGNALS.may_end.store(true, SeqCst);
    if is_pending() {
        _ = low_level::emulate_default_handler(SIGNALS.pending.load(SeqCst) as i32);
    }
    result
}

/// Whether long work should give up.
pub(crate) fn is_pending() -> bool {
    SIGNALS.pending.load(SeqCst) != 0
}
