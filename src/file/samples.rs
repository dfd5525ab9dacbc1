//! From stored samples to the f32 that cancellers work in, and back.
//!
//! The way back applies only the *change* to the stored sample, so whatever f32 cannot hold survives.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;

use super::layout::{Encoding, Layout};
use crate::dsp::simd::level;

/// A larger sample is damage, not sound: its square, summed over a filter, would overflow an f32.
const LARGEST_SAMPLE: f32 = (1_u64 << 48) as f32;

/// Runs `$work::<Sample, BYTES>` for the layout's encoding. The commonest channel counts get loops of
/// their own, as only a constant stride is vectorised.
macro_rules! for_layout {
    ($layout:expr, $work:ident($($argument:expr),*)) => {
        match $layout.encoding {
            Encoding::U8 => for_layout!($layout, $work::<Unsigned, 1>($($argument),*)),
            Encoding::I16 => for_layout!($layout, $work::<Signed, 2>($($argument),*)),
            Encoding::I24 => for_layout!($layout, $work::<Signed, 3>($($argument),*)),
            Encoding::I32 => for_layout!($layout, $work::<Signed, 4>($($argument),*)),
            Encoding::F32 => for_layout!($layout, $work::<Float, 4>($($argument),*)),
            Encoding::F64 => for_layout!($layout, $work::<Float, 8>($($argument),*)),
        }
    };
    ($layout:expr, $work:ident::<$sample:ty, $bytes:literal>($($argument:expr),*)) => {
        match $layout.channels {
            1 => $work::<$sample, $bytes>(1, $($argument),*),
            2 => $work::<$sample, $bytes>(2, $($argument),*),
            channels => $work::<$sample, $bytes>(channels, $($argument),*),
        }
    };
}

/// One channel of interleaved frames.
#[derive(Clone, Copy)]
pub struct Track {
    pub layout: Layout,
    pub channel: usize,
    /// The power of two by which float samples are scaled for the canceller.
    pub gain: f64,
}

impl Track {
    /// Fills `samples`, with silence for those that are NaN, infinite or absurd, and counts these.
    pub fn decode(self, frames: &[u8], samples: &mut [f32]) -> u64 {
        #[simd]
        fn vectorised<S: Simd>(_: S, track: Track, frames: &[u8], samples: &mut [f32]) -> u64 {
            for_layout!(track.layout, decode(track, frames, samples))
        }
        dispatch!(level(), simd => vectorised(simd, self, frames, samples))
    }

    /// Changes the stored samples as `decoded` has changed into `cleaned`, and counts those that saturate.
    pub fn amend(self, frames: &mut [u8], decoded: &[f32], cleaned: &[f32]) -> u64 {
        #[simd]
        fn vectorised<S: Simd>(_: S, track: Track, frames: &mut [u8], old: &[f32], new: &[f32]) -> u64 {
            for_layout!(track.layout, amend(track, frames, old, new))
        }
        dispatch!(level(), simd => vectorised(simd, self, frames, decoded, cleaned))
    }
}

/// Every sample of float frames, unscaled.
pub fn floats(encoding: Encoding, frames: &[u8]) -> impl Iterator<Item = f64> {
    frames.chunks_exact(encoding.bytes()).map(|bytes| match bytes.first_chunk() {
        Some(&wide) => f64::from_le_bytes(wide),
        None => bytes.first_chunk().map_or(0.0, |&narrow| f32::from_le_bytes(narrow).into()),
    })
}

#[inline(always)]
fn decode<T: Sample<BYTES>, const BYTES: usize>(
    channels: usize,
    track: Track,
    frames: &[u8],
    samples: &mut [f32],
) -> u64 {
    assert!(track.channel < channels);
    let mut damaged = 0_u32;
    for (frame, sample) in frames.as_chunks().0.chunks_exact(channels).zip(samples) {
        let (value, is_damaged) = T::decode(frame[track.channel], track.gain);
        *sample = value;
        damaged += u32::from(is_damaged);
    }
    damaged.into()
}

#[inline(always)]
fn amend<T: Sample<BYTES>, const BYTES: usize>(
    channels: usize,
    track: Track,
    frames: &mut [u8],
    decoded: &[f32],
    cleaned: &[f32],
) -> u64 {
    assert!(track.channel < channels);
    let (mut saturated, inverse_gain) = (0_u32, track.gain.recip());
    for ((frame, &old), &new) in frames.as_chunks_mut().0.chunks_exact_mut(channels).zip(decoded).zip(cleaned)
    {
        let noise = f64::from(old) - f64::from(new);
        let (bytes, is_saturated) = T::subtract(frame[track.channel], noise, inverse_gain);
        frame[track.channel] = bytes;
        saturated += u32::from(is_saturated);
    }
    saturated.into()
}

