//! The output drops back into an editor's timeline.

use super::fixtures::{LMS, chunk, find_chunk, format, random_bytes, riff};
use crate::support::Scratch;

const DESCRIPTION: &str = "sSCENE=12\r\nsTRK3=Coil\r\nsTRK4=Boom\r\nsTRK7=Lav\r\nsNOTE=\r\n";

fn bext(description: &str) -> Vec<u8> {
    let mut body = description.as_bytes().to_vec();
    body.resize(602, 0);
    body[338..346].copy_from_slice(&172_800_000_u64.to_le_bytes());
    body
}

/// As recorders write it: a bare ampersand, a byte that is not UTF-8, and padding.
fn ixml() -> Vec<u8> {
    let track = |(place, (input, name))| {
        format!(
            "<TRACK><CHANNEL_INDEX>{input}</CHANNEL_INDEX><INTERLEAVE_INDEX>{place}</INTERLEAVE_INDEX><NAME>{name}</NAME></TRACK>"
        )
    };
    let tracks: String = (1..).zip([(3, "Coil"), (4, "Boom"), (7, "Zoë &amp; Al")]).map(track).collect();
    let rest = format!(
        "<TRACK_LIST><TRACK_COUNT>3</TRACK_COUNT>{tracks}</TRACK_LIST><BEXT><BWF_DESCRIPTION>{DESCRIPTION}</BWF_DESCRIPTION></BEXT></BWFXML>\0\0\0"
    );
    [b"<BWFXML><NOTE>rain & caf\xe9</NOTE>", rest.as_bytes()].concat()
}

fn cue() -> Vec<u8> {
    [&[1, 7, 40].map(u32::to_le_bytes).concat()[..], b"data", &[0, 0, 40].map(u32::to_le_bytes).concat()]
        .concat()
}

fn labels() -> Vec<u8> {
    [b"adtl", &chunk("labl", b"\x07\0\0\0clap\0")[..]].concat()
}

fn with_take() -> Scratch {
    let scratch = Scratch::new();
    let file = riff(&[
        &chunk("bext", &bext(DESCRIPTION)),
        &format(1, 3, 8000, 24),
        &chunk("PEAK", &[0; 32]),
        &chunk("data", &random_bytes(9 * 333)),
        &chunk("cue ", &cue()),
        &chunk("LIST", &labels()),
        &chunk("iXML", &ixml()),
    ]);
    scratch.write("take.wav", file);
    scratch
}

#[test]
fn with_all_channels_kept_the_chunks_are_copied_even_from_a_pipe() {
    let scratch = with_take();
    let flags = format!("--reference-channel 1 --keep-channels {LMS}");
    for script in [
        format!("unhum process take.wav -o out.wav --force {flags}"),
        format!("unhum process take.wav -o - {flags} | cat > out.wav"),
        format!("cat take.wav | unhum process - -o out.wav --force {flags}"),
    ] {
        scratch.shell(&script);
        let output = scratch.read("out.wav");
        for (id, body) in [("bext", bext(DESCRIPTION)), ("iXML", ixml()), ("cue ", cue()), ("LIST", labels())]
        {
            assert_eq!(find_chunk(&output, id), Some(&body[..]), "{id} after {script}");
        }
        assert_eq!(find_chunk(&output, "PEAK"), None);
    }
}

#[test]
fn several_references_are_found_by_their_names() {
    let result =
        with_take().json(&format!("process take.wav -o out.wav --reference-channel boom,Coil {LMS}"));
    assert!(result["reference_channels"] == serde_json::json!([2, 1]) && result["primary_channels"][0] == 3);
}

#[test]
fn track_lists_follow_the_channels() {
    let scratch = with_take();
    scratch.exits(
        0,
        &format!("process take.wav -o out.wav --reference-channel coil --primary-channel 3,Boom {LMS}"),
    );
    let output = scratch.read("out.wav");
    let description = "sSCENE=12\r\nsTRK7=Lav\r\nsTRK4=Boom\r\nsNOTE=\r\n";
    assert_eq!(find_chunk(&output, "bext"), Some(&bext(description)[..]));

    let ixml = find_chunk(&output, "iXML").unwrap();
    assert!(ixml.starts_with(b"<BWFXML><NOTE>rain & caf\xe9</NOTE>"));
    let ixml = String::from_utf8_lossy(ixml);
    for wanted in [
        "<TRACK_COUNT>2</TRACK_COUNT>",
        "7</CHANNEL_INDEX><INTERLEAVE_INDEX>1</INTERLEAVE_INDEX><NAME>Zoë &amp; Al<",
        "4</CHANNEL_INDEX><INTERLEAVE_INDEX>2</INTERLEAVE_INDEX><NAME>Boom<",
        description,
    ] {
        assert!(ixml.contains(wanted), "{wanted} in {ixml}");
    }
    assert!(!ixml.contains("Coil"));
}

