//! Moving one channel between interleaved frames and a row of equal words, on which arithmetic is vectorised.
//!
//! A word is little-endian and has the sample in its top bytes. Whatever lies below them means nothing.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

/// No instruction set has wider vectors.
const MOST_VECTOR_BYTES: usize = 64;

/// Where a channel's samples lie.
#[derive(Clone, Copy)]
pub struct SampleSlot {
    /// Of the sample within a frame.
    pub offset: usize,
    pub sample_bytes: usize,
    pub frame_bytes: usize,
}

/// Fills `words` from as many frames.
#[simd]
pub fn gather<S: Simd, const WORD: usize>(
    simd: S,
    place: SampleSlot,
    frames: &[u8],
    words: &mut [[u8; WORD]],
) {
    let SampleSlot { offset, sample_bytes, frame_bytes } = place;
    let (length, below) = (S::u8s::LEN, WORD - sample_bytes);
    let per_vector = ((length - sample_bytes) / frame_bytes + 1).min(length / WORD);
    let shuffle = shuffle(simd, |byte| {
        (byte / WORD).min(per_vector - 1) * frame_bytes + (byte % WORD).saturating_sub(below)
    });
    let (from, to) = (&frames[offset..], words.as_flattened_mut());
    let mut done = 0;
    // Each store runs on into words that the next one fills.
    while let (Some(from), Some(to)) = (
        from.get(done * frame_bytes..done * frame_bytes + length),
        to.get_mut(done * WORD..done * WORD + length),
    ) {
        S::u8s::from_slice(simd, from).swizzle_dyn(shuffle).store_slice(to);
        done += per_vector;
    }
    for (frame, word) in words.iter_mut().enumerate().skip(done) {
        word[below..].copy_from_slice(&from[frame * frame_bytes..][..sample_bytes]);
    }
}

/// The reverse, which leaves the other channels as they are.
#[simd]
pub fn scatter<S: Simd, const WORD: usize>(
    simd: S,
    place: SampleSlot,
    words: &[[u8; WORD]],
    frames: &mut [u8],
) {
    let SampleSlot { offset, sample_bytes, frame_bytes } = place;
    let mut done = 0;
    if sample_bytes == frame_bytes {
        let (length, below) = (S::u8s::LEN, WORD - sample_bytes);
        let shuffle =
            shuffle(simd, |byte| (byte / sample_bytes * WORD + below + byte % sample_bytes) % length);
        let (from, to) = (words.as_flattened(), &mut frames[..words.len() * frame_bytes]);
        while let (Some(from), Some(to)) = (
            from.get(done * WORD..done * WORD + length),
            to.get_mut(done * frame_bytes..done * frame_bytes + length),
        ) {
            S::u8s::from_slice(simd, from).swizzle_dyn(shuffle).store_slice(to);
            done += length / WORD;
        }
    }
    let to = frames[done * frame_bytes..].chunks_exact_mut(frame_bytes).map(|frame| &mut frame[offset..]);
    copy_samples(sample_bytes, words[done..].iter().map(|word| &word[WORD - sample_bytes..]).zip(to));
}

/// Copies one sample from the start of each first slice to the start of its second.
#[inline(always)]
pub fn copy_samples<'a>(sample_bytes: usize, pairs: impl Iterator<Item = (&'a [u8], &'a mut [u8])>) {
    // A length that the compiler knows makes each copy a move or two, and not a call.
    #[inline(always)]
    fn copy<'a, const BYTES: usize>(pairs: impl Iterator<Item = (&'a [u8], &'a mut [u8])>) {
        pairs.for_each(|(from, to)| to[..BYTES].copy_from_slice(&from[..BYTES]));
    }
    match sample_bytes {
        1 => copy::<1>(pairs),
        2 => copy::<2>(pairs),
        3 => copy::<3>(pairs),
        4 => copy::<4>(pairs),
        _ => copy::<8>(pairs),
    }
}

/// For each byte of a vector, the byte of another that it is taken from.
#[inline(always)]
fn shuffle<S: Simd>(simd: S, source: impl Fn(usize) -> usize) -> S::u8s {
    let sources: [u8; MOST_VECTOR_BYTES] = std::array::from_fn(|byte| source(byte) as u8);
    S::u8s::from_slice(simd, &sources[..S::u8s::LEN])
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn check<const WORD: usize>(place: SampleSlot, frames: &[u8]) {
        for (name, level) in unhum_dsp::simd::available() {
            let mut words = vec![[0; WORD]; frames.len() / place.frame_bytes];
            dispatch!(level, simd => gather(simd, place, frames, &mut words));
            let mut wanted = frames.to_vec();
            for (frame, word) in wanted.chunks_mut(place.frame_bytes).zip(&mut words) {
                let sample = &mut frame[place.offset..][..place.sample_bytes];
                assert!(word.ends_with(sample), "{name}");
                sample.iter_mut().chain(word).for_each(|byte| *byte = !*byte);
            }
            let mut scattered = frames.to_vec();
            dispatch!(level, simd => scatter(simd, place, &words, &mut scattered));
            assert_eq!(scattered, wanted, "{name}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn one_channel_moves_both_ways_on_every_instruction_set(
            sample_bytes in prop::sample::select(&[1, 2, 3, 4, 8][..]),
            channels in prop_oneof![1..3_usize, 3..40_usize],
            channel in any::<prop::sample::Index>(),
            frames in prop::collection::vec(any::<u8>(), 320..1500),
        ) {
            let offset = channel.index(channels) * sample_bytes;
            let place = SampleSlot { offset, sample_bytes, frame_bytes: channels * sample_bytes };
            if sample_bytes == 8 { check::<8>(place, &frames) } else { check::<4>(place, &frames) }
        }
    }
}
