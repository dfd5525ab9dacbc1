//! Every dialect is read to the samples that FFmpeg finds in it.

use super::fixtures::{LMS, chunk, find_chunk, format, random_bytes, riff, with_scene};
use crate::support::Scratch;

#[test]
fn what_ffmpeg_and_sox_write_is_read_exactly() {
    let (scratch, _) = with_scene(0.5);
    // The last column is the output's bits per sample.
    let cases = [
        ("u8.wav", "sox pair.wav -b 8 NAME", 8),
        ("s16.wav", "sox pair.wav -b 16 NAME", 16),
        ("s24.wav", "sox pair.wav -b 24 NAME", 24),
        ("s32.wav", "sox pair.wav -e signed -b 32 NAME", 32),
        ("f64.wav", "sox pair.wav -b 64 NAME", 64),
        ("alaw.wav", "sox pair.wav -e a-law NAME", 16),
        ("ulaw.wav", "sox pair.wav -e mu-law NAME", 16),
        ("rf64.wav", "ffmpeg -i pair.wav -rf64 always NAME", 16),
        ("ffmpeg-pipe.wav", "ffmpeg -i pair.wav -c:a pcm_s24le -f wav - | cat > NAME", 24),
        ("sox-pipe.wav", "sox pair.wav -t f32 - | sox -t f32 -r 8000 -c 2 - -b 16 -t wav - | cat > NAME", 16),
        ("s8.flac", "sox pair.wav -b 8 NAME", 8),
        ("s16.flac", "sox pair.wav -b 16 NAME", 16),
        ("s24.flac", "sox pair.wav -b 24 NAME", 24),
        ("pipe.flac", "ffmpeg -i pair.wav -f flac - | cat > NAME", 24),
        ("s8.aiff", "sox pair.wav -b 8 NAME", 8),
        ("s24.aiff", "sox pair.wav -b 24 NAME", 24),
        ("sowt.aiff", "ffmpeg -i pair.wav -c:a pcm_s16le NAME", 16),
        ("alaw.aiff", "ffmpeg -i pair.wav -c:a pcm_alaw NAME", 16),
        ("f64.aifc", "sox pair.wav -e float -b 64 NAME", 64),
        ("f32.aiff", "ffmpeg -i pair.wav -c:a pcm_f32be NAME", 32),
    ];
    for (name, command, bits) in cases {
        scratch.shell(&command.replace("NAME", name));
        assert_eq!(scratch.pass_through(name), [""; 0], "{name}");
        assert!(scratch.samples_by_ffmpeg("out.wav") == scratch.samples_by_ffmpeg(name), "{name}");
        assert_eq!(find_chunk(&scratch.read("out.wav"), "fmt ").unwrap()[14], bits, "{name}");
    }
}

#[test]
fn big_endian_files_equal_their_little_endian_twins() {
    let (scratch, _) = with_scene(0.1);
    for encoding in ["-b 16", "-b 24", "-e signed -b 32", "-e float -b 32", "-e float -b 64"] {
        scratch.shell(&format!(
            "sox -D pair.wav -B {encoding} big.wav && sox -D pair.wav {encoding} little.wav"
        ));
        scratch.pass_through("big.wav");
        assert!(
            find_chunk(&scratch.read("out.wav"), "data") == find_chunk(&scratch.read("little.wav"), "data")
        );
    }
}

#[test]
fn with_nothing_subtracted_every_bit_survives_in_every_mode() {
    let scratch = Scratch::new();
    let scale = |bytes: &[u8; 8]| (i64::from_le_bytes(*bytes) as f64 / 2e19).to_le_bytes();
    let doubles: Vec<_> = random_bytes(8 * 9001).as_chunks().0.iter().flat_map(scale).collect();
    let oddities = [-0.0, 1e-42, 0.25_f32].map(f32::to_le_bytes).concat();
    scratch.save("nothing.wav", &[&[0.0; 9001]]);
    for (tag, bits, data) in [
        (1, 32, random_bytes(4 * 9001)),
        (1, 24, random_bytes(3 * 9001)),
        (3, 64, doubles),
        (3, 32, oddities),
    ] {
        scratch.write("in.wav", riff(&[&format(tag, 1, 8000, bits), &chunk("data", &data)]));
        for mode in ["", "--causal", LMS, "--algorithm nlms"] {
            scratch.exits(0, &format!("process in.wav nothing.wav -o out.wav --force {mode}"));
            assert!(find_chunk(&scratch.read("out.wav"), "data") == Some(&data), "{bits} bits, {mode}");
        }
    }
}

