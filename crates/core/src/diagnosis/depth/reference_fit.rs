//! One band of a signal as fixed filters of the references, learnt in the wanted signal's gaps.
//!
//! Each bin is a weighted least-squares fit. The references are made orthogonal first (modified Gram–Schmidt), so
//! that what several of them hear counts once.

use std::ops::Range;

use unhum_dsp::{
    bands::{Frame, power, quantile},
    fft::Complex32,
};

use super::{FAINTEST, Snapshot};

/// The output is in a gap for at least this share of the time.
pub const GAP_QUANTILE: f64 = 0.15;
/// A gain counts only as far as its power exceeds chance this many times over.
const CHANCE_MARGIN: f32 = 2.5;
/// A reference that adds less than this share of its power to those before it adds only rounding.
const NEW_SHARE: f32 = 1e-6;

/// Powers, one for each snapshot.
pub struct ReferenceFit {
    /// What the references explain beyond chance.
    pub explained: Vec<f32>,
    /// What they leave.
    pub unexplained: Vec<f32>,
}

impl ReferenceFit {
    /// `None` if a snapshot lacks the references, or the band's phases are not kept.
    pub fn new(
        run: &[Snapshot],
        signal: fn(&Snapshot) -> &Frame,
        band: usize,
        bins: &Range<usize>,
    ) -> Option<Self> {
        let heard: Vec<_> =
            run.iter().map(|snapshot| Some(&snapshot.references.as_ref()?.each)).collect::<Option<_>>()?;
        heard[0].first()?.get(bins.clone())?;
        let gap =
            quantile(run.iter().map(|snapshot| snapshot.output.bands[band]), GAP_QUANTILE).max(FAINTEST);
        let weights: Vec<f32> =
            run.iter().map(|snapshot| gap / snapshot.output.bands[band].max(gap)).collect();
        let mut fit = Self { explained: vec![0.0; run.len()], unexplained: vec![0.0; run.len()] };
        let (mut sources, mut left) = (Vec::new(), Vec::new());
        for bin in bins.clone() {
            sources.clear();
            (0..heard[0].len()).for_each(|index| sources.extend(heard.iter().map(|each| each[index][bin])));
            left.clear();
            left.extend(run.iter().map(|snapshot| signal(snapshot).bins[bin]));
            fit.add_bin(&mut sources, &mut left, &weights);
        }
        fit.explained.iter_mut().for_each(|power| *power = power.max(0.0));
        Some(fit)
    }

    /// `sources` holds one reference after another, each as long as `signal`. Both are used up.
    fn add_bin(&mut self, sources: &mut [Complex32], signal: &mut [Complex32], weights: &[f32]) {
        let count = signal.len();
        orthogonalise(sources, weights);
        let gains: Vec<_> =
            sources.chunks(count).map(|source| regression(signal, source, weights).0).collect();
        for (source, gain) in sources.chunks(count).zip(&gains) {
            add_multiple(signal, source, -gain);
        }
        self.unexplained.iter_mut().zip(&*signal).for_each(|(power, left)| *power += left.norm_sqr());
        // What the other references explain is no part of the chance for this one.
        for (source, &gain) in sources.chunks(count).zip(&gains) {
            add_multiple(signal, source, gain);
            let sure = gain.norm_sqr() - CHANCE_MARGIN * regression(signal, source, weights).1;
            self.explained
                .iter_mut()
                .zip(source)
                .for_each(|(power, source)| *power += sure * source.norm_sqr());
            add_multiple(signal, source, -gain);
        }
    }
}

fn orthogonalise(mut sources: &mut [Complex32], weights: &[f32]) {
    while let Some((source, later)) = sources.split_at_mut_checked(weights.len()) {
        for other in later.chunks_mut(weights.len()) {
            let (before, (gain, _)) = (power(other), regression(other, source, weights));
            add_multiple(other, source, -gain);
            if power(other) < NEW_SHARE * before {
                other.fill(Complex32::ZERO);
            }
        }
        sources = later;
    }
}

fn add_multiple(signal: &mut [Complex32], source: &[Complex32], gain: Complex32) {
    signal.iter_mut().zip(source).for_each(|(own, source)| *own += gain * source);
}

/// The gain from `source` to `signal`, and the power that it would have by chance.
fn regression(signal: &[Complex32], source: &[Complex32], weights: &[f32]) -> (Complex32, f32) {
    let (mut cross, mut power, mut scatter) = (Complex32::ZERO, FAINTEST, 0.0f64);
    for ((own, source), weight) in signal.iter().zip(source).zip(weights) {
        let product = own * source.conj() * weight;
        cross += product;
        power += source.norm_sqr() * weight;
        scatter += f64::from(product.re).powi(2) + f64::from(product.im).powi(2);
    }
    (cross / power, (scatter / f64::from(power).powi(2)) as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alike_copied_and_dead_references_explain_their_part_once() {
        const COUNT: usize = 4000;
        let mut random = fastrand::Rng::with_seed(1);
        let [first, second, own] = [(); 3].map(|()| {
            Vec::from_iter(
                (0..COUNT).map(|_| Complex32::from_polar(1.0, std::f32::consts::TAU * random.f32())),
            )
        });
        let mix = |gains: [f32; 3]| {
            Vec::from_iter(
                (0..COUNT).map(|at| gains[0] * first[at] + gains[1] * second[at] + gains[2] * own[at]),
            )
        };
        let mut sources = [[1.0, 0.5, 0.0], [0.0; 3], [-0.3, -0.15, 0.0], [0.5, 1.0, 0.0]].map(mix).concat();
        let mut fit = ReferenceFit { explained: vec![0.0; COUNT], unexplained: vec![0.0; COUNT] };
        fit.add_bin(&mut sources, &mut mix([2.0, -1.0, 0.5]), &[1.0; COUNT]);
        let [explained, unexplained] =
            [fit.explained, fit.unexplained].map(|all| all.iter().sum::<f32>() / COUNT as f32);
        assert!(
            (explained - 5.0).abs() < 0.2 && (unexplained - 0.25).abs() < 0.01,
            "{explained}, {unexplained}"
        );
    }
}
