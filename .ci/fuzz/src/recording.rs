//! Any bytes as a recording, through the whole job, and so through the FLAC and ADPCM decoders too.

#![no_main]

use std::fs;

use unhum::{Channel, Config, Step};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["in", "out.wav"].map(|name| folder.path().join(name));
    fs::write(&input, bytes).unwrap();
    let reference_channel = Some(Channel::Number(2));
    let config =
        Config { taps: Some(2), step: Some(Step::Fixed(1e-3)), reference_channel, ..Config::default() };
    assert_eq!(unhum::clean_file(&input, None, &output, &config).is_ok(), output.exists());
});
