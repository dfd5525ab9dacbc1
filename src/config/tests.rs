use std::{fs, path::Path};

use proptest::{prelude::*, test_runner::RngSeed};
use unhum_core::{Error, StreamFormat, limits};

use super::*;

const EXAMPLE: &str =
    "# Mine\nalgorithm = \"lms\"\ntaps = 256\nstep = 0.002  # small\n\n[live]\ninput = \"Scarlett\"\n";

fn config(text: &str) -> Config {
    Config::parse(text, "my.toml").unwrap()
}

#[test]
fn every_shipped_config_loads_without_a_warning() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("configs");
    let paths = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let tomls: Vec<_> = paths.filter(|path| path.extension() == Some("toml".as_ref())).collect();
    assert!(tomls.len() >= 3);
    for path in tomls {
        assert_eq!(Config::load(path).unwrap().warnings(), []);
    }
    assert_eq!(Config::load(folder.join("auto.toml")).unwrap().settings().unwrap(), Settings::default());
}

#[test]
fn every_key_is_read_into_its_own_field() {
    let text = r#"
        algorithm = "nlms"
        taps = 1_024
        step = 1
        mains = 16.7
        primary_channel = [1, "Boom"]
        reference_channel = 2
        no_reference = false
        causal = true
        keep_channels = false
        unguarded = true
        force = false
        json = true
        [live]
        input = "in"
        output = "out"
        host = "jack"
        rate = 96000
        buffer = 64
        record = 'C:\takes\1.wav'
        seconds = 2.5
        reconnect = true
    "#;
    let expected = Config {
        algorithm: Some(Algorithm::Nlms),
        taps: Some(1024),
        step: Some(Step::Fixed(1.0)),
        mains: Some(16.7),
        primary_channel: Some(vec![Channel::Number(1), Channel::Name("Boom".into())]),
        reference_channel: Some(Channel::Number(2)),
        reference_channels: None,
        no_reference: Some(false),
        causal: Some(true),
        keep_channels: Some(false),
        unguarded: Some(true),
        force: Some(false),
        json: Some(true),
        live: LiveConfig {
            input: Some("in".into()),
            output: Some("out".into()),
            host: Some("jack".into()),
            rate: Some(96_000),
            buffer: Some(64),
            record: Some(r"C:\takes\1.wav".into()),
            seconds: Some(2.5),
            reconnect: Some(true),
        },
    };
    assert_eq!(config(text), expected);
    assert_eq!(Config::default().overlay(&expected), expected);
    assert_eq!(expected.clone().overlay(&Config::default()), expected);
}

#[test]
fn references_are_a_number_a_name_or_a_list() {
    let (two, three, fan) = (Channel::Number(2), Channel::Number(3), Channel::Name("Fan".into()));
    for (value, references) in [
        ("2", vec![two.clone()]),
        ("[2]", vec![two.clone()]),
        ("'Fan'", vec![fan.clone()]),
        ("[3, 'Fan', '2']", vec![three.clone(), fan, two.clone()]),
        ("' 2, 3 '", vec![two, three]),
    ] {
        let file = config(&format!("reference_channel = {value}"));
        assert_eq!(file.references(), references);
        assert_eq!(config("reference_channel = [7, 8]").overlay(&file), file);
        assert_eq!(config("reference_channel = 7").overlay(&file), file);
    }
}

#[test]
fn the_docs_and_the_full_config_name_every_key() {
    let names = Config::KEYS.iter().map(|key| key.name).chain(LiveConfig::KEYS.iter().map(|key| key.name));
    for name in names {
        assert!(include_str!("../../docs/config.md").contains(&format!("`{name}`")), "{name}");
        assert!(include_str!("../../configs/auto.toml").contains(&format!("{name} = ")), "{name}");
    }
}

