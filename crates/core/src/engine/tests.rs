use assert_no_alloc::{AllocDisabler, assert_no_alloc};
use signals::Take;

use super::*;
use crate::canceller::Step;

/// For every unit test of the crate: inside `assert_no_alloc`, allocating or freeing aborts.
#[global_allocator]
static ALLOCATOR: AllocDisabler = AllocDisabler;

const STEREO: StreamFormat = StreamFormat { rate_hz: 48_000, primaries: 2, references: 1 };

fn engine(algorithm: Algorithm, format: StreamFormat) -> Box<Engine> {
    Box::new(Engine::new(&Settings { algorithm, ..Settings::default() }, format).unwrap())
}

#[test]
fn the_audio_path_never_allocates() {
    let take = Take::new(1, STEREO.rate_hz, 6.0);
    let source = signals::sum(&take.fan(), &take.hum(50.0));
    let mut scene =
        take.mix(take.voice(), &signals::through(&source, &take.room(0.2)), &source).with_accidents();
    scene.reference[1000] = f32::NAN;
    scene.primary[280_000..280_100].fill(1e12);
    // The second of several references turns into a copy of the primary, and back.
    let mut second = take.with_seed(2).fan();
    second[60_000..120_000].copy_from_slice(&scene.primary[60_000..120_000]);
    let [unaided, several] = [0, 3].map(|references| StreamFormat { references, ..STEREO });
    for (algorithm, format) in [
        (Algorithm::Lms, STEREO),
        (Algorithm::Nlms, STEREO),
        (Algorithm::Auto, STEREO),
        (Algorithm::Auto, unaided),
        (Algorithm::Lms, several),
        (Algorithm::Nlms, several),
        (Algorithm::Auto, several),
    ] {
        let mut engine = engine(algorithm, format);
        let (mut block, mut references) = ([0.0; 2 * 1500], [0.0; 3 * 1500]);
        assert_no_alloc(|| {
            for (index, (primary, reference)) in
                scene.primary.chunks(1500).zip(scene.reference.chunks(1500)).enumerate()
            {
                block.chunks_mut(1500).for_each(|channel| channel.copy_from_slice(primary));
                references[..1500].copy_from_slice(reference);
                references[1500..3000].copy_from_slice(&second[1500 * index..][..1500]);
                engine.process(&mut block, &references[..format.references * 1500]);
                std::hint::black_box((engine.findings(), engine.latency_frames()));
                if format == several {
                    std::hint::black_box(engine.reference_findings(2));
                    assert_eq!(engine.is_shut_out(1), (40..81).contains(&index), "block {index}");
                }
                match index {
                    175 => engine.retune(Tuning { step: Step::Fixed(1.5), frozen: false }),
                    177 => engine.retune(Tuning { step: Step::Auto, frozen: true }),
                    179 => engine.bypass(true),
                    181 => engine.reset(),
                    _ => {}
                }
            }
        });
    }
}

#[test]
fn findings_become_faults() {
    let faults = |findings: Findings| findings.faults(&[ReferenceFindings::default()], 2.5);
    assert_eq!(faults(Findings { delay_ms: Some(-2.0), ..Findings::default() }), []);
    assert_eq!(
        faults(Findings {
            step_held: true,
            diverged_at: Some(7),
            delay_ms: Some(-40.0),
            ..Findings::default()
        }),
        [
            Fault::StepHeld { bound: None },
            Fault::Diverged { frame: 7 },
            Fault::ReferenceLate { reference: Input::Reference { index: 0, count: 1 }, late_ms: 40.0 }
        ]
    );
    let references =
        [5.0, -40.0].map(|ms| ReferenceFindings { delay_ms: Some(ms), ..ReferenceFindings::default() });
    assert_eq!(
        Findings::default().faults(&references, 2.5),
        [Fault::ReferenceLate { reference: Input::Reference { index: 1, count: 2 }, late_ms: 40.0 }]
    );
}

#[test]
fn engines_of_any_latency_are_exchanged_without_a_gap_a_click_or_an_allocation() {
    let tone: Vec<f32> = (0..24_000).map(|frame| (0.021 * frame as f32).sin()).collect();
    for (from, to) in [(Algorithm::Lms, Algorithm::Auto), (Algorithm::Auto, Algorithm::Lms)] {
        let format = StreamFormat { references: 2, ..STEREO };
        let mut crossfade = Crossfade::new(engine(from, format));
        let (mut next, mut retired) = (Some(engine(to, format)), None);
        let mut output = Vec::with_capacity(tone.len());
        assert_no_alloc(|| {
            for (index, input) in tone.chunks(100).enumerate() {
                if let Some(next) = next.take_if(|_| index == 50) {
                    crossfade.replace(next);
                }
                let mut block = [0.0; 200];
                block.chunks_mut(100).for_each(|channel| channel.copy_from_slice(input));
                crossfade.process(&mut block, &[0.0; 200]);
                assert!(block[..100] == block[100..]);
                output.extend_from_slice(&block[..100]);
                retired = retired.take().or(crossfade.take_retired());
            }
        });
        assert!(retired.is_some_and(|old| old.settings.algorithm == from) && crossfade.is_ready());
        let steepest = output[1000..].windows(2).map(|pair| (pair[1] - pair[0]).abs()).fold(0.0, f32::max);
        assert!(steepest < 0.022, "{from} to {to}: a jump of {steepest}");
        assert!(output[1000..].chunks(400).all(|stretch| peak(stretch) > 0.1), "{from} to {to}: a gap");
        let delayed = &tone[20_000 - crossfade.engine().latency_frames()..];
        assert!(output[20_000..].iter().zip(delayed).all(|(output, input)| (output - input).abs() < 1e-3));
    }
}
