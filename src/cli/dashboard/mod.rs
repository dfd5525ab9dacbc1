//! The screen of `live`. It is drawn on stderr, so that stdout stays free for `--json`.

mod view;

use std::{
    collections::VecDeque,
    io::{
        BufWriter, IsTerminal, Stderr, {self},
    },
    mem::{
        ManuallyDrop, {self},
    },
    panic,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use crossbeam_channel::Receiver;
use ratatui::{
    Terminal,
    backend::CrosstermBackend,
    crossterm::{
        cursor,
        event::{
            KeyCode, KeyEvent, KeyModifiers, {self},
        },
        execute, terminal,
    },
};

use super::print::note;
use crate::live::{Event, Session};

/// Faster looks smoother; slower is kinder to a remote terminal.
const FRAME_INTERVAL: Duration = Duration::from_millis(70);
/// The events kept for the screen, and for printing after it.
const LOG_LENGTH: usize = 100;

static SCREEN_TAKEN: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq)]
pub enum Hotkey {
    Bypass,
    Freeze,
    StepUp,
    StepDown,
    StepAuto,
    Save,
    Quit,
}

impl Hotkey {
    fn of(press: KeyEvent) -> Option<Self> {
        if press.modifiers.contains(KeyModifiers::CONTROL) {
            return (press.code == KeyCode::Char('c')).then_some(Self::Quit);
        }
        Some(match press.code {
            KeyCode::Char('b' | ' ') => Self::Bypass,
            KeyCode::Char('f') => Self::Freeze,
            KeyCode::Char('+' | '=') | KeyCode::Up => Self::StepUp,
            KeyCode::Char('-') | KeyCode::Down => Self::StepDown,
            KeyCode::Char('a') => Self::StepAuto,
            KeyCode::Char('s') => Self::Save,
            KeyCode::Char('q') => Self::Quit,
            _ => return None,
        })
    }
}

/// Holds the terminal. It is given back when this is dropped, and before the message of a panic.
pub struct Dashboard {
    /// Never dropped: that would panic once the terminal has been closed, before the take is finished.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stderr>>>>,
    keys: Receiver<Hotkey>,
    log: VecDeque<Event>,
    next_frame: Instant,
    /// Whether other text may have landed on the screen: sound libraries write there when devices fail.
    soiled: bool,
}

impl Dashboard {
    /// `None` where there is no terminal to draw on and read keys from.
    pub fn open() -> Option<Self> {
        let dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        if dumb || !io::stderr().is_terminal() || !io::stdin().is_terminal() {
            return None;
        }
        let terminal =
            ManuallyDrop::new(Terminal::new(CrosstermBackend::new(BufWriter::new(io::stderr()))).ok()?);
        terminal::enable_raw_mode().ok()?;
        SCREEN_TAKEN.store(true, Relaxed);
        let report_panic = panic::take_hook();
        panic::set_hook(Box::new(move |details| {
            give_screen_back();
            report_panic(details);
        }));
        let _ = execute!(io::stderr(), terminal::EnterAlternateScreen);

        // On a thread of its own, since the reading may never return once the terminal has gone.
        let (pressed, keys) = crossbeam_channel::unbounded();
        thread::spawn(move || {
            let events = std::iter::from_fn(|| event::read().ok());
            events
                .filter_map(|event| Hotkey::of(event.as_key_press_event()?))
                .all(|key| pressed.send(key).is_ok())
        });
        Some(Self { terminal, keys, log: VecDeque::new(), next_frame: Instant::now(), soiled: true })
    }

    /// The keys pressed since the last call.
    pub fn keys(&self) -> Vec<Hotkey> {
        self.keys.try_iter().collect()
    }

    pub fn log(&mut self, event: Event) {
        if self.log.len() == LOG_LENGTH {
            self.log.pop_front();
        }
        self.log.push_back(event);
        self.soiled = true;
    }

    /// Draws a frame, if one is due. A terminal that fails is no reason to stop the sound.
    pub fn draw(&mut self, session: &Session) {
        if Instant::now() < self.next_frame || !SCREEN_TAKEN.load(Relaxed) {
            return;
        }
        self.next_frame = Instant::now() + FRAME_INTERVAL;
        if mem::take(&mut self.soiled) {
            let _ = self.terminal.size().and_then(|size| self.terminal.resize(size.into()));
        }
        let _ = self.terminal.draw(|frame| view::draw(frame, session, &self.log));
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        give_screen_back();
        self.log.iter().for_each(|event| note!("{event}"));
    }
}

fn give_screen_back() {
    if SCREEN_TAKEN.swap(false, Relaxed) {
        let _ = execute!(io::stderr(), terminal::LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}
