//! From stored samples to the f32 that cancellers work in, and back.
//!
//! The way back applies only the *change* to the stored sample, so whatever f32 cannot hold survives.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use unhum_dsp::simd::level;

use crate::{
    layout::{Encoding, FrameLayout},
    words::{SampleSlot, gather, scatter},
};

/// A larger sample is damage, not sound: its square, summed over a filter, would overflow an f32.
const LARGEST_SAMPLE: f64 = (1_u64 << 48) as f64;
/// The samples converted at once, which stay in the nearest cache.
const TILE_FRAMES: usize = 2048;

/// One channel of interleaved frames.
#[derive(Clone, Copy)]
pub struct Track {
    pub layout: FrameLayout,
    pub channel: usize,
    /// The power of two by which float samples are scaled for the canceller.
    pub gain: f64,
}

impl Track {
    /// Fills `samples`, with silence for those that are NaN, infinite or absurd, and counts these.
    pub fn decode(self, frames: &[u8], samples: &mut [f32]) -> u64 {
        let (place, float) = (self.place(), Float { gain: self.gain });
        dispatch!(level(), simd => match self.layout.encoding {
            Encoding::F32 => decode::<_, 4>(simd, float, place, frames, samples),
            Encoding::F64 => decode::<_, 8>(simd, float, place, frames, samples),
            encoding => decode(simd, Integer::new(encoding), place, frames, samples),
        })
    }

    /// Changes the stored samples as `old` has changed into `new`, and counts those that saturate.
    pub fn amend(self, frames: &mut [u8], old: &[f32], new: &[f32]) -> u64 {
        let (place, float) = (self.place(), Float { gain: self.gain });
        dispatch!(level(), simd => match self.layout.encoding {
            Encoding::F32 => amend::<_, 4>(simd, float, place, frames, old, new),
            Encoding::F64 => amend::<_, 8>(simd, float, place, frames, old, new),
            encoding => amend(simd, Integer::new(encoding), place, frames, old, new),
        })
    }

    fn place(self) -> SampleSlot {
        let sample_bytes = self.layout.encoding.bytes();
        SampleSlot {
            offset: self.channel * sample_bytes,
            sample_bytes,
            frame_bytes: self.layout.frame_bytes(),
        }
    }
}

/// Every sample of float frames, unscaled.
pub fn floats(encoding: Encoding, frames: &[u8]) -> impl Iterator<Item = f64> {
    frames.chunks_exact(encoding.bytes()).map(|bytes| match bytes.first_chunk() {
        Some(&wide) => f64::from_le_bytes(wide),
        None => bytes.first_chunk().map_or(0.0, |&narrow| f32::from_le_bytes(narrow).into()),
    })
}

#[simd]
fn decode<S: Simd, const WORD: usize>(
    simd: S,
    coder: impl Coder<WORD>,
    place: SampleSlot,
    frames: &[u8],
    samples: &mut [f32],
) -> u64 {
    let (mut words, mut damaged) = ([[0; WORD]; TILE_FRAMES], 0_u32);
    let whole_frames = &frames[..frames.len() - frames.len() % place.frame_bytes];
    for (frames, samples) in
        whole_frames.chunks(TILE_FRAMES * place.frame_bytes).zip(samples.chunks_mut(TILE_FRAMES))
    {
        let words = &mut words[..frames.len() / place.frame_bytes];
        gather(simd, place, frames, words);
        for (&word, sample) in words.iter().zip(samples) {
            let (value, is_damaged) = coder.decode(word);
            *sample = value;
            damaged += u32::from(is_damaged);
        }
    }
    damaged.into()
}

#[simd]
fn amend<S: Simd, const WORD: usize>(
    simd: S,
    coder: impl Coder<WORD>,
    place: SampleSlot,
    frames: &mut [u8],
    old: &[f32],
    new: &[f32],
) -> u64 {
    let (mut words, mut saturated) = ([[0; WORD]; TILE_FRAMES], 0_u32);
    let tiles = frames.chunks_mut(TILE_FRAMES * place.frame_bytes);
    for (frames, (old, new)) in tiles.zip(old.chunks(TILE_FRAMES).zip(new.chunks(TILE_FRAMES))) {
        let words = &mut words[..old.len()];
        gather(simd, place, frames, words);
        for (word, (&old, &new)) in words.iter_mut().zip(old.iter().zip(new)) {
            let (amended, is_saturated) = coder.subtract(*word, f64::from(old) - f64::from(new));
            *word = amended;
            saturated += u32::from(is_saturated);
        }
        scatter(simd, place, words, frames);
    }
    saturated.into()
}

trait Coder<const WORD: usize>: Copy {
    /// The value, and whether it was damaged.
    fn decode(self, word: [u8; WORD]) -> (f32, bool);

    /// The sample less `noise`, and whether it saturated.
    fn subtract(self, word: [u8; WORD], noise: f64) -> ([u8; WORD], bool);
}

#[derive(Clone, Copy)]
struct Integer {
    /// The bits of a word that lie below the sample.
    shift: u32,
    /// Turns an unsigned sample into a signed one, and back.
    sign_flip: i32,
    full_scale: f64,
}

impl Integer {
    fn new(encoding: Encoding) -> Self {
        Self {
            shift: 32 - 8 * encoding.bytes() as u32,
            sign_flip: if encoding == Encoding::U8 { i32::MIN } else { 0 },
            full_scale: encoding.resolution().recip(),
        }
    }

    #[inline(always)]
    fn value(self, word: [u8; 4]) -> i32 {
        (i32::from_le_bytes(word) ^ self.sign_flip) >> self.shift
    }
}

impl Coder<4> for Integer {
    #[inline(always)]
    fn decode(self, word: [u8; 4]) -> (f32, bool) {
        (self.value(word) as f32 * self.full_scale.recip() as f32, false)
    }