#[test]
fn odd_headers_still_give_all_the_audio() {
    let (scratch, audio) = (Scratch::new(), random_bytes(6000));
    let (pcm, data) = (format(1, 2, 8000, 16), chunk("data", &audio));
    let unsized_data = [b"data\0\0\0\0", &audio[..]].concat();
    let cases: [(&str, Vec<u8>, &[&str]); 7] = [
        ("odd chunk", riff(&[&chunk("odd ", b"abc"), &pcm, &data]), &[]),
        ("no padding", riff(&[&pcm, b"odd \x03\0\0\0abc", &data]), &[]),
        ("dirty padding", riff(&[&pcm, b"odd \x03\0\0\0abcX", &data]), &[]),
        ("twelve bits", riff(&[&format(1, 2, 8000, 12), &data]), &[]),
        ("tag at the end", [riff(&[&pcm, &data]), b"TAG".into(), vec![0; 125]].concat(), &[]),
        ("never finalised", [riff(&[&pcm]), unsized_data].concat(), &["never_finalised"]),
        ("stale size", [riff(&[&pcm, &data]), vec![1; 9000]].concat(), &["stray_bytes"]),
    ];
    for (name, file, warnings) in cases {
        scratch.write("in.wav", file);
        assert_eq!(scratch.pass_through("in.wav"), warnings, "{name}");
        assert!(find_chunk(&scratch.read("out.wav"), "data") == Some(&audio), "{name}");
    }
}

#[test]
fn an_aiff_may_have_its_format_behind_its_audio() {
    let (scratch, _) = with_scene(0.5);
    scratch.shell("ffmpeg -i pair.wav -c:a pcm_s24be usual.aiff");
    let usual = scratch.read("usual.aiff");
    let audio = usual.windows(4).position(|id| id == b"SSND").unwrap();
    scratch.write("turned.aiff", [&usual[..12], &usual[audio..], &usual[12..audio]].concat());
    scratch.pass_through("turned.aiff");
    assert!(scratch.samples_by_ffmpeg("out.wav") == scratch.samples_by_ffmpeg("usual.aiff"));
}

#[test]
fn adpcm_is_decoded() {
    let (scratch, scene) = with_scene(1.0);
    for codec in ["ima-adpcm", "ms-adpcm"] {
        scratch.shell(&format!("sox primary.wav -e {codec} small.wav"));
        scratch.pass_through("small.wav");
        let error = signals::difference(&scratch.load("out.wav")[0][..8000], &scene.primary);
        assert!(signals::rms(&error) < 0.2 * signals::rms(&scene.primary), "{codec}");
    }
}

#[test]
fn a_file_of_no_audio_gives_another() {
    let scratch = Scratch::new();
    scratch.write("in.wav", riff(&[&format(1, 1, 8000, 16), &chunk("data", &[]), &chunk("LIST", b"INFO")]));
    assert_eq!(scratch.pass_through("in.wav"), ["empty"]);
    for mode in ["", "--causal"] {
        scratch.exits(0, &format!("process in.wav -o out.wav --force {mode}"));
        assert_eq!(find_chunk(&scratch.read("out.wav"), "data"), Some(&[][..]));
    }
}

