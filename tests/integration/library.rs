//! The library as its manual shows it, with one reference and with several.

use signals::{Take, wav};
use unhum::{Channel, Config, Engine, Format, Idleness, StreamFormat};

use crate::support::Scratch;

const RATE_HZ: u32 = 8000;

fn lms() -> Config {
    Config::parse("taps = 16", "test.toml").unwrap()
}

#[test]
fn a_program_for_one_reference_needs_none_of_the_wider_names() -> unhum::Result<()> {
    let (scratch, mut scene) = (Scratch::new(), Take::new(1, RATE_HZ, 4.0).duct_scene(8));
    wav::save(scratch.path("take.wav"), RATE_HZ, &[&scene.primary, &scene.reference]);
    let config = Config { reference_channel: Some(Channel::Number(2)), ..Default::default() };
    assert_eq!(Config::parse("reference_channel = 2", "test.toml")?, config);
    let summary = unhum::clean_file(&scratch.path("take.wav"), None, &scratch.path("clean.wav"), &config)?;
    assert!(summary.reference_channel == Some(2) && summary.warnings.is_empty());
    assert!(summary.noise_removed_db > Some(10.0) && summary.findings.delay_ms.is_some());

    let format = Format { rate_hz: RATE_HZ, primaries: 1, has_reference: true };
    let mut engine = Engine::new(&lms().settings()?, format)?;
    engine.process(&mut scene.primary, &scene.reference);
    assert!(engine.weights(0).len() == 16 && engine.warnings().is_empty());
    Ok(())
}

#[test]
fn several_references_are_named_in_the_config_and_told_of_in_the_summary() -> unhum::Result<()> {
    let (scratch, scene) = (Scratch::new(), Take::new(1, RATE_HZ, 4.0).duct_scene(8));
    let dead = vec![0.0; scene.primary.len()];
    wav::save(scratch.path("take.wav"), RATE_HZ, &[&scene.primary, &scene.reference, &dead]);
    let config = Config { reference_channels: Some(vec![Channel::Number(3), Channel::Number(2)]), ..lms() };
    let summary = unhum::clean_file(&scratch.path("take.wav"), None, &scratch.path("clean.wav"), &config)?;
    assert_eq!((summary.reference_channel, &summary.reference_channels[..]), (Some(3), &[3, 2][..]));
    let [silent, fan] = &summary.references[..] else { panic!("{summary:?}") };
    assert_eq!((silent.channel, silent.worth_db, silent.idle), (3, Some(0.0), Some(Idleness::Silent)));
    assert!(fan.worth_db > Some(10.0) && fan.worth_db <= summary.cancelled_db, "{summary:?}");

    let mut engine =
        Engine::new(&lms().settings()?, StreamFormat { rate_hz: RATE_HZ, primaries: 1, references: 2 })?;
    let mut output = scene.primary.clone();
    engine.process(&mut output, &[&dead[..], &scene.reference].concat());
    assert!(scene.score_causal(&output) > 10.0 && engine.reference_findings(1).subtracted_power > 0.0);
    assert!(engine.weights(0) == [0.0; 16] && engine.reference_weights(0, 1) != [0.0; 16]);
    Ok(())
}