    #[inline(always)]
    fn subtract(self, word: [u8; 4], noise: f64) -> ([u8; 4], bool) {
        // Adding this rounds to a whole number and leaves it in the low bits. Unlike a cast, it is vectorised.
        const ROUNDER: f64 = (3_u64 << 51) as f64;
        let exact = f64::from(self.value(word)) - noise * self.full_scale;
        let held = exact.clamp(-self.full_scale, self.full_scale - 1.0);
        let whole = (held + ROUNDER).to_bits() as i32;
        ((whole << self.shift ^ self.sign_flip).to_le_bytes(), (exact - held).abs() > 0.5)
    }
}

#[derive(Clone, Copy)]
struct Float {
    gain: f64,
}

impl Float {
    #[inline(always)]
    fn is_sound(self, value: f64) -> bool {
        (value * self.gain).abs() <= LARGEST_SAMPLE
    }

    /// Denormals become zero too, so that they cost no more than sound.
    #[inline(always)]
    fn scaled(self, value: f64) -> (f32, bool) {
        let (scaled, is_sound) = (value * self.gain, self.is_sound(value));
        let is_normal = scaled.abs() >= f32::MIN_POSITIVE.into();
        ((if is_sound && is_normal { scaled } else { 0.0 }) as f32, !is_sound)
    }

    /// A damaged sample stays the silence that it was taken for.
    #[inline(always)]
    fn less(self, value: f64, noise: f64) -> f64 {
        if self.is_sound(value) { value - noise * self.gain.recip() } else { 0.0 }
    }
}

impl Coder<4> for Float {
    #[inline(always)]
    fn decode(self, word: [u8; 4]) -> (f32, bool) {
        self.scaled(f32::from_le_bytes(word).into())
    }

    #[inline(always)]
    fn subtract(self, word: [u8; 4], noise: f64) -> ([u8; 4], bool) {
        let rounded = self.less(f32::from_le_bytes(word).into(), noise) as f32;
        (rounded.clamp(f32::MIN, f32::MAX).to_le_bytes(), rounded.is_infinite())
    }
}

impl Coder<8> for Float {
    #[inline(always)]
    fn decode(self, word: [u8; 8]) -> (f32, bool) {
        self.scaled(f64::from_le_bytes(word))
    }

    #[inline(always)]
    fn subtract(self, word: [u8; 8], noise: f64) -> ([u8; 8], bool) {
        let exact = self.less(f64::from_le_bytes(word), noise);
        (exact.clamp(f64::MIN, f64::MAX).to_le_bytes(), exact.is_infinite())
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::{Encoding::*, *};

    fn mono(encoding: Encoding) -> Track {
        Track { layout: FrameLayout::new(8000, 1, encoding), channel: 0, gain: 1.0 }
    }

    fn decoded(track: Track, frames: &[u8]) -> (Vec<f32>, u64) {
        let mut samples = vec![0.0; frames.len() / track.layout.frame_bytes()];
        let damaged = track.decode(frames, &mut samples);
        (samples, damaged)
    }

    #[test]
    fn integers_are_scaled_to_one() {
        assert_eq!(decoded(mono(U8), &[0, 128, 192]).0, [-1.0, 0.0, 0.5]);
        assert_eq!(decoded(mono(I16), &[0, 0x80, 0xff, 0xff]).0, [-1.0, -1.0 / 32768.0]);
        assert_eq!(decoded(mono(I24), &[0, 0, 0x40, 1, 0, 0]).0, [0.5, 1.0 / 8_388_608.0]);
        assert_eq!(decoded(mono(I32), &[0, 0, 0, 0xc0]).0, [-0.5]);
    }

    #[test]
    fn integers_round_to_the_nearest_and_saturate() {
        let mut frames = [32_000_i16, -32_000, 10, -10, 32_767].map(i16::to_le_bytes).concat();
        let old = decoded(mono(I16), &frames).0;
        let new = [33_000.0, -40_000.0, 10.6, -10.4, 32_767.25].map(|value| value / 32768.0);
        assert_eq!(mono(I16).amend(&mut frames, &old, &new), 2);
        assert_eq!(frames, [32_767_i16, -32_768, 11, -10, 32_767].map(i16::to_le_bytes).concat());
    }

    #[test]
    fn damaged_floats_become_silence() {
        let mut frames = [f32::NAN, f32::NEG_INFINITY, 1e30, 0.5].map(f32::to_le_bytes).concat();
        let (old, damaged) = decoded(mono(F32), &frames);
        assert_eq!((&old[..], damaged), (&[0.0, 0.0, 0.0, 0.5][..], 3));
        mono(F32).amend(&mut frames, &old, &[0.25; 4]);
        assert_eq!(frames, [0.0, 0.0, 0.0, 0.25].map(f32::to_le_bytes).concat());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_change_leaves_every_sound_sample_as_it_was(
            encoding in prop::sample::select(&[U8, I16, I24, I32, F32, F64][..]),
            (channels, channel) in (1..6_usize).prop_flat_map(|channels| (Just(channels), 0..channels)),
            bytes in prop::collection::vec(any::<u8>(), 0..3000),
        ) {
            let track = Track { layout: FrameLayout::new(8000, channels, encoding), channel, gain: 1.0 };
            let (samples, damaged) = decoded(track, &bytes);
            let mut amended = bytes.clone();
            prop_assert_eq!(track.amend(&mut amended, &samples, &samples), 0);
            let pairs = bytes.chunks(encoding.bytes()).zip(amended.chunks(encoding.bytes()));
            prop_assert_eq!(pairs.filter(|(old, new)| old != new).count() as u64, damaged);
        }
    }
}
