//! One band of a signal as a fixed filter of the reference, learnt in the wanted signal's gaps.

use std::ops::Range;

use unhum_dsp::{
    bands::{Frame, quantile},
    fft::Complex32,
};

use super::{FAINTEST, Glimpse};

/// The output is in a gap for at least this share of the time.
pub const GAP_QUANTILE: f64 = 0.15;
/// A gain counts only as far as its power exceeds chance this many times over.
const CHANCE_MARGIN: f32 = 2.5;

pub struct ReferenceFit {
    signal: fn(&Glimpse) -> &Frame,
    bins: Range<usize>,
    /// Each bin's gain, and the power that it would have by chance.
    gains: Vec<(Complex32, f32)>,
}

impl ReferenceFit {
    /// `None` if a glimpse lacks the reference, or the band's phases are not kept.
    pub fn new(
        run: &[Glimpse],
        signal: fn(&Glimpse) -> &Frame,
        band: usize,
        bins: &Range<usize>,
    ) -> Option<Self> {
        run[0].reference.as_ref()?.bins.get(bins.clone())?;
        let gap = quantile(run.iter().map(|glimpse| glimpse.output.bands[band]), GAP_QUANTILE).max(FAINTEST);
        let mut sums = vec![(Complex32::ZERO, FAINTEST, 0.0f64); bins.len()];
        for glimpse in run {
            let weight = gap / glimpse.output.bands[band].max(gap);
            let cells = signal(glimpse).bins[bins.clone()]
                .iter()
                .zip(&glimpse.reference.as_ref()?.bins[bins.clone()]);
            for ((cross, power, scatter), (own, source)) in sums.iter_mut().zip(cells) {
                let product = own * source.conj() * weight;
                *cross += product;
                *power += source.norm_sqr() * weight;
                *scatter += f64::from(product.re).powi(2) + f64::from(product.im).powi(2);
            }
        }
        let gain = |(cross, power, scatter): (Complex32, f32, f64)| {
            (cross / power, (scatter / f64::from(power).powi(2)) as f32)
        };
        Some(Self { signal, bins: bins.clone(), gains: sums.into_iter().map(gain).collect() })
    }

    /// The power that it explains beyond chance in one of its glimpses.
    pub fn explained(&self, glimpse: &Glimpse) -> f32 {
        let powers = self
            .cells(glimpse)
            .map(|((gain, chance), source)| (gain.norm_sqr() - CHANCE_MARGIN * chance) * source.norm_sqr());
        powers.sum::<f32>().max(0.0)
    }

    /// The power that it leaves there.
    pub fn unexplained(&self, glimpse: &Glimpse) -> f32 {
        let cells = self.cells(glimpse).zip(&(self.signal)(glimpse).bins[self.bins.clone()]);
        cells.map(|(((gain, _), source), own)| (own - gain * source).norm_sqr()).sum()
    }

    fn cells<'a>(
        &'a self,
        glimpse: &'a Glimpse,
    ) -> impl Iterator<Item = (&'a (Complex32, f32), &'a Complex32)> {
        self.gains.iter().zip(glimpse.reference.iter().flat_map(|frame| &frame.bins[self.bins.clone()]))
    }
}