#[test]
fn a_file_cut_short_is_read_as_far_as_it_goes() {
    let (scratch, _) = with_scene(4.0);
    for ending in ["wav", "flac", "aiff"] {
        scratch.shell(&format!("sox pair.wav -b 24 whole.{ending}"));
        let whole = scratch.read(&format!("whole.{ending}"));
        let name = format!("cut.{ending}");
        scratch.write(&name, &whole[..whole.len() * 3 / 5 + 1]);
        assert_eq!(scratch.pass_through(&name), ["truncated"], "{ending}");
        let (found, all) =
            (scratch.samples_by_ffmpeg("out.wav"), scratch.samples_by_ffmpeg(&format!("whole.{ending}")));
        assert!(all.starts_with(&found) && found.len() > all.len() / 2, "{ending}: {}", found.len());
    }
}

#[test]
fn what_follows_damage_in_a_flac_stays_in_its_place() {
    let (scratch, _) = with_scene(4.0);
    scratch.shell("sox pair.wav -b 16 whole.flac");
    let mut file = scratch.read("whole.flac");
    let middle = file.len() / 2;
    file[middle..][..50].fill(0x55);
    scratch.write("damaged.flac", file);
    assert_eq!(scratch.pass_through("damaged.flac"), ["damaged"]);
    let (found, all) = (scratch.samples_by_ffmpeg("out.wav"), scratch.samples_by_ffmpeg("whole.flac"));
    assert_eq!(found.len(), all.len());
    assert!(found.iter().zip(&all).all(|(found, wanted)| found == wanted || *found == 0.0));
    assert!(found.ends_with(&all[all.len() * 3 / 4..]));
}

#[test]
fn what_is_no_audio_or_past_the_limits_is_refused_by_name() {
    let (scratch, data) = (Scratch::new(), chunk("data", &[0; 64]));
    let wild_adpcm = [&format(0x11, 60_000, 8000, 4)[8..], &[2, 0, 0xff, 0xff]].concat();
    let cases: [(Vec<u8>, &str); 11] = [
        (Vec::new(), "empty"),
        (b"a shopping list, and no recording".into(), "no WAV, FLAC or AIFF"),
        (riff(&[&data]), "no format chunk"),
        (riff(&[&format(1, 1, 8000, 16), b"bext\xf0\xff\xff\xff"]), "no data chunk"),
        (riff(&[&format(1, 0, 8000, 16), &data]), "channels must be from 1 to"),
        (riff(&[&format(1, 60_000, 8000, 16), &data]), "channels must be from 1 to"),
        (riff(&[&format(1, 1, 0, 16), &data]), "rate in Hz must be from"),
        (riff(&[&format(1, 1, u32::MAX, 16), &data]), "rate in Hz must be from"),
        (riff(&[&format(1, 1, 8000, 0), &data]), "ffmpeg"),
        (riff(&[&chunk("fmt ", &wild_adpcm), &data]), "ffmpeg"),
        (riff(&[&format(0x55, 1, 8000, 0), &data]), "ffmpeg"),
    ];
    for (file, cause) in cases {
        scratch.write("in.wav", file);
        let said = scratch.exits(1, "process in.wav --no-reference -o out.wav");
        assert!(said.contains("in.wav") && said.contains(cause), "{cause}: {said}");
        assert_eq!(scratch.names(), ["in.wav"]);
    }
    assert!(scratch.exits(1, "process missing.wav -o out.wav").contains("missing.wav"));
}

#[test]
#[ignore = "writes 4.3 GB"]
fn past_four_gibibytes_the_output_is_rf64() {
    let (scratch, frames) = (Scratch::new(), 540_000_000_u64);
    scratch.write("in.wav", [riff(&[&format(3, 1, 48_000, 64)]), b"data\xff\xff\xff\xff".into()].concat());
    scratch.shell(&format!("truncate -s +{} in.wav", 8 * frames));
    scratch.pass_through("in.wav");
    assert_eq!(scratch.shell("head -c 4 out.wav"), b"RF64");
    let length = scratch.shell("ffprobe -v error -show_entries stream=duration_ts -of csv=p=0 out.wav");
    assert_eq!(String::from_utf8_lossy(&length).trim(), frames.to_string());
}

