//! Looks for the primary's wanted signal in the reference.

use std::ops::Range;

use unhum_dsp::{
    correlation::{phase_difference, strongest_lag},
    fft::{Complex32, Fft},
};

use super::{
    band::{BandHistory, QUIET_RISE},
    phases::SIGNIFICANCE,
};

/// The wanted signal stands out of a bin where it has this many times the power of the lulls.
const WANTED_RISE: f32 = 4.0;
/// It must do so in about this many frames, since one knock reaches both channels too.
const FEWEST_FRAMES: f32 = 5.0;
/// The share of a frame by which the voice may reach the reference after the primary.
const LEAK_REACH: f64 = 0.3;
/// Within this share of a frame, a sound reaches both channels at once.
const AT_ONCE: f64 = 0.006;
/// A reference that was moved by more than this share of a frame had a recorder's offset, and not only a room's delay.
const LONGEST_FLIGHT: f64 = 0.45;

pub struct VoiceLeak {
    /// Unit phasors, summed in each bin.
    sums: Vec<Complex32>,
    /// How many of them each frame gave.
    counts: Vec<f32>,
}

impl VoiceLeak {
    pub fn new(size: usize, frames: usize) -> Self {
        Self { sums: vec![Complex32::ZERO; size / 2 + 1], counts: vec![0.0; frames] }
    }

    /// Adds up the phase of the reference against the primary's wanted signal, wherever that stands out.
    /// The wanted signal is what a path learnt in the primary's lulls leaves over.
    pub fn add(&mut self, heard: &BandHistory, source: &BandHistory, bins: Range<usize>) {
        let sums = &mut self.sums[bins];
        let mut fits = vec![(Complex32::ZERO, f32::MIN_POSITIVE, 0.0); sums.len()];
        let mut total_weight = 0.0;
        for ((heard, source), rise) in heard.rows.iter().zip(&source.rows).zip(&heard.rises) {
            let weight = rise.clamp(1.0, 1e6).powi(-2);
            total_weight += weight;
            for (((cross, source_power, lull_power), heard), source) in
                fits.iter_mut().zip(*heard).zip(*source)
            {
                *cross += heard * source.conj() * weight;
                *source_power += source.norm_sqr() * weight;
                *lull_power += heard.norm_sqr() * weight;
            }
        }
        for frame in (0..heard.rows.len()).filter(|&frame| heard.rises[frame] > QUIET_RISE) {
            let cells = heard.rows[frame].iter().zip(source.rows[frame]);
            for ((sum, (cross, source_power, lull_power)), (heard, source)) in
                sums.iter_mut().zip(&fits).zip(cells)
            {
                let wanted = heard - cross / source_power * source;
                if wanted.norm_sqr() * total_weight > WANTED_RISE * lull_power {
                    *sum += phase_difference(*source, wanted);
                    self.counts[frame] += 1.0;
                }
            }
        }
    }

    /// How well one delay explains all the phases, from 0 to 1. Zero where that is chance, or no voice.
    /// The reference has been delayed by `moved_frames` since it was recorded.
    pub fn strength(mut self, has_steady_noise: bool, moved_frames: i64) -> f32 {
        let size = 2 * (self.sums.len() - 1);
        let mut lags = vec![0.0; size];
        Fft::new(size).inverse(&mut self.sums, &mut lags);
        let (lag, both_sides) = strongest_lag(&lags);
        let (peak, count) = (both_sides / 2.0, self.counts.iter().sum::<f32>());
        let spread =
            count * count > FEWEST_FRAMES * self.counts.iter().map(|count| count * count).sum::<f32>();
        // A voice reaches the primary first, and a second noise the reference. Crosstalk reaches both at
        // once, but so may a noise that comes and goes, unless a steady one is there beside it.
        let earliest = if has_steady_noise { -AT_ONCE } else { AT_ONCE };
        // Those are times as recorded. After a recorder's offset, all that is known is that the noise now comes at once.
        let times = match moved_frames as f64 / size as f64 {
            moved if moved.abs() < LONGEST_FLIGHT => earliest + moved..LEAK_REACH + moved.max(0.0),
            _ => AT_ONCE..LEAK_REACH,
        };
        let in_time = times.contains(&(lag as f64 / size as f64));
        if spread && in_time && peak > SIGNIFICANCE * (count / 2.0).sqrt() { peak / count } else { 0.0 }
    }
}
