//! How uneven a run of powers is, along time or along frequency.

/// A spectrum has partials if bins this far apart differ by this share of their power. A fan's differ by less.
const PARTIAL_BINS: usize = 4;
const PARTIAL_SHARE: f64 = 0.4;

/// The share by which powers that lie `apart` differ: 0 if they are alike, and 1 if one of each pair is silent.
pub fn contrast(powers: impl Iterator<Item = f32> + Clone, apart: usize) -> f64 {
    let add = |(unlike, all), (a, b): (f32, f32)| (unlike + f64::from((a - b).abs()), all + f64::from(a + b));
    let (unlike, all): (f64, f64) = powers.clone().zip(powers.skip(apart)).fold((0.0, 0.0), add);
    unlike / all
}

/// Whether power spectra, each the mean of about a second and in bins of about 10 Hz, are of a pitched sound.
pub fn has_partials(powers: impl Iterator<Item = f32> + Clone) -> bool {
    contrast(powers, PARTIAL_BINS) > PARTIAL_SHARE
}