#[test]
fn a_config_saved_on_windows_loads() {
    assert_eq!(config(&format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n"))), config(EXAMPLE));
}

#[test]
fn a_step_or_taps_alone_selects_lms() {
    let algorithm = |text| config(text).settings().unwrap().algorithm;
    assert_eq!(algorithm(""), Algorithm::Auto);
    assert_eq!(algorithm("taps = 8"), Algorithm::Lms);
    assert_eq!(algorithm("step = 'auto'"), Algorithm::Lms);
    assert_eq!(config("step = 0.1").settings().unwrap().taps_at(48_000), 960);
    let overruled = config("algorithm = 'auto'\ntaps = 8");
    assert_eq!(overruled.settings().unwrap().algorithm, Algorithm::Auto);
    assert!(overruled.warnings()[0].message.contains("`taps` has no effect"));
}

#[test]
fn flags_win_over_the_file() {
    let merged = config("taps = 8\nstep = 0.1\nno_reference = true")
        .overlay(&config("taps = 9\nreference_channel = 2"));
    assert_eq!(merged, config("taps = 9\nstep = 0.1\nreference_channel = 2"));
    assert_eq!(merged.overlay(&config("no_reference = true")).reference_channel, None);
}

#[test]
fn mistakes_name_the_file_the_line_and_the_cure() {
    for (text, line, cure) in [
        ("taps = 8\nsetp = 0.1", 2, "did you mean `step`"),
        ("reference-channel = 2", 1, "did you mean `reference_channel`"),
        ("\u{feff}\r\n\r\nalgorithm = 'nlsm'", 3, "did you mean `nlms`"),
        ("[live]\n\nbufer = 64", 3, "did you mean `buffer`"),
        ("\n[lve]\nbuffer = 64", 2, "did you mean `live`"),
        ("input = 'x'", 1, "belongs in the [live] table"),
        ("[live]\nstep = 0.1", 2, "move it above"),
        ("live = true", 1, "write [live]"),
        ("step = \"0,002\"", 1, "write 0.002"),
        ("\nstep = 0,002", 2, "decimal point"),
        ("algorithm = lms", 1, "straight quotes"),
        ("taps =\u{a0}8", 1, r"taps =\u{a0}8"),
        ("step = nan", 1, "a number such as 0.002"),
        ("step = inf", 1, "a number such as 0.002"),
        ("step = 0", 1, "above 0"),
        ("step = -0.1", 1, "above 0"),
        ("algorithm = 'nlms'\nstep = 2", 2, "below 2"),
        ("taps = 0", 1, "from 1 to 262144"),
        ("taps = 9_000_000_000", 1, "from 1 to 262144"),
        ("taps = 1.000", 1, "whole number"),
        ("taps = [1]", 1, "single"),
        ("taps = 1\ntaps = 2", 2, "duplicate"),
        ("mains = 5", 1, "from 10 to 1000"),
        ("reference_channel = 0", 1, "counted from 1"),
        ("reference_channel = 2.3", 1, "whole number"),
        ("reference_channel = '2,'", 1, "empty"),
        ("primary_channel = []", 1, "at least one"),
        ("causal = 'yes'", 1, "true or false"),
        ("reference_channel = 2\nno_reference = true", 2, "contradicts"),
        ("live.rate = 48", 1, "from 100 to 768000"),
    ] {
        let Err(Error::Usage(message)) = Config::parse(text, "my.toml") else { panic!("{text:?} was taken") };
        assert!(
            message.starts_with(&format!("my.toml, line {line}: ")) && message.contains(cure),
            "{message}"
        );
    }
}

#[test]
fn a_file_that_is_no_config_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my.toml");
    for (bytes, cause) in [(vec![0xff, 0xfe, b't', 0], "UTF-8"), (vec![b'#'; 2 << 20], "over 1 MiB")] {
        fs::write(&path, bytes).unwrap();
        assert!(Config::load(&path).unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn audio_that_the_settings_cannot_clean_is_refused() {
    let good = StreamFormat { rate_hz: 48_000, primaries: 2, references: 1 };
    for (text, format, cause) in [
        ("taps = 8", StreamFormat { references: 0, ..good }, "needs a reference"),
        ("", StreamFormat { rate_hz: 4_000_000_000, ..good }, "sample rate"),
        ("", StreamFormat { primaries: 65_535, ..good }, "number of channels"),
        ("mains = 400", StreamFormat { rate_hz: 500, ..good }, "cannot hold"),
    ] {
        let settings = config(text).settings().unwrap();
        settings.check_for(good).unwrap();
        assert!(settings.check_for(format).unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn a_step_outside_the_trace_bound_is_refused_with_the_bound_and_a_good_step() {
    let check = |text| config(text).settings().unwrap().check_trace_bound(48_000, 0.01);
    let message = check("taps = 400\nstep = 0.5").unwrap_err().to_string();
    assert!(message.contains("2/tr(R) is 0.5") && message.contains("--step 0.0005"), "{message}");
    for text in ["taps = 400\nstep = 0.499", "step = 9\nunguarded = true", "step = 1.9\nalgorithm = 'nlms'"] {
        check(text).unwrap();
    }
}

#[test]
fn changes_are_classed_by_their_cost() {
    for (before, after, change) in [
        ("taps = 8", "taps = 8\nalgorithm = 'lms'\nstep = 'auto'", Change::None),
        ("algorithm = 'auto'", "algorithm = 'auto'\nstep = 0.1", Change::None),
        ("step = 0.1", "step = 'auto'", Change::Retune),
        ("taps = 8", "taps = 9\nstep = 0.1", Change::Rebuild),
        ("", "step = 0.1", Change::Rebuild),
        ("", "mains = 400", Change::Rebuild),
        ("", "reference_channel = 3", Change::Restart),
        ("reference_channel = 3", "reference_channel = [3]\nno_reference = false", Change::None),
        ("reference_channel = 3", "reference_channel = [3, 4]", Change::Restart),
        ("", "no_reference = true", Change::Restart),
        ("", "live.buffer = 64", Change::Restart),
    ] {
        assert_eq!(config(before).change_to(&config(after)), change, "{before:?} to {after:?}");
    }
}

#[test]
fn saving_changes_the_values_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my.toml");
    let settings = config("taps = 64\nstep = 0.00031").settings().unwrap();
    let keys = "algorithm = \"lms\"\ntaps = 64\nstep = 0.00031\n";
    let tuned = EXAMPLE.replace("256", "64").replace("0.002", "0.00031");
    for (old, new) in [
        (EXAMPLE.into(), tuned.clone()),
        (
            format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n")),
            format!("\u{feff}{}", tuned.replace('\n', "\r\n")),
        ),
        ("\u{feff}# Only a note".into(), format!("\u{feff}# Only a note\n{keys}")),
        ("[live]\nbuffer = 64\n".into(), format!("{keys}[live]\nbuffer = 64\n")),
    ] {
        fs::write(&path, old).unwrap();
        write::save(&settings, &Config::default(), &path).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), new);
    }
    fs::remove_file(&path).unwrap();
    write::save(&settings, &Config::default(), &path).unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), keys);

    let foreign = "[package]\nname = 'other'\n";
    fs::write(&path, foreign).unwrap();
    assert!(write::save(&settings, &Config::default(), &path).unwrap_err().to_string().contains("line 1"));
    assert_eq!(fs::read_to_string(&path).unwrap(), foreign);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_config_gives_valid_settings_or_a_line(at in 0..EXAMPLE.len(), cut in 0..4_usize, typed in "[ -~\n\ré]{0,3}") {
        let text = format!("{}{typed}{}", &EXAMPLE[..at], &EXAMPLE[EXAMPLE.len().min(at + cut)..]);
        match Config::parse(&text, "my.toml") {
            Ok(config) => prop_assert!(config.settings().is_ok()),
            Err(error) => prop_assert!(error.to_string().starts_with("my.toml, line ")),
        }
    }

    #[test]
    fn saved_settings_load_again(taps in limits::TAPS, exponent in -40.0..3.0_f64) {
        let step = Step::Fixed(10_f64.powf(exponent));
        let settings = Settings { algorithm: Algorithm::Lms, taps: Some(taps), step, ..Settings::default() };
        let text = write::written_into(&settings, &Config::default(), EXAMPLE, Path::new("my.toml")).unwrap();
        prop_assert_eq!(config(&text).settings().unwrap(), settings);
    }
}
