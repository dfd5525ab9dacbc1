//! Arithmetic on whole signals.

use std::f64::consts::PI;

use realfft::RealFftPlanner;

pub fn rms(audio: &[f32]) -> f32 {
    (audio.iter().map(|&sample| f64::from(sample).powi(2)).sum::<f64>() / audio.len().max(1) as f64).sqrt()
        as f32
}

/// How much louder `audio` is than `other`.
pub fn decibels(audio: &[f32], other: &[f32]) -> f64 {
    20.0 * (f64::from(rms(audio)) / f64::from(rms(other))).log10()
}

pub fn scaled(audio: &[f32], gain: f32) -> Vec<f32> {
    audio.iter().map(|sample| sample * gain).collect()
}

/// Silence stays silent.
pub fn at_rms(audio: &[f32], level: f32) -> Vec<f32> {
    scaled(audio, level / rms(audio).max(1e-30))
}

pub fn sum(audio: &[f32], other: &[f32]) -> Vec<f32> {
    assert_eq!(audio.len(), other.len(), "signals of different lengths");
    audio.iter().zip(other).map(|(one, other)| one + other).collect()
}

pub fn difference(audio: &[f32], other: &[f32]) -> Vec<f32> {
    sum(audio, &scaled(other, -1.0))
}

/// Moves a signal later, or earlier if `frames` is negative, keeping its length.
pub fn delayed(audio: &[f32], frames: i64) -> Vec<f32> {
    (0..audio.len() as i64).map(|frame| sample_at(audio, frame - frames)).collect()
}

fn sample_at(audio: &[f32], frame: i64) -> f32 {
    usize::try_from(frame).ok().and_then(|frame| audio.get(frame)).copied().unwrap_or(0.0)
}

/// Plays a signal faster by `ppm` parts per million, keeping its length. A reference treated so runs
/// ever further ahead of its primary.
pub fn drifted(audio: &[f32], ppm: f64) -> Vec<f32> {
    const TAPS: usize = 96;
    const PHASES: usize = 4096;
    let kernels: Vec<[f32; TAPS]> = (0..PHASES)
        .map(|phase| {
            std::array::from_fn(|tap| {
                let angle = PI * (tap as f64 - (TAPS / 2) as f64 - phase as f64 / PHASES as f64);
                let sinc = if angle == 0.0 { 1.0 } else { angle.sin() / angle };
                (sinc * (angle / (TAPS + 2) as f64).cos().powi(4)) as f32
            })
        })
        .collect();
    let padded = [&[0.0; TAPS / 2], audio, &[0.0; TAPS]].concat();
    (0..audio.len())
        .map(|frame| {
            let place = (frame as f64 * (1.0 + ppm * 1e-6) * PHASES as f64).round() as usize;
            let near = padded.get(place / PHASES..).unwrap_or_default();
            near.iter().zip(&kernels[place % PHASES]).map(|(sample, weight)| sample * weight).sum()
        })
        .collect()
}

/// Convolves a signal with a path, keeping its length.
pub fn through(audio: &[f32], path: &[f32]) -> Vec<f32> {
    let size = (4 * path.len()).next_power_of_two().max(4096);
    let mut planner = RealFftPlanner::<f64>::new();
    let (forward, inverse) = (planner.plan_fft_forward(size), planner.plan_fft_inverse(size));
    let transform = |part: &[f32]| {
        let (mut padded, mut spectrum) = (forward.make_input_vec(), forward.make_output_vec());
        padded.iter_mut().zip(part).for_each(|(slot, &sample)| *slot = f64::from(sample));
        forward.process(&mut padded, &mut spectrum).expect("buffers have the planned size");
        spectrum
    };
    let response = transform(path);
    let (mut result, mut piece) = (vec![0.0; audio.len()], inverse.make_output_vec());
    let hop = size - path.len();
    for (index, part) in audio.chunks(hop).enumerate() {
        let mut spectrum = transform(part);
        spectrum.iter_mut().zip(&response).for_each(|(bin, gain)| *bin *= gain / size as f64);
        inverse.process(&mut spectrum, &mut piece).expect("buffers have the planned size");
        result[index * hop..].iter_mut().zip(&piece).for_each(|(slot, &sample)| *slot += sample as f32);
    }
    result
}
