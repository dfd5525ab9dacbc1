//! Changes to a running session, from the config file and from the keys.

use std::time::Instant;

use unhum_core::{Algorithm, Error, Result, Step, limits::rounded};

use crate::{
    cli::{dashboard::Hotkey, watch::Watch},
    config::{Change, Config},
    live::Session,
};

/// What one press does to the step: small enough to find the best by ear, large enough to get there.
const STEP_FACTOR: f64 = 1.5;

pub struct Controls {
    watch: Option<Watch>,
    flags: Config,
    /// The last good save under the flags. The session's config may differ, by keys pressed since.
    loaded: Config,
    reloads: u64,
}

impl Controls {
    pub fn new(watch: Option<Watch>, flags: Config, loaded: Config) -> Self {
        Self { watch, flags, loaded, reloads: 0 }
    }

    /// How many saves have changed something.
    pub fn reloads(&self) -> u64 {
        self.reloads
    }

    /// Applies the config file, if it has been saved.
    pub fn reload(&mut self, session: &mut Session) {
        let Some(saved) = self.watch.as_mut().and_then(|watch| watch.poll(Instant::now())) else { return };
        match saved.and_then(|file| self.apply(file.overlay(&self.flags), session)) {
            Ok(words) => session.journal.note(words),
            Err(error) => session.journal.warn_of_bad_reload(&error),
        }
    }

    fn apply(&mut self, config: Config, session: &mut Session) -> Result<String> {
        if self.loaded.change_to(&config) == Change::None {
            config.warnings().into_iter().for_each(|warning| session.journal.warn(warning));
            return Ok("the config was saved with nothing new for this run (flags win over it)".into());
        }
        session.reconfigure(config.clone())?;
        self.loaded = config;
        self.reloads += 1;
        Ok(format!("reloaded the config: {}", describe(session)))
    }

    pub fn press(&mut self, key: Hotkey, session: &mut Session) {
        let result = match key {
            Hotkey::Bypass => return session.toggle_bypass(),
            Hotkey::Freeze => return session.toggle_freeze(),
            Hotkey::StepUp => scale_step(session, Some(STEP_FACTOR)),
            Hotkey::StepDown => scale_step(session, Some(1.0 / STEP_FACTOR)),
            Hotkey::StepAuto => scale_step(session, None),
            Hotkey::Save => self.save(session),
            Hotkey::Quit => return,
        };
        if let Err(error) = result {
            session.journal.note(error.to_string());
        }
    }

    fn save(&mut self, session: &mut Session) -> Result<()> {
        let path = self.watch.as_ref().map(|watch| watch.path().to_owned()).ok_or_else(|| {
            Error::Usage(format!("there is no --config to save to; the settings are {}", describe(session)))
        })?;
        crate::config::save(&session.settings(), &Config::default(), &path)?;
        // This save is not a reload.
        self.watch = Watch::new(&path);
        self.loaded = Config::load(&path)?.overlay(&self.flags);
        session.journal.note(format!("saved {} to {}", describe(session), path.display()));
        Ok(())
    }
}

/// Multiplies the step, or without a factor hands it back to the controller.
fn scale_step(session: &mut Session, factor: Option<f64>) -> Result<()> {
    let settings = session.settings();
    let step = match (settings.algorithm, settings.step) {
        (Algorithm::Auto, _) => Err("`auto` has no step to set; that takes --algorithm lms or nlms"),
        (_, Step::Fixed(step)) => Ok(step),
        (_, Step::Auto) => {
            session.status().findings.step.filter(|&step| step > 0.0).ok_or("there is no step yet")
        }
    };
    let step = step.map_err(|words| Error::Usage(words.into()))?;
    let scaled = |factor: f64| Step::Fixed(rounded(step * factor, 2).parse().unwrap_or(step));
    session.reconfigure(Config { step: Some(factor.map_or(Step::Auto, scaled)), ..session.config().clone() })
}

fn describe(session: &Session) -> String {
    let settings = session.settings();
    match (session.taps(), settings.step) {
        (None, _) => settings.algorithm.to_string(),
        (Some(taps), Step::Auto) => format!("{}, {taps} taps, step auto", settings.algorithm),
        (Some(taps), Step::Fixed(step)) => format!("{}, {taps} taps, step {step}", settings.algorithm),
    }
}