trait Sample<const BYTES: usize> {
    /// The value, and whether it was damaged.
    fn decode(bytes: [u8; BYTES], gain: f64) -> (f32, bool);

    /// The sample less `noise`, and whether it saturated.
    fn subtract(bytes: [u8; BYTES], noise: f64, inverse_gain: f64) -> ([u8; BYTES], bool);
}

struct Signed;

impl Signed {
    #[inline(always)]
    fn value<const BYTES: usize>(bytes: [u8; BYTES]) -> i32 {
        let top = i32::from(bytes[BYTES - 1].cast_signed());
        bytes[..BYTES - 1].iter().rev().fold(top, |value, &byte| value << 8 | i32::from(byte))
    }
}

impl<const BYTES: usize> Sample<BYTES> for Signed {
    #[inline(always)]
    fn decode(bytes: [u8; BYTES], _: f64) -> (f32, bool) {
        (Self::value(bytes) as f32 / (1_u32 << (8 * BYTES - 1)) as f32, false)
    }

    #[inline(always)]
    fn subtract(bytes: [u8; BYTES], noise: f64, _: f64) -> ([u8; BYTES], bool) {
        // Adding this rounds to a whole number and leaves it in the low bits. Unlike a cast, it is vectorised.
        const ROUNDER: f64 = (3_u64 << 51) as f64;
        let full_scale = f64::from(1_u32 << (8 * BYTES - 1));
        let exact = f64::from(Self::value(bytes)) - noise * full_scale;
        let held = exact.clamp(-full_scale, full_scale - 1.0);
        let whole = (held + ROUNDER).to_bits() as u32;
        (std::array::from_fn(|index| (whole >> (8 * index)) as u8), (exact - held).abs() > 0.5)
    }
}

struct Unsigned;

impl Sample<1> for Unsigned {
    #[inline(always)]
    fn decode([byte]: [u8; 1], gain: f64) -> (f32, bool) {
        Signed::decode([byte ^ 0x80], gain)
    }

    #[inline(always)]
    fn subtract([byte]: [u8; 1], noise: f64, inverse_gain: f64) -> ([u8; 1], bool) {
        let ([byte], saturated) = Signed::subtract([byte ^ 0x80], noise, inverse_gain);
        ([byte ^ 0x80], saturated)
    }
}

struct Float;

impl Float {
    /// Denormals become zero too, so that they cost no more than sound.
    #[inline(always)]
    fn checked(scaled: f64) -> (f32, bool) {
        let sound = scaled.abs() <= LARGEST_SAMPLE.into();
        ((if sound && scaled.abs() >= f32::MIN_POSITIVE.into() { scaled } else { 0.0 }) as f32, !sound)
    }

    /// A damaged sample stays the silence that it was taken for.
    #[inline(always)]
    fn less(value: f64, noise: f64, inverse_gain: f64) -> f64 {
        let sound = value.is_finite() && value.abs() <= f64::from(LARGEST_SAMPLE) * inverse_gain;
        if sound { value - noise * inverse_gain } else { 0.0 }
    }
}

impl Sample<4> for Float {
    #[inline(always)]
    fn decode(bytes: [u8; 4], gain: f64) -> (f32, bool) {
        Self::checked(f64::from(f32::from_le_bytes(bytes)) * gain)
    }

    #[inline(always)]
    fn subtract(bytes: [u8; 4], noise: f64, inverse_gain: f64) -> ([u8; 4], bool) {
        let exact = Self::less(f32::from_le_bytes(bytes).into(), noise, inverse_gain);
        ((exact as f32).clamp(f32::MIN, f32::MAX).to_le_bytes(), exact.abs() > f32::MAX.into())
    }
}

impl Sample<8> for Float {
    #[inline(always)]
    fn decode(bytes: [u8; 8], gain: f64) -> (f32, bool) {
        Self::checked(f64::from_le_bytes(bytes) * gain)
    }

    #[inline(always)]
    fn subtract(bytes: [u8; 8], noise: f64, inverse_gain: f64) -> ([u8; 8], bool) {
        let exact = Self::less(f64::from_le_bytes(bytes), noise, inverse_gain);
        (exact.clamp(f64::MIN, f64::MAX).to_le_bytes(), exact.is_infinite())
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::{Encoding::*, *};

    fn mono(encoding: Encoding) -> Track {
        Track { layout: Layout::new(8000, 1, encoding), channel: 0, gain: 1.0 }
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
            let track = Track { layout: Layout::new(8000, channels, encoding), channel, gain: 1.0 };
            let (samples, damaged) = decoded(track, &bytes);
            let mut amended = bytes.clone();
            prop_assert_eq!(track.amend(&mut amended, &samples, &samples), 0);
            let pairs = bytes.chunks(encoding.bytes()).zip(amended.chunks(encoding.bytes()));
            prop_assert_eq!(pairs.filter(|(old, new)| old != new).count() as u64, damaged);
        }
    }
}
