//! What there is to tell the user during a run.

use std::{
    fmt,
    time::{Duration, Instant},
};

use unhum_core::Error;

use crate::warning::Warning;

const BAD_RELOAD: &str = "reload_failed";
/// Long enough to read a warning whose cause has passed.
const LINGER: Duration = Duration::from_secs(15);

/// Something to tell the user as it happens.
pub enum Event {
    Note(String),
    Warning(Warning),
}

impl fmt::Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Note(words) => formatter.write_str(words),
            Self::Warning(warning) => write!(formatter, "warning: {}", warning.message),
        }
    }
}

#[derive(Default)]
pub struct Journal {
    untold: Vec<Event>,
    /// Each with the time at which it was last raised.
    warnings: Vec<(Warning, Instant)>,
}

impl Journal {
    pub fn note(&mut self, words: String) {
        self.untold.push(Event::Note(words));
    }

    /// Of each kind, the first is told and the latest is kept.
    pub fn warn(&mut self, warning: Warning) {
        match self.warnings.iter_mut().find(|(known, _)| known.kind == warning.kind) {
            Some(known) => *known = (warning, Instant::now()),
            None => {
                self.untold.push(Event::Warning(warning.clone()));
                self.warnings.push((warning, Instant::now()));
            }
        }
    }

    /// Takes back the warnings that have turned out to be false.
    pub fn withdraw(&mut self, is_false: impl Fn(&Warning) -> bool) {
        for (warning, _) in self.warnings.extract_if(.., |(warning, _)| is_false(warning)) {
            self.untold.push(Event::Note(format!("the warning `{}` was a false alarm", warning.kind)));
        }
    }

    /// Unlike other warnings, this is told every time.
    pub fn warn_of_bad_reload(&mut self, error: &Error) {
        self.warnings.retain(|(known, _)| known.kind != BAD_RELOAD);
        self.warn(Warning::new(
            BAD_RELOAD,
            format!("a saved config was not taken, and nothing changed: {error}"),
        ));
    }

    /// What has happened since the last call.
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.untold)
    }

    /// One of each kind that the run has met, oldest first.
    pub fn warnings(&self) -> impl Iterator<Item = &Warning> {
        self.warnings.iter().map(|(warning, _)| warning)
    }

    /// Those that still hold, or did a moment ago, newest first.
    pub fn standing_warnings(&self) -> impl Iterator<Item = &Warning> {
        self.warnings.iter().rev().filter(|(_, raised)| raised.elapsed() < LINGER).map(|(warning, _)| warning)
    }
}
