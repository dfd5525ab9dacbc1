//! How the predicted noise compares with the primary, in patches of time and frequency.

use std::ops::{Add, Range};

use rayon::prelude::*;

use crate::two_pass::spectra::{Matrix, Spectra, Stft, difference, octaves, power_of_two_near};

/// Longer frames part a voice from the harmonics of hum, and shorter ones show a briefer accident.
const FRAME_SECONDS: f64 = 0.04;
/// A patch is this many bins of three frames.
const PATCH_BINS: usize = 4;
/// About how many independent complex values a patch adds to those of the frames and bins beside it.
const PATCH_VALUES: f32 = 2.0;
/// Noise is taken to be there if its gain seems above this.
pub const PRESENT_GAIN: f32 = 0.5;

/// Sums over a patch.
#[derive(Clone, Copy, Default)]
pub struct PatchPowers {
    pub residual: f32,
    /// Of the residual times the noise.
    pub cross: f32,
    pub noise: f32,
}

impl PatchPowers {
    /// The residual's power if the noise were `gain` times what was predicted.
    pub fn left_at(&self, gain: f32) -> f32 {
        let change = gain - 1.0;
        // The sum is no more exact than its largest term.
        (self.residual - 2.0 * change * self.cross + change * change * self.noise).max(1e-6 * self.residual)
    }

    pub fn primary(&self) -> f32 {
        self.left_at(0.0)
    }

    /// Whether the noise is plainly there: chance seldom takes two thirds off a patch.
    pub fn cancels(&self) -> bool {
        self.primary() > 3.0 * self.residual
    }
}

impl Add for PatchPowers {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            residual: self.residual + other.residual,
            cross: self.cross + other.cross,
            noise: self.noise + other.noise,
        }
    }
}

/// The gain that some patches give the noise, each counting by the inverse of its residual.
#[derive(Clone, Copy)]
pub struct GainEstimate {
    pub gain: f32,
    /// The logarithm of the likelihood falls by this times the square of an error in `gain`.
    pub information: f32,
}

impl GainEstimate {
    pub fn of(patches: &[PatchPowers]) -> Self {
        let (mut pull, mut information) = (0.0, 1e-20);
        for patch in patches {
            let weight = PATCH_VALUES / (patch.residual + 1e-20);
            (pull, information) = (pull + weight * patch.cross, information + weight * patch.noise);
        }
        Self { gain: 1.0 + pull / information, information }
    }
}

/// The logarithm of how much likelier `gain` makes some patches than a gain of one does.
pub fn evidence(patches: &[PatchPowers], gain: f32) -> f32 {
    let ratio = |patch: &PatchPowers| (patch.residual + 1e-20) / (patch.left_at(gain) + 1e-20);
    PATCH_VALUES * patches.iter().map(|patch| ratio(patch).ln()).sum::<f32>()
}

pub struct Comparison {
    pub stft: Stft,
    noise: Spectra,
    pub patches: Matrix<PatchPowers>,
}

impl Comparison {
    pub fn new(rate_hz: f64, primary: &[f32], noise: &[f32]) -> Self {
        let stft = Stft::new(power_of_two_near(FRAME_SECONDS * rate_hz).max(32));
        let (residual, noise) = (stft.spectra(&difference(primary, noise)), stft.spectra(noise));
        let (frames, count) = (noise.frames(), noise.bins / PATCH_BINS);
        let mut single = Matrix::<PatchPowers>::new(frames, count);
        single.cells.par_chunks_mut(count).enumerate().with_min_len(64).for_each(|(frame, row)| {
            let [errors, noise] = [&residual, &noise].map(|grid| grid.row(frame).as_chunks::<PATCH_BINS>().0);
            for (patch, (errors, noise)) in row.iter_mut().zip(errors.iter().zip(noise)) {
                for (error, own) in errors.iter().zip(noise) {
                    patch.residual += error.norm_sqr();
                    patch.cross += error.re * own.re + error.im * own.im;
                    patch.noise += own.norm_sqr();
                }
            }
        });
        let mut patches = single.clone();
        for (to, from) in [(count, 0), (0, count)] {
            patches.cells[to..]
                .iter_mut()
                .zip(&single.cells[from..])
                .for_each(|(sum, own)| *sum = *sum + *own);
        }
        Self { stft, noise, patches }
    }

    /// The patches of each band of about an octave.
    pub fn bands(&self) -> Vec<Range<usize>> {
        octaves(2, self.patches.bins)
    }

    /// The audio of the noise in the chosen bands of each frame.
    pub fn part(&self, chosen: &Matrix<bool>, frames: usize) -> Vec<f32> {
        let bands = self.bands();
        self.stft.synthesise(frames, |frame, spectrum| {
            spectrum.fill(Default::default());
            for (band, _) in bands.iter().zip(chosen.row(frame)).filter(|(_, is_chosen)| **is_chosen) {
                let bins = PATCH_BINS * band.start..PATCH_BINS * band.end;
                spectrum[bins.clone()].copy_from_slice(&self.noise.row(frame)[bins]);
            }
        })
    }
}
