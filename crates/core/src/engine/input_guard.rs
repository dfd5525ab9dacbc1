//! Keeps a copy of a primary from the canceller, which would cancel the programme with it.
//!
//! A copy is a multiple of the primary, sample for sample and down to its hiss. No microphone or coil is, even while
//! the primary holds only noise. Noise that was mixed in digitally can be, in the pauses of the wanted signal, so
//! a multiple is let through if it was already there, at that gain and level, under a sound of the primary's own.
//! Before any such sound the two cannot be told apart, and the reference is shut out.

use unhum_dsp::level::{dot, energy};

use crate::StreamFormat;

/// So many samples of each block are compared, spread evenly. A copy shows in any of them.
const PROBES: usize = 32;
/// A copy leaves less than this share of a block unexplained. Higher trips on two clean pickups of one hum.
const COPY_SHARE: f64 = 1e-6;
/// It may leave up to `OWN_SHARE` if that is only the rounding of 16-bit samples: so many squared steps, with dither.
const ROUNDING_POWER: f64 = 0.6;
const SIXTEEN_BIT_STEPS: f32 = 32768.0;
/// A primary has a sound of its own where more than this share is unexplained.
const OWN_SHARE: f64 = 3e-5;
/// A gain that moves by `d` of itself in a block leaves `d² / 12`. So many times `d²` is put down to that, up to a limit.
const RAMP_SHARE: f64 = 0.25;
const MOST_RAMP_SHARE: f64 = 0.01;
/// To end a copy, that sound must be this many times the most that its dither could be,
const OVER_DITHER: f64 = 30.0;
/// and last this long. Shorter resumes sooner, and lets the copy in at a click or a step of its gain.
const RELEASE_SECONDS: f64 = 0.05;
/// How much of the primary's own sound the noise's gain is learnt from. Longer is surer, and slower to follow.
const MEMORY_SECONDS: f64 = 5.0;
/// No block counts as if less than this share of it were the primary's own, so that no few blocks decide.
const LEAST_OWN_SHARE: f64 = 0.25;
/// A multiple is that noise if its gain is within this share, and it is at most so many times its loudest block.
const GAIN_TOLERANCE: f64 = 0.15;
const LEVEL_TOLERANCE: f64 = 2.0;
/// The noise must have lasted as long as so many of its loudest blocks, which the fade into a copy does not.
const FEWEST_BLOCKS: f64 = 8.0;
/// A shorter copy is not worth a warning.
const NOTABLE_SECONDS: f64 = 0.25;

/// The least-squares fit of a primary as a multiple of a reference.
#[derive(Clone, Copy, Default)]
pub struct ScalarFit {
    pub primary_energy: f64,
    reference_energy: f64,
    product: f64,
}

impl ScalarFit {
    /// Takes in more of both, equally long.
    #[inline(always)]
    pub fn add(&mut self, primary: &[f32], reference: &[f32]) {
        self.primary_energy += energy(primary);
        self.reference_energy += energy(reference);
        self.product += dot(primary, reference);
    }

    pub fn gain(&self) -> f64 {
        if self.reference_energy > 0.0 { self.product / self.reference_energy } else { 0.0 }
    }

    /// The energy of the primary that the multiple leaves.
    pub fn unexplained(&self) -> f64 {
        self.primary_energy - self.gain() * self.product
    }
}

/// What a reference has been to a primary while that had a sound of its own.
#[derive(Clone, Copy, Default)]
struct KnownNoise {
    /// The sums of a fit in which each block counts by how little covers the noise.
    weighted_product: f64,
    weighted_energy: f64,
    energy: f64,
    peak_energy: f64,
    /// The last block is held back, as a copy may have begun within it.
    last: ScalarFit,
}

impl KnownNoise {
    fn learn(&mut self, block: ScalarFit, kept: f64) {
        let block = std::mem::replace(&mut self.last, block);
        let cover = block.unexplained().max(LEAST_OWN_SHARE * block.primary_energy).max(f64::MIN_POSITIVE);
        self.weighted_product = kept * self.weighted_product + block.product / cover;
        self.weighted_energy = kept * self.weighted_energy + block.reference_energy / cover;
        self.energy = kept * self.energy + block.reference_energy;
        self.peak_energy = (kept * self.peak_energy).max(block.reference_energy);
    }

    fn has_gain(&self, gain: f64) -> bool {
        let expected = gain * self.weighted_energy;
        self.energy > FEWEST_BLOCKS * self.peak_energy
            && (self.weighted_product - expected).abs() < GAIN_TOLERANCE * expected.abs()
    }

