//! `unhum live`.

mod controls;
mod summary;

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use unhum_core::{Error, Result};

use self::controls::Controls;
use super::{
    dashboard::{Dashboard, Hotkey},
    devices,
    options::Flags,
    print,
    print::note,
    watch::Watch,
};
use crate::{
    config::usage::LIVE,
    live,
    live::{Event, Session},
};

/// How often the devices, the config and the keys are looked at.
const TICK: Duration = Duration::from_millis(25);
/// Without a terminal, the time between two status lines doubles from the first of these to the second.
const STATUS_SECONDS: [f64; 2] = [2.0, 60.0];

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn run(flags: Flags<LIVE>) -> Result<()> {
    live::forbid_fallback();
    // Before the config is read, so that no save can slip between the two.
    let watch = flags.config.as_deref().and_then(Watch::new);
    let config = flags.load()?;
    if config.live.input.is_none() {
        note!("{}", devices::table(&live::devices::list(config.live.host.as_deref())?));
        return Err(Error::Usage(
            "name an input with --input: part of a name, an id, or `default`. None is assumed, since a \
             laptop's microphone sent to its own speakers would howl"
                .into(),
        ));
    }
    let json = config.json == Some(true);
    let mut session = Session::new(config.clone())?;
    ctrlc::set_handler(|| INTERRUPTED.store(true, Relaxed))
        .map_err(|error| Error::Device(format!("cannot listen for Ctrl-C: {error}")))?;

    let mut controls = Controls::new(watch, flags.given, config);
    let ending = drive(&mut session, &mut controls);
    if ending.is_err() && session.meters().is_none() {
        return ending;
    }
    let outcome = session.finish();
    session.journal.take_events().into_iter().for_each(tell);
    let summary = summary::LiveSummary::new(&session, &outcome, controls.reloads());
    note!("{summary}");
    if json {
        print::json(&summary)?;
    }
    outcome.take.and(ending)
}

/// Runs until the time is up, the user quits or a device fails.
fn drive(session: &mut Session, controls: &mut Controls) -> Result<()> {
    let mut dashboard = None;
    let mut status_seconds = STATUS_SECONDS[0];
    let is_due =
        |session: &Session| session.config().live.seconds.is_some_and(|end| session.seconds() >= end);
    while !INTERRUPTED.load(Relaxed) && !is_due(session) {
        session.poll()?;
        controls.reload(session);
        // Not sooner, so that a device that does not open gives only its one line.
        if dashboard.is_none() && session.meters().is_some() {
            dashboard = Dashboard::open();
        }
        if let Some(dashboard) = &mut dashboard {
            for key in dashboard.keys() {
                if key == Hotkey::Quit {
                    return Ok(());
                }
                controls.press(key, session);
            }
            session.journal.take_events().into_iter().for_each(|event| dashboard.log(event));
            dashboard.draw(session);
        } else {
            session.journal.take_events().into_iter().for_each(tell);
            if session.seconds() >= status_seconds && session.device_names().is_some() {
                note!("{}", summary::status_line(session));
                status_seconds = session.seconds() + status_seconds.min(STATUS_SECONDS[1]);
            }
        }
        thread::sleep(TICK);
    }
    Ok(())
}

fn tell(event: Event) {
    note!("{event}");
}
