//! Undoing the wanted signal's leak into the reference.
//!
//! With a path `H` and a leak `G`, cancelling leaves `e = (1 − H·G)·s` of the wanted signal `s`. The noise source
//! has nothing in common with `e`, so whatever of the reference `e` predicts is leak, and must not be subtracted.

use rayon::prelude::*;
use unhum_dsp::{fft::Complex32, slices::copy_padded};

use crate::two_pass::{
    path,
    path::{Path, PathInput},
    spectra::{Spectra, add_scaled, vectorised},
};

/// Time is cut into this many parts, and a leak must show in half of them.
const PARTS: usize = 12;
/// A part shows a leak if it agrees with the others by this many standard deviations.
const AGREEMENT_SIGMAS: f32 = 3.0;

/// Takes the leak of `cleaned` into one reference out of `noise`, to which `path` has carried it.
/// Tells whether there was one.
pub fn undo(input: &PathInput, path: &Path, cleaned: &[f32], noise: &mut [f32]) -> bool {
    if !is_steady_leak(&input.stft.spectra(input.aligned()), &input.stft.spectra(cleaned)) {
        return false;
    }
    let pad = |signal: &[f32], layout: path::PathLayout| {
        let mut padded = vec![0.0; signal.len() + layout.taps];
        copy_padded(signal, -(layout.history() as i64), &mut padded);
        padded
    };
    let wanted = PathInput::new(input.layout, pad(cleaned, input.layout));
    let leak = path::fit(&[(&wanted, None)], input.aligned(), &(0..cleaned.len()));
    add_scaled(noise, -1.0, &path.filter(&pad(&leak.noise, path.layout)));
    true
}

/// Noise that was left in the result follows the reference too, but only here and there, or now one way and now
/// the other. A leak follows it in the same way throughout.
fn is_steady_leak(reference: &Spectra, cleaned: &Spectra) -> bool {
    let (frames, bins) = (reference.frames(), reference.bins);
    let part = |part: usize| {
        let (mut cross, mut chance) = (vec![Complex32::ZERO; bins], vec![1e-30; bins]);
        for frame in part * frames / PARTS..(part + 1) * frames / PARTS {
            let cells = reference.row(frame).iter().zip(cleaned.row(frame));
            vectorised!(
                for ((cross, chance), (own, other)) in cross.iter_mut().zip(&mut chance).zip(cells) {
                    *cross += own * other.conj();
                    *chance += own.norm_sqr() * other.norm_sqr();
                }
            );
        }
        cross.iter().zip(chance).map(|(cross, chance): (_, f32)| cross / chance.sqrt()).collect()
    };
    let parts: Vec<Vec<Complex32>> = (0..PARTS).into_par_iter().map(part).collect();
    let total: Vec<Complex32> = (0..bins).map(|bin| parts.iter().map(|part| part[bin]).sum()).collect();
    let sigmas = |part: &Vec<Complex32>| {
        let (mut agreement, mut variance) = (0.0, 1e-20);
        for (own, total) in part.iter().zip(&total) {
            // Only bins in which the others clearly see something have a say.
            let others = total - own;
            if others.norm_sqr() > 3.0 * PARTS as f32 {
                agreement += (own * others.conj()).re;
                variance += others.norm_sqr();
            }
        }
        agreement / variance.sqrt()
    };
    2 * parts.iter().filter(|part| sigmas(part) > AGREEMENT_SIGMAS).count() >= PARTS
}

#[cfg(test)]
mod tests {
    use signals::{Take, delayed, scaled, sum};

    use super::*;
    use crate::two_pass::spectra::Stft;

    #[test]
    fn sees_a_voice_that_is_in_the_reference_throughout_and_none_that_is_not() {
        let (take, stft) = (Take::new(1, 8000, 12.0), Stft::new(512));
        let voice = take.unbroken_voice();
        let leaks = |gain: f32| {
            let reference = sum(&take.fan(), &scaled(&delayed(&voice, 20), gain));
            is_steady_leak(&stft.spectra(&reference), &stft.spectra(&voice))
        };
        assert!(leaks(0.5) && !leaks(0.0));
    }
}
