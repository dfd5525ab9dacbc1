//! Progress on long work, and the Ctrl-C that ends it.

use std::{
    sync::atomic::{AtomicBool, AtomicU32, Ordering},
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};
use unhum_core::{Error, Result};

use super::print::note;

/// Work that is done sooner than this shows no bar.
const QUIET_START: Duration = Duration::from_millis(500);
/// The time between plain lines, where stderr is a log and not a terminal.
const LINE_INTERVAL: Duration = Duration::from_secs(5);
/// How long interrupted work gets to remove its unfinished files. Work that waits on a pipe never will.
const TIDY_TIME: Duration = Duration::from_secs(1);
const BAR_STEPS: u64 = 1000;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// A bar in a terminal, and a line now and then elsewhere. It is gone once dropped.
pub struct Progress {
    bar: ProgressBar,
    started: Instant,
    lines_shown: AtomicU32,
}

impl Progress {
    /// Also takes over Ctrl-C and SIGTERM, so that the work can end by its ordinary error path.
    pub fn new() -> Self {
        // This fails only if a handler is in place already, or if the signals keep their default, which is safe.
        let _ = ctrlc::set_handler(|| {
            INTERRUPTED.store(true, Ordering::Relaxed);
            std::thread::sleep(TIDY_TIME);
            super::fail(&interruption());
            std::process::exit(1);
        });
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%, {eta} left");
        let bar = ProgressBar::new(BAR_STEPS).with_style(style.expect("the template is valid"));
        Self { bar, started: Instant::now(), lines_shown: AtomicU32::new(0) }
    }

    /// Shows that `share` of the work is done, from 0 to 1, where 0 also means unknown. Fails once the user has interrupted.
    pub fn show(&self, share: f64) -> Result<()> {
        if INTERRUPTED.load(Ordering::Relaxed) {
            return Err(interruption());
        }
        let elapsed = self.started.elapsed();
        if share == 0.0 || elapsed < QUIET_START {
            return Ok(());
        }
        if !self.bar.is_hidden() {
            self.bar.set_position((share * BAR_STEPS as f64) as u64);
        } else if elapsed > LINE_INTERVAL * (self.lines_shown.load(Ordering::Relaxed) + 1) {
            self.lines_shown.store(elapsed.div_duration_f64(LINE_INTERVAL) as u32, Ordering::Relaxed);
            note!("{:.0}% done", 100.0 * share);
        }
        Ok(())
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn interruption() -> Error {
    Error::Audio("interrupted; any unfinished file was discarded".into())
}
