//! What there is to tell the user during a run.

use std::{
    fmt,
    time::{Duration, Instant},
};

use unhum_core::{Error, Input};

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
    warnings: Vec<Raised>,
}

struct Raised {
    warning: Warning,
    about: Option<Input>,
    last: Instant,
}

impl Raised {
    fn is(&self, kind: &str, about: Option<Input>) -> bool {
        self.warning.kind == kind && self.about == about
    }
}

impl Journal {
    pub fn note(&mut self, words: String) {
        self.untold.push(Event::Note(words));
    }

    pub fn warn(&mut self, warning: Warning) {
        self.warn_about(None, warning);
    }

    /// Of each kind and input, the first is told and the latest is kept.
    pub fn warn_about(&mut self, about: Option<Input>, warning: Warning) {
        let raised = Raised { warning, about, last: Instant::now() };
        match self.warnings.iter_mut().find(|known| known.is(raised.warning.kind, about)) {
            Some(known) => *known = raised,
            None => {
                self.untold.push(Event::Warning(raised.warning.clone()));
                self.warnings.push(raised);
            }
        }
    }

    /// Takes back a warning that has turned out to be false.
    pub fn withdraw(&mut self, kind: &str, about: Option<Input>) {
        for Raised { warning, .. } in self.warnings.extract_if(.., |known| known.is(kind, about)) {
            self.untold.push(Event::Note(format!("the warning `{}` was a false alarm", warning.kind)));
        }
    }

    /// Unlike other warnings, this is told every time.
    pub fn warn_of_bad_reload(&mut self, error: &Error) {
        self.warnings.retain(|known| known.warning.kind != BAD_RELOAD);
        self.warn(Warning::new(
            BAD_RELOAD,
            format!("a saved config was not taken, and nothing changed: {error}"),
        ));
    }

    /// What has happened since the last call.
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.untold)
    }

    /// One of each kind and input that the run has met, oldest first.
    pub fn warnings(&self) -> impl Iterator<Item = &Warning> {
        self.warnings.iter().map(|raised| &raised.warning)
    }

    /// Those that still hold, or did a moment ago, newest first.
    pub fn standing_warnings(&self) -> impl Iterator<Item = &Warning> {
        self.warnings
            .iter()
            .rev()
            .filter(|raised| raised.last.elapsed() < LINGER)
            .map(|raised| &raised.warning)
    }
}
