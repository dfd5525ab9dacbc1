//! Between FFmpeg and SoX.

use std::{
    io::{Read, Write},
    process::Stdio,
};

use super::fixtures::{LMS, format, random_bytes, riff, with_scene};
use crate::support::{Scratch, stderr};

#[test]
fn a_pipe_gives_what_causal_gives_and_says_so() {
    let (scratch, _) = with_scene(3.0);
    scratch.shell(
        "sox pair.wav -b 24 take.wav && unhum process take.wav --reference-channel 2 --causal -o file.wav",
    );
    let wanted = scratch.samples_by_ffmpeg("file.wav");
    let clean = "unhum process - --reference-channel 2 -o - 2> said";
    for script in [
        format!("ffmpeg -i take.wav -c:a pcm_s24le -f wav - | {clean} | sox -t wav - out.wav"),
        format!("ffmpeg -i take.wav -c:a pcm_s24le -rf64 always -f wav - | {clean} | cat > out.wav"),
        format!("sox take.wav -t wav - | {clean} | ffmpeg -y -i - -c:a pcm_s24le out.wav"),
        format!("sox take.wav -t aiff - | {clean} | cat > out.wav"),
        format!("sox take.wav -t flac - | {clean} | cat > out.wav"),
        format!("ffmpeg -i take.wav -c:a pcm_s24be -f aiff - | {clean} | cat > out.wav"),
        "unhum process <(cat take.wav) --reference-channel 2 -o out.wav --force 2> said".into(),
    ] {
        scratch.shell(&script);
        assert!(scratch.samples_by_ffmpeg("out.wav") == wanted, "{script}");
        let said = String::from_utf8(scratch.read("said")).unwrap();
        assert!(said.contains("causal") && !said.contains("truncated"), "{script}: {said}");
    }
}

#[test]
fn output_flows_while_the_input_is_still_open() {
    let mut command = crate::support::unhum();
    command.args("process - -o - --reference-channel 2".split(' '));
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let header = [riff(&[&format(1, 2, 8000, 16)]), b"data\xff\xff\xff\xff".into()].concat();
    child.stdin.as_mut().unwrap().write_all(&[header, random_bytes(4 * 4000)].concat()).unwrap();
    // All but the last 30 ms.
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 2 * 3760]).unwrap();
    assert!(child.wait_with_output().unwrap().status.success());
}

#[test]
fn a_pipe_cannot_be_measured_first_so_its_step_is_held() {
    let (scratch, _) = with_scene(2.0);
    let printed = scratch
        .shell("cat pair.wav | unhum process - --reference-channel 2 -o out.wav --taps 16 --step 99 --json");
    assert!(String::from_utf8_lossy(&printed).contains("step_held"));
}

#[test]
fn a_pipe_can_have_a_report() {
    let (scratch, _) = with_scene(2.0);
    scratch.shell(&format!(
        "cat pair.wav | unhum process - --reference-channel 2 -o - --report page.html {LMS}"
    ));
    let page = String::from_utf8(scratch.read("page.html")).unwrap();
    assert!(page.contains("standard input") && page.contains("<audio"));
}

#[test]
fn a_named_pipe_is_written_to_and_not_replaced() {
    let (scratch, _) = with_scene(1.0);
    let clean = format!("unhum process primary.wav reference.wav {LMS} --force -o");
    scratch.shell(&format!(
        "mkfifo pipe; cat pipe > piped.wav & {clean} pipe && wait && test -p pipe && {clean} file.wav"
    ));
    assert!(scratch.read("piped.wav") == scratch.read("file.wav"));
}

#[test]
fn a_reader_that_leaves_gets_a_message_and_no_panic() {
    let scratch = Scratch::new();
    scratch.save("long.wav", &[&[0.0; 200_000]]);
    let output = scratch.shell_command("unhum process long.wav -o - | head -c 100").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(stderr(&output).contains("has stopped"), "{}", stderr(&output));
}
