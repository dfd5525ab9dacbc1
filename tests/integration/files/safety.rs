//! Nothing that exists is lost, however the work ends.

use std::{io::Write, process::Stdio};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::fixtures::{LMS, format, random_bytes, riff, with_scene};
use crate::support::{Scratch, stderr};

#[test]
fn an_output_is_replaced_only_with_force() {
    let (scratch, _) = with_scene(0.1);
    scratch.write("out.wav", "old");
    assert!(scratch.exits(1, "process primary.wav reference.wav -o out.wav").contains("--force"));
    assert_eq!(scratch.read("out.wav"), b"old");
    scratch.shell("ln -s out.wav link.wav && unhum process primary.wav reference.wav -o link.wav --force && test -L link.wav");
    assert_eq!(scratch.load("out.wav")[0].len(), 800);
}

#[test]
fn an_input_is_never_replaced_by_any_path() {
    let (scratch, _) = with_scene(0.1);
    scratch.shell("ln -s primary.wav soft.wav && ln reference.wav hard.wav && ln -s primary.wav soft.html && mkdir sub && touch unhum.toml");
    let before = [scratch.read("primary.wav"), scratch.read("reference.wav")];
    for arguments in [
        "primary.wav reference.wav -o primary.wav",
        "primary.wav reference.wav -o sub/../reference.wav",
        "primary.wav reference.wav -o soft.wav",
        "soft.wav reference.wav -o primary.wav",
        "primary.wav reference.wav -o hard.wav",
        "primary.wav reference.wav -o out.wav --report soft.html",
        "- reference.wav -o primary.wav < primary.wav",
        "primary.wav reference.wav -o - >> primary.wav",
        "primary.wav reference.wav --config unhum.toml -o unhum.toml",
    ] {
        let output = scratch.shell_command(&format!("unhum process --force {arguments}")).output().unwrap();
        assert!(output.status.code() == Some(2) && stderr(&output).contains("never replaced"), "{arguments}");
    }
    assert!([scratch.read("primary.wav"), scratch.read("reference.wav")] == before);
}

#[test]
fn a_full_disk_leaves_the_old_output_and_nothing_else() {
    let (scratch, _) = with_scene(2.0);
    scratch.write("out.wav", "old");
    let before = scratch.names();
    // A limit on the size of files fails a write as a full disk does.
    let script = format!(
        "trap '' XFSZ; ulimit -f 20; unhum process primary.wav reference.wav -o out.wav --force {LMS}"
    );
    let output = scratch.shell_command(&script).output().unwrap();
    assert!(output.status.code() == Some(1) && stderr(&output).contains("make room"), "{}", stderr(&output));
    assert_eq!((scratch.read("out.wav"), scratch.names()), (b"old".into(), before));
}

#[test]
fn a_signal_in_mid_work_leaves_the_old_output() {
    let scratch = Scratch::new();
    scratch.write("out.wav", "old");
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL] {
        let mut command =
            scratch.command(&format!("process - --reference-channel 2 -o out.wav --force {LMS}"));
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        // This is more than a pipe holds, so the work has begun when the write returns.
        let header = [riff(&[&format(1, 2, 8000, 16)]), b"data\xff\xff\xff\xff".into()].concat();
        stdin.write_all(&[header, random_bytes(2 << 20)].concat()).unwrap();
        kill(Pid::from_raw(child.id().cast_signed()), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), (signal != Signal::SIGKILL).then_some(1));
        assert_eq!(scratch.read("out.wav"), b"old");
        assert!(scratch.names().iter().all(|name| name == "out.wav" || name.starts_with('.')));
    }
}