    fn explains(&self, block: ScalarFit) -> bool {
        self.has_gain(block.gain()) && block.reference_energy < LEVEL_TOLERANCE * self.peak_energy
    }
}

/// One reference against one primary.
#[derive(Clone, Copy, Default)]
struct Pairing {
    noise: KnownNoise,
    /// The block in which the last copy was found.
    found: ScalarFit,
    /// How much longer the two must differ for it to have ended. Zero where there is none.
    release_seconds: f64,
    copied_seconds: f64,
    last_gain: f64,
}

impl Pairing {
    fn is_copy(&self) -> bool {
        self.release_seconds > 0.0
    }

    #[inline(always)]
    fn hear(&mut self, primary: &[f32; PROBES], reference: &[f32; PROBES], seconds: f64) {
        let mut block = ScalarFit::default();
        block.add(primary, reference);
        let dither = if self.is_copy() {
            self.found.unexplained().max(COPY_SHARE * self.found.primary_energy)
        } else {
            0.0
        };
        let moved = std::mem::replace(&mut self.last_gain, block.gain()) / block.gain() - 1.0;
        let least_own =
            (OWN_SHARE + (RAMP_SHARE * moved * moved).min(MOST_RAMP_SHARE)) * block.primary_energy;
        if block.unexplained() > least_own.max(OVER_DITHER * dither) {
            self.noise.learn(block, 1.0 - seconds / MEMORY_SECONDS);
            self.release_seconds = (self.release_seconds - seconds).max(0.0);
        } else if self.is_copy() {
            self.copied_seconds += seconds;
            if block.unexplained() < least_own {
                self.release_seconds = RELEASE_SECONDS;
            }
        } else if is_multiple(block, primary, reference) && !self.noise.explains(block) {
            if !self.has_been_copy() {
                self.copied_seconds = 0.0;
            }
            (self.found, self.release_seconds, self.noise.last) =
                (block, RELEASE_SECONDS, ScalarFit::default());
        }
    }

    /// Noise that opened the stream bare was no copy after all.
    fn has_been_copy(&self) -> bool {
        self.copied_seconds >= NOTABLE_SECONDS && (self.is_copy() || !self.noise.has_gain(self.found.gain()))
    }
}

#[inline(always)]
fn is_multiple(block: ScalarFit, primary: &[f32; PROBES], reference: &[f32; PROBES]) -> bool {
    let share = block.unexplained() / block.primary_energy;
    let is_rounding = || {
        let left = share * block.primary_energy.min(block.reference_energy) / PROBES as f64;
        left * f64::from(SIXTEEN_BIT_STEPS).powi(2) < ROUNDING_POWER
            && primary.iter().chain(reference).all(|sample| (sample * SIXTEEN_BIT_STEPS).fract() == 0.0)
    };
    // The last sample or two of a block, after silence, are a multiple of any others.
    (share < COPY_SHARE || share < OWN_SHARE && is_rounding())
        && primary.iter().filter(|&&sample| sample != 0.0).count() >= PROBES / 2
}

/// The input guard of an engine. Ordinary references pass bit for bit, with no latency, however they are cut.
pub struct InputGuard {
    stride: usize,
    block_seconds: f64,
    position: usize,
    /// This block's probes of each primary, and of their sum where there are several: a mono side chain holds that.
    primaries: Vec<[f32; PROBES]>,
    references: Vec<WatchedReference>,
}

#[derive(Clone)]
struct WatchedReference {
    probes: [f32; PROBES],
    pairings: Vec<Pairing>,
    is_copy: bool,
    is_barred: bool,
}

impl InputGuard {
    /// `block_frames` is a multiple of 32.
    pub fn new(format: StreamFormat, block_frames: usize) -> Self {
        let compared = format.primaries + usize::from(format.primaries > 1);
        let reference = WatchedReference {
            probes: [0.0; PROBES],
            pairings: vec![Pairing::default(); compared],
            is_copy: false,
            is_barred: false,
        };
        Self {
            stride: block_frames / PROBES,
            block_seconds: block_frames as f64 / f64::from(format.rate_hz),
            position: 0,
            primaries: vec![[0.0; PROBES]; compared],
            references: vec![reference; format.references],
        }
    }

