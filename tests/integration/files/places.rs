//! Whatever is written goes where its name leads, or is refused before the work.

use super::fixtures::{LMS, with_scene};

/// Each command that writes a file, with `NAME` for it, its ending, and a word that the file holds.
fn writers() -> [(String, &'static str, &'static str); 4] {
    let process = format!("process primary.wav reference.wav --force {LMS}");
    let tune = "tune primary.wav reference.wav --taps 16";
    [
        (format!("{process} -o NAME"), "wav", "WAVE"),
        (format!("{process} -o out.wav --report NAME"), "html", "<title>"),
        (format!("{tune} --report NAME"), "htm", "<title>"),
        (format!("{tune} --write NAME"), "toml", "taps = 16"),
    ]
}

#[test]
fn a_dangling_link_is_written_through() {
    let (scratch, _) = with_scene(3.0);
    scratch.shell("mkdir links store");
    for (command, ending, word) in writers() {
        let command = command.replace("NAME", &format!("link.{ending}"));
        let mode = scratch.shell(&format!(
            "set -e; umask 027; ln -s links/{ending} link.{ending}; ln -s ../store/{ending} links/{ending}
             unhum {command}; test -L link.{ending}; test -L links/{ending}
             grep -q '{word}' store/{ending}; stat -c %a store/{ending}"
        ));
        assert_eq!(mode, b"640\n", "{command}");
    }
}

#[test]
fn a_named_pipe_is_written_into() {
    let (scratch, _) = with_scene(3.0);
    for (command, ending, word) in writers() {
        let command = command.replace("NAME", &format!("pipe.{ending}"));
        scratch.shell(&format!(
            "set -e; mkfifo pipe.{ending}; timeout 60 cat pipe.{ending} > read &
             unhum {command}; test -p pipe.{ending}; wait; grep -q '{word}' read"
        ));
    }
}

#[test]
fn the_longest_name_is_written_and_replaced_with_its_mode_kept() {
    let (scratch, _) = with_scene(3.0);
    for (command, ending, word) in writers() {
        let name = format!("{}.{ending}", "n".repeat(254 - ending.len()));
        let command = command.replace("NAME", &name);
        let mode = scratch.shell(&format!(
            "set -e; unhum {command}; : > {name}; chmod 600 {name}; unhum {command}
             grep -q '{word}' {name}; stat -c %a {name}"
        ));
        assert_eq!(mode, b"600\n", "{command}");
    }
    assert!(scratch.names().iter().all(|name| !name.starts_with('.')));
}

#[test]
fn what_can_be_no_file_is_refused_before_anything_is_written() {
    let (scratch, _) = with_scene(3.0);
    scratch.shell(
        "for ending in wav html htm toml; do mkdir folder.$ending; ln -s loop.$ending loop.$ending; done",
    );
    let (before, too_long) = (scratch.names(), format!("{}.END", "n".repeat(256)));
    let recorder = ("live --input absent --record NAME".to_owned(), "wav", "");
    for (command, ending, _) in writers().into_iter().chain([recorder]) {
        for (name, code, words) in [
            ("new.END/", 2, "names a folder"),
            ("absent/new.END", 1, "make its folder"),
            (too_long.as_str(), 1, "shorter name"),
        ] {
            let command = command.replace("NAME", &name.replace("END", ending));
            assert!(scratch.exits(code, &command).contains(words), "{command}");
        }
    }
    for (command, ending, _) in writers() {
        scratch.exits(2, &command.replace("NAME", &format!("folder.{ending}")));
        scratch.exits(1, &command.replace("NAME", &format!("loop.{ending}")));
    }
    let said = scratch.exits(2, "process primary.wav -o new.html --report ./new.html");
    assert!(said.contains("the same file"), "{said}");
    assert_eq!(scratch.names(), before);
}
