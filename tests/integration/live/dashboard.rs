//! The dashboard, through a pseudo-terminal.

use std::{
    fs,
    io::{Read, Write},
    num::NonZeroU16,
    sync::{Arc, Mutex},
    thread,
};

use nix::sys::signal::Signal;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{
    card::{Card, fan_scene},
    run::{send, wait_for},
};

const ROWS: u16 = 24;
const COLUMNS: u16 = 80;

struct Terminal {
    master: Box<dyn MasterPty>,
    keyboard: Box<dyn Write + Send>,
    parser: Arc<Mutex<vt100::Parser>>,
    unhum: Box<dyn Child + Send + Sync>,
    modes_before: String,
}

impl Terminal {
    fn run(card: &Card, arguments: &str) -> Self {
        let pty =
            native_pty_system().openpty(PtySize { rows: ROWS, cols: COLUMNS, ..PtySize::default() }).unwrap();
        let modes_before = modes(&*pty.master);
        let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_unhum"));
        command.args(arguments.split(' '));
        command.cwd(card.scratch.path(""));
        command.env("TERM", "xterm");
        card.environment().into_iter().for_each(|(name, value)| command.env(name, value));
        let unhum = pty.slave.spawn_command(command).unwrap();

        let [rows, columns] = [ROWS, COLUMNS].map(|size| NonZeroU16::new(size).unwrap());
        let parser = Arc::new(Mutex::new(vt100::Parser::new(rows, columns, 0)));
        let (mut output, screen) = (pty.master.try_clone_reader().unwrap(), Arc::clone(&parser));
        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                screen.lock().unwrap().process(&bytes[..count]);
            }
        });
        Self { keyboard: pty.master.take_writer().unwrap(), master: pty.master, parser, unhum, modes_before }
    }

    fn text(&self) -> String {
        self.parser.lock().unwrap().screen().contents()
    }

    #[track_caller]
    fn shows(&self, words: &str) {
        wait_for(words, || self.text().contains(words).then_some(()));
    }

    fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    fn is_restored_on_exit(&mut self, code: u32) {
        assert_eq!(wait_for("unhum to exit", || self.unhum.try_wait().unwrap()).exit_code(), code);
        self.shows("ran lms for");
        let parser = self.parser.lock().unwrap();
        assert!(!parser.screen().alternate_screen() && !parser.screen().hide_cursor());
        assert_eq!(modes(&*self.master), self.modes_before);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", self.parser.lock().map(|parser| parser.screen().contents()).unwrap_or_default());
            let _ = self.unhum.kill();
        }
    }
}

fn modes(terminal: &dyn MasterPty) -> String {
    let modes = terminal.get_termios().unwrap();
    format!("{:?}", (modes.input_flags, modes.output_flags, modes.local_flags))
}

#[test]
fn it_shows_the_run_and_obeys_its_keys() {
    let (mut card, scene) = (Card::new(), fan_scene(30.0));
    card.plug_in(&scene.primary, &scene.reference);
    fs::write(card.scratch.path("live.toml"), "taps = 32\nstep = 0.02 # by ear\n").unwrap();
    let mut terminal = Terminal::run(&card, "live --input raw --config live.toml --record take.wav");
    for words in
        ["primary", "reference", "dBFS", "of the bound", "ms round trip", "load", "0 xruns", "░░░", "███"]
    {
        terminal.shows(words);
    }
    assert_ne!(modes(&*terminal.master), terminal.modes_before);
    wait_for("the noise removed", || {
        terminal.text().lines().any(|l| l.starts_with("noise") && l.contains("dB")).then_some(())
    });

    for (keys, words) in
        [("+", "step 0.03"), ("\x1b[B-", "step 0.013"), ("s", "saved"), ("f", "FROZEN"), ("b", "BYPASSED")]
    {
        terminal.press(keys);
        terminal.shows(words);
    }
    let saved = fs::read_to_string(card.scratch.path("live.toml")).unwrap();
    assert!(saved.contains("step = 0.013 # by ear"), "{saved}");
    fs::write(card.scratch.path("live.toml"), "step = 0,1").unwrap();
    terminal.shows("warning: a saved config was not taken");
    card.play_until(card.play_until(0.0) as f64 / f64::from(scene.rate_hz) + 0.5);
    terminal.press("q");
    terminal.is_restored_on_exit(0);

    let take = signals::wav::load(card.scratch.path("take.wav")).channels;
    let end = take[0].len() - 1000;
    assert!(take[0][end..] == take[2][end..] && take[0] != take[2], "the bypass must pass the primary");
}

#[test]
fn the_terminal_is_restored_however_the_run_ends() {
    let (mut card, scene) = (Card::new(), fan_scene(10.0));
    card.plug_in(&scene.primary, &scene.reference);
    let start = |card: &Card| {
        let terminal = Terminal::run(card, "live --input raw --taps 8");
        terminal.shows("bypass");
        terminal
    };
    let mut terminal = start(&card);
    terminal.press("\x03");
    terminal.is_restored_on_exit(0);

    for signal in [Signal::SIGTERM, Signal::SIGHUP] {
        let mut terminal = start(&card);
        send(terminal.unhum.process_id().unwrap(), signal);
        terminal.is_restored_on_exit(0);
    }

    let mut terminal = start(&card);
    card.unplug();
    terminal.is_restored_on_exit(1);
    terminal.shows("error: the ");
}
