//! The engine inside your own audio callback. A loop stands in for the sound card, and plays it mains hum.
//!
//!     cargo run --release --example callback

use std::f64::consts::TAU;

use unhum::{Engine, Format, Settings};

const RATE_HZ: u32 = 48_000;
const MOST_FRAMES: usize = 256;

/// Builds a callback that takes frames of (microphone, reference) and fills a mono output.
fn make_callback() -> unhum::Result<impl FnMut(&[[f32; 2]], &mut [f32]) + Send> {
    // Everything that allocates happens here, before the audio starts.
    let format = Format { rate_hz: RATE_HZ, primaries: 1, has_reference: true };
    let mut engine = Engine::new(&Settings::default(), format)?;
    println!("the output runs {} frames behind the input", engine.latency_frames());

    Ok(move |input: &[[f32; 2]], output: &mut [f32]| {
        for (input, output) in input.chunks(MOST_FRAMES).zip(output.chunks_mut(MOST_FRAMES)) {
            let mut reference = [0.0; MOST_FRAMES];
            for ((frame, primary), reference) in input.iter().zip(&mut *output).zip(&mut reference) {
                [*primary, *reference] = *frame;
            }
            engine.process(output, &reference[..input.len()]);
        }
    })
}

fn main() -> unhum::Result<()> {
    let mut callback = make_callback()?;
    let hum = |frame: u32, phase: f64| {
        (0.1 * (TAU * 50.0 * f64::from(frame) / f64::from(RATE_HZ) + phase).sin()) as f32
    };
    for second in 0..4 {
        let frames = second * RATE_HZ..(second + 1) * RATE_HZ;
        let input: Vec<_> = frames.map(|frame| [hum(frame, 1.0), hum(frame, 0.0)]).collect();
        let mut output = vec![0.0; input.len()];
        for (input, output) in input.chunks(128).zip(output.chunks_mut(128)) {
            callback(input, output);
        }
        let peak = output.iter().fold(0.0, |peak, sample| sample.abs().max(peak));
        println!("second {second}: hum of 0.1 comes out at {peak:.5}");
    }
    Ok(())
}