#[test]
fn an_unknown_track_name_gets_the_list_of_names() {
    let said = with_take().exits(2, "process take.wav -o out.wav --reference-channel Fan");
    assert!(said.contains(r#"1 "Coil", 2 "Boom", 3 "Zoë & Al""#), "{said}");
}

#[test]
fn the_chunks_of_a_big_endian_file_are_turned_round() {
    let big = |id: &str, body: &[u8]| {
        [id.as_bytes(), &(body.len() as u32).to_be_bytes(), body, &[0][..body.len() % 2]].concat()
    };
    let numbers =
        |numbers: &[u32]| numbers.iter().flat_map(|number| number.to_be_bytes()).collect::<Vec<_>>();
    let mut time = bext("");
    time[338..342].reverse();
    let chunks = [
        big("fmt ", &numbers(&[0x1_0001, 8000, 16_000, 0x2_0010])),
        big("bext", &time),
        big("data", &[0; 100]),
        big("cue ", &[&numbers(&[1, 7, 40])[..], b"data", &numbers(&[0, 0, 40])].concat()),
        big("LIST", &[b"adtl", &big("labl", b"\0\0\0\x07clap\0")[..]].concat()),
    ];
    let scratch = Scratch::new();
    scratch.write("take.wav", big("RIFX", &[b"WAVE", &chunks.concat()[..]].concat()));
    scratch.pass_through("take.wav");
    for (id, body) in [("bext", bext("")), ("cue ", cue()), ("LIST", labels())] {
        assert_eq!(find_chunk(&scratch.read("out.wav"), id), Some(&body[..]), "{id}");
    }
}

#[test]
fn a_chunk_past_the_limit_is_left_out_with_a_warning() {
    let scratch = Scratch::new();
    let chunks = [
        format(1, 1, 8000, 16),
        chunk("id3 ", &vec![0; 17 << 20]),
        chunk("cue ", &cue()),
        chunk("data", &[0; 8]),
    ];
    scratch.write("take.wav", riff(&[&chunks.concat()]));
    assert_eq!(scratch.pass_through("take.wav"), ["metadata_dropped"]);
    assert_eq!(find_chunk(&scratch.read("out.wav"), "cue "), Some(&cue()[..]));
}

#[test]
fn measured_levels_are_not_carried_over() {
    let bext_with = |level: i16| {
        let mut body = bext("");
        body[346] = 2;
        body[412..422].copy_from_slice(&level.to_le_bytes().repeat(5));
        body
    };
    let frame = |id: &str, text: &str| {
        [id.as_bytes(), &(text.len() as u32).to_be_bytes(), &[0; 2], text.as_bytes()].concat()
    };
    let id3_with = |frames: &[Vec<u8>]| {
        let mut tag = [&b"ID3\x03\0\0\0\0\0\x64"[..], &frames.concat()].concat();
        tag.resize(110, 0);
        tag
    };
    let (title, gain) = (frame("TIT2", "\0Take"), frame("TXXX", "\0REPLAYGAIN_TRACK_GAIN\0-3 dB"));
    let ixml = "<BWFXML><LOUDNESS><LOUDNESS_VALUE>-23</LOUDNESS_VALUE></LOUDNESS><NOTE>LOUDNESS</NOTE><BEXT>\
                <BWF_LOUDNESS_RANGE/><BWF_MAX_TRUE_PEAK_LEVEL>-1</BWF_MAX_TRUE_PEAK_LEVEL></BEXT></BWFXML>";
    let axml = r#"<a><loudnessMetadata method="R128"><b>-23</b></loudnessMetadata></a>"#;
    let scratch = Scratch::new();
    let chunks = [
        chunk("bext", &bext_with(-2300)),
        format(1, 1, 8000, 16),
        chunk("data", &[0; 8]),
        chunk("iXML", ixml.as_bytes()),
        chunk("axml", axml.as_bytes()),
        chunk("id3 ", &id3_with(&[gain, title.clone()])),
    ];
    scratch.write("take.wav", riff(&[&chunks.concat()]));
    scratch.pass_through("take.wav");
    let output = scratch.read("out.wav");
    let text = |id| String::from_utf8_lossy(find_chunk(&output, id).unwrap()).replace(' ', "");
    assert_eq!(find_chunk(&output, "bext"), Some(&bext_with(0x7fff)[..]));
    assert_eq!(text("iXML"), "<BWFXML><NOTE>LOUDNESS</NOTE><BEXT><BWF_LOUDNESS_RANGE/></BEXT></BWFXML>");
    assert_eq!(text("axml"), "<a></a>");
    assert_eq!(find_chunk(&output, "id3 "), Some(&id3_with(&[title])[..]));
}