    /// Silences the references that are copies, in `frames` that do not pass the end of a block. Tells whether a
    /// new copy showed at that end, which the canceller has then just heard.
    #[inline(always)]
    pub fn apply(&mut self, primaries: &[f32], references: &mut [f32], frames: usize) -> bool {
        let (stride, position) = (self.stride, self.position);
        let probe = |probes: &mut [f32; PROBES], samples: &[f32]| {
            for index in position.div_ceil(stride)..(position + frames).div_ceil(stride) {
                probes[index] = samples[index * stride - position];
            }
        };
        self.primaries
            .iter_mut()
            .zip(primaries.chunks(frames))
            .for_each(|(probes, samples)| probe(probes, samples));
        for (reference, samples) in self.references.iter_mut().zip(references.chunks_mut(frames)) {
            probe(&mut reference.probes, samples);
            if reference.is_copy || reference.is_barred {
                samples.fill(0.0);
            }
        }
        self.position += frames;
        self.position == stride * PROBES && self.end_block()
    }

    #[inline(always)]
    fn end_block(&mut self) -> bool {
        self.position = 0;
        if let [each @ .., sum] = &mut self.primaries[..]
            && !each.is_empty()
        {
            *sum = std::array::from_fn(|index| each.iter().map(|probes| probes[index]).sum());
        }
        let mut has_begun = false;
        for reference in &mut self.references {
            for (pairing, primary) in reference.pairings.iter_mut().zip(&self.primaries) {
                pairing.hear(primary, &reference.probes, self.block_seconds);
            }
            let is_copy = reference.pairings.iter().any(Pairing::is_copy);
            has_begun |= is_copy && !reference.is_copy;
            reference.is_copy = is_copy;
        }
        has_begun
    }

    /// Shuts a reference out whatever it is found to hold, or stops doing so.
    pub fn bar(&mut self, reference: usize, is_barred: bool) {
        self.references[reference].is_barred = is_barred;
    }

    pub fn is_shut_out(&self, reference: usize) -> bool {
        self.references[reference].is_copy || self.references[reference].is_barred
    }

    /// Whether a reference has been a copy for long enough to tell the user.
    pub fn has_been_copy(&self, reference: usize) -> bool {
        self.references[reference].pairings.iter().any(Pairing::has_been_copy)
    }