#[test]
fn tags_around_a_file_cost_no_samples() {
    let id3v1 = [&b"TAG"[..], &[b'x'; 125]].concat();
    // Cover art holds bytes that look like anything.
    let art = [&b"fLaC RIFF \xff\xf8"[..], &random_bytes((1 << 21) - 12)].concat();
    let id3v2 = [&b"ID3\x03\0\0\x01\0\0\0"[..], &art].concat();
    let ape = [&b"APETAGEX"[..], &art[..100_000], b"APETAGEX", &[1; 24]].concat();
    // The shorter FLAC is a single frame.
    for (seconds, whole) in [(2.0, "whole.flac"), (0.05, "whole.flac"), (0.5, "whole.wav")] {
        let (scratch, _) = with_scene(seconds);
        scratch.shell(&format!("sox pair.wav -b 16 {whole}"));
        let (audio, samples) = (&scratch.read(whole)[..], scratch.samples_by_ffmpeg(whole));
        let cases: [&[&[u8]]; 4] =
            [&[audio, &id3v1], &[audio, &ape, &id3v1], &[audio, &id3v2], &[&id3v2, audio, &id3v1]];
        for (case, parts) in cases.iter().enumerate() {
            scratch.write("tagged", parts.concat());
            assert_eq!(scratch.pass_through("tagged"), [""; 0], "{whole}, case {case}");
            assert!(scratch.samples_by_ffmpeg("out.wav") == samples, "{whole}, case {case}");
            scratch.shell(&format!("unhum process - nothing.wav -o out.wav --force {LMS} < <(cat tagged)"));
            assert!(scratch.samples_by_ffmpeg("out.wav") == samples, "{whole}, case {case}, piped");
        }
    }
}

#[test]
fn a_tag_never_stands_in_for_the_end_of_a_flac_frame() {
    let (scratch, _) = with_scene(2.0);
    scratch.shell("sox pair.wav -b 16 whole.flac");
    let whole = scratch.read("whole.flac");
    scratch.write("cut.flac", [&whole[..whole.len() - 20], b"TAG", &[b'x'; 125]].concat());
    assert_eq!(scratch.pass_through("cut.flac"), ["truncated"]);
    assert!(scratch.samples_by_ffmpeg("whole.flac").starts_with(&scratch.samples_by_ffmpeg("out.wav")));
}

#[test]
fn twenty_four_bits_in_four_bytes_are_found_at_either_end() {
    type Store = fn(i32) -> i32;
    let mut rng = fastrand::Rng::with_seed(1);
    // Silence, then a second below -48 dBFS, then loud sound.
    let take =
        [0, 1 << 10, 1 << 22].map(|peak| Vec::from_iter((0..20_000).map(|_| rng.i32(-peak..=peak)))).concat();
    let sixteen_bits = Vec::from_iter(take.iter().map(|sample| sample & !0xff));
    let words =
        |samples: &[i32], store: Store| Vec::from_iter(samples.iter().flat_map(|&s| store(s).to_le_bytes()));
    let mut header = format(1, 1, 8000, 32);
    header[22] = 24;
    let scratch = Scratch::new();
    let cases: [(&str, &[i32], Store, &[&str]); 4] = [
        ("low, with its sign", &take, |sample| sample, &[]),
        ("low, under a zero", &take, |sample| sample & 0xff_ffff, &[]),
        ("high", &take, |sample| sample << 8, &[]),
        ("low, from a 16-bit card", &sixteen_bits, |sample| sample, &["ambiguous_format"]),
    ];
    for (name, samples, store, warnings) in cases {
        scratch.write("in.wav", riff(&[&header, &chunk("data", &words(samples, store))]));
        let is_right =
            || find_chunk(&scratch.read("out.wav"), "data") == Some(&words(samples, |sample| sample << 8));
        assert_eq!(scratch.pass_through("in.wav"), warnings, "{name}");
        assert!(is_right(), "{name}");
        let said =
            scratch.shell(&format!("cat in.wav | unhum process - nothing.wav -o out.wav --force {LMS} 2>&1"));
        match warnings {
            [] => assert!(is_right(), "{name}, piped"),
            _ => assert!(String::from_utf8_lossy(&said).contains("48 dB too quiet")),
        }
    }
}