    pub fn reset(&mut self) {
        self.position = 0;
        for reference in &mut self.references {
            reference.pairings.fill(Pairing::default());
            reference.is_copy = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use signals::{Take, delayed, scaled, sum};

    use super::*;

    const RATE_HZ: u32 = 16_000;
    const SECOND: usize = RATE_HZ as usize;
    const BLOCK_FRAMES: usize = 64;

    /// The stretches in which the reference is shut out, and whether the user would be told.
    fn shut_out(primaries: &[&[f32]], reference: &[f32]) -> (Vec<Range<usize>>, bool) {
        let format = StreamFormat { rate_hz: RATE_HZ, primaries: primaries.len(), references: 1 };
        let (mut guard, mut stretches) = (InputGuard::new(format, BLOCK_FRAMES), Vec::<Range<usize>>::new());
        for start in (0..reference.len()).step_by(BLOCK_FRAMES) {
            let block = start..start + BLOCK_FRAMES;
            match stretches.last_mut() {
                _ if !guard.is_shut_out(0) => {}
                Some(last) if last.end == start => last.end = block.end,
                _ => stretches.push(block.clone()),
            }
            let heard: Vec<_> =
                primaries.iter().flat_map(|primary| &primary[block.clone()]).copied().collect();
            guard.apply(&heard, &mut reference[block].to_vec(), BLOCK_FRAMES);
        }
        (stretches, guard.has_been_copy(0))
    }

    fn sixteen_bits(audio: &[f32]) -> Vec<f32> {
        audio.iter().map(|sample| (sample * 32768.0).round() / 32768.0).collect()
    }

    #[test]
    fn the_fit_finds_a_known_gain_and_remainder() {
        let mut fit = ScalarFit::default();
        fit.add(&[-1.0, -1.0, 3.0], &[2.0, 2.0, 0.0]);
        assert_eq!((fit.gain(), fit.unexplained()), (-0.5, 9.0));
    }

    #[test]
    fn a_copy_is_shut_out_from_its_start_to_its_end_whatever_came_before() {
        let copied = 2 * SECOND + 21..5 * SECOND;
        for seed in 1..=6 {
            let take = Take::new(seed, RATE_HZ, 6.0);
            for (scene, gain, earlier_gain) in [
                (take.duct_scene(24), 1.0, 1.0),
                (take.duct_scene(24), -0.01, 0.0),
                (take.hum_scene(take.music(), 50.0), 3.0, 1e-4),
                (take.clean_scene(take.held_notes(), &take.fan()), -1.0, 1.0),
            ] {
                let mut reference = scaled(&scene.reference, earlier_gain);
                reference[copied.clone()].copy_from_slice(&scaled(&scene.primary[copied.clone()], gain));
                let (stretches, is_told) = shut_out(&[&scene.primary], &reference);
                let [Range { start, end }] = stretches[..] else { panic!("{seed}, {gain}: {stretches:?}") };
                assert!(
                    (copied.start..copied.start + 2 * BLOCK_FRAMES).contains(&start),
                    "{seed}, {gain}: {start}"
                );
                assert!(
                    (copied.end..copied.end + SECOND / 2).contains(&end) && is_told,
                    "{seed}, {gain}: {end}"
                );
            }
        }
    }

    #[test]
    fn a_rounded_copy_stays_shut_out_through_the_pauses() {
        for seed in 1..=6 {
            let voice = sixteen_bits(&Take::new(seed, RATE_HZ, 6.0).voice());
            let (stretches, _) = shut_out(&[&voice], &sixteen_bits(&scaled(&voice, -0.05)));
            let first_word = voice.iter().position(|sample| sample.abs() > 0.1).unwrap();
            let [Range { start, end }] = stretches[..] else { panic!("{seed}: {stretches:?}") };
            assert!(start < first_word + SECOND / 20 && end == voice.len(), "{seed}: {stretches:?}");
        }
    }

    #[test]
    fn a_copy_stays_shut_out_while_its_fader_moves() {
        let music = Take::new(1, RATE_HZ, 4.0).music();
        let fader = |frame: usize| (3.0 * (frame.saturating_sub(SECOND) as f32 / 4000.0).sin()).exp();
        let faded: Vec<_> = music.iter().enumerate().map(|(frame, sample)| sample * fader(frame)).collect();
        let (stretches, _) = shut_out(&[&music], &faded);
        assert!(stretches.len() == 1 && stretches[0].end == music.len(), "{stretches:?}");
    }

    #[test]
    fn the_mono_mix_of_two_primaries_is_a_copy() {
        let take = Take::new(1, RATE_HZ, 1.0);
        let (left, right) = (take.voice(), take.music());
        let (stretches, _) = shut_out(&[&left, &right], &scaled(&sum(&left, &right), 0.5));
        assert!(matches!(stretches[..], [Range { start: BLOCK_FRAMES, end: SECOND }]), "{stretches:?}");
    }

    #[test]
    fn noise_alone_through_any_path_passes() {
        for seed in 1..=6 {
            let take = Take::new(seed, RATE_HZ, 4.0);
            let (floor, fan, sine) = (take.hiss(1e-4), take.fan(), take.mains_sine(50.0));
            let mut pairs = vec![(scaled(&delayed(&fan, 1), 0.5), fan), (delayed(&sine, 3), sine.clone())];
            for scene in [
                take.fan_scene(floor.clone(), &[1.0]),
                take.hum_scene(floor.clone(), 60.0),
                take.mix(floor, &scaled(&sine, 0.2), &sine),
            ] {
                pairs.push((sixteen_bits(&scene.primary), sixteen_bits(&scene.reference)));
                pairs.push((scene.primary, scaled(&scene.reference, 1e-3)));
            }
            for (index, (primary, reference)) in pairs.iter().enumerate() {
                assert_eq!(shut_out(&[primary], reference), (vec![], false), "seed {seed}, pair {index}");
            }
        }
    }

    #[test]
    fn noise_that_was_mixed_in_is_shut_out_only_until_the_primary_first_sounds() {
        for seed in 1..=6 {
            let take = Take::new(seed, RATE_HZ, 8.0);
            let mut wanted = take.unbroken_voice();
            [0..SECOND, 3 * SECOND..5 * SECOND, 6 * SECOND..8 * SECOND]
                .into_iter()
                .for_each(|pause| wanted[pause].fill(0.0));
            for (noise, gain) in
                [(take.fan(), 1.0), (take.fan(), -0.1), (take.fan(), 20.0), (take.hum(50.0), 0.2)]
            {
                let (stretches, is_told) = shut_out(&[&sum(&wanted, &scaled(&noise, gain))], &noise);
                let is_brief = stretches.iter().all(|stretch| stretch.end < SECOND + SECOND / 5);
                assert!(is_brief && !is_told, "{seed}, {gain}: {stretches:?}");
            }
        }
    }
}
