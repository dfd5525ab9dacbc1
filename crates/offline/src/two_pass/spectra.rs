//! Short-time spectra of a stretch of audio, and the way back.

use std::{collections::BTreeMap, ops::Range, sync::Mutex};

use rayon::prelude::*;
pub use unhum_dsp::slices::add_scaled;
use unhum_dsp::{
    fft::{Complex32, Fft},
    stft::WindowedFft,
};

/// Runs a block compiled for the best instruction set, so that its plain loops use the widest vectors.
macro_rules! vectorised {
    ($body:expr) => {
        fearless_simd::dispatch!(unhum_dsp::simd::level(), _simd => $body)
    };
}
pub(super) use vectorised;

/// The samples that one thread takes at a time. Being fixed, it makes sums the same on any number of cores.
pub const TASK_SAMPLES: usize = 1 << 16;

/// A transform whose tables are worked out only once.
pub fn planned(size: usize) -> Fft {
    static PLANS: Mutex<BTreeMap<usize, Fft>> = Mutex::new(BTreeMap::new());
    PLANS.lock().expect("planning does not panic").entry(size).or_insert_with(|| Fft::new(size)).clone()
}

/// The power of two nearest to a number of frames.
pub fn power_of_two_near(frames: f64) -> usize {
    1 << frames.log2().round().max(0.0) as u32
}

/// Cuts `count` bins into bands of an octave, after a lowest one of `lowest` bins.
pub fn octaves(lowest: usize, count: usize) -> Vec<Range<usize>> {
    let band = |start: usize, end: usize| {
        (start < count).then_some(start..if end + 1 < count { end } else { count })
    };
    std::iter::successors(band(0, lowest), |last| band(last.end, 2 * last.end)).collect()
}

/// One value for each frequency bin of each frame.
#[derive(Clone, Default)]
pub struct Matrix<T> {
    pub bins: usize,
    pub cells: Vec<T>,
}

pub type Spectra = Matrix<Complex32>;

impl<T: Copy + Default + Send + Sync> Matrix<T> {
    pub fn new(frames: usize, bins: usize) -> Self {
        Self { bins, cells: vec![T::default(); frames * bins] }
    }

    pub fn frames(&self) -> usize {
        self.cells.len() / self.bins
    }

    pub fn row(&self, frame: usize) -> &[T] {
        &self.cells[frame * self.bins..][..self.bins]
    }

    pub fn row_mut(&mut self, frame: usize) -> &mut [T] {
        &mut self.cells[frame * self.bins..][..self.bins]
    }

    fn task_frames(&self) -> usize {
        TASK_SAMPLES.div_ceil(self.bins)
    }

    /// Hands runs of rows to all cores, each with the number of its first frame.
    pub fn par_runs(&mut self) -> impl IndexedParallelIterator<Item = (usize, &mut [T])> {
        let frames = self.task_frames();
        self.cells.par_chunks_mut(frames * self.bins).enumerate().map(move |(task, run)| (task * frames, run))
    }

    /// Adds up `count` totals over all frames, on all cores. `add` adds the share of one frame.
    pub fn totals(&self, count: usize, add: impl Fn(usize, &mut [f32]) + Sync) -> Vec<f32> {
        let run = |frames: Vec<usize>| {
            let mut totals = vec![0.0; count];
            frames.into_iter().for_each(|frame| add(frame, &mut totals));
            totals
        };
        let runs: Vec<_> = (0..self.frames()).into_par_iter().chunks(self.task_frames()).map(run).collect();
        runs.iter().fold(vec![0.0; count], |mut totals, run| {
            add_scaled(&mut totals, 1.0, run);
            totals
        })
    }
}

pub fn difference(signal: &[f32], part: &[f32]) -> Vec<f32> {
    signal.iter().zip(part).map(|(signal, part)| signal - part).collect()
}

/// Hann-windowed frames that overlap by half. Frame `t` is centred on sample `t · hop`.
#[derive(Clone)]
pub struct Stft {
    fft: WindowedFft,
}

impl Stft {
    pub fn new(size: usize) -> Self {
        Self { fft: WindowedFft::new(planned(size), 1.0) }
    }

    pub fn size(&self) -> usize {
        self.fft.size()
    }

    pub fn hop(&self) -> usize {
        self.size() / 2
    }

    pub fn bins(&self) -> usize {
        self.fft.bins()
    }

    pub fn grid<T: Copy + Default + Send + Sync>(&self, samples: usize) -> Matrix<T> {
        Matrix::new(samples.div_ceil(self.hop()) + 1, self.bins())
    }

    pub fn spectra(&self, signal: &[f32]) -> Spectra {
        let mut spectra = self.grid(signal.len());
        self.analyse(signal, &mut spectra);
        spectra
    }

    /// Fills `spectra`, which may have room for only the lower bins.
    pub fn analyse(&self, signal: &[f32], spectra: &mut Spectra) {
        self.map(signal, spectra, |spectrum, row| row.copy_from_slice(&spectrum[..row.len()]));
    }

    pub fn powers(&self, signal: &[f32]) -> Matrix<f32> {
        let mut powers = self.grid(signal.len());
        self.map(signal, &mut powers, |spectrum, row| {
            vectorised!(row.iter_mut().zip(spectrum).for_each(|(power, cell)| *power = cell.norm_sqr()));
        });
        powers
    }

    fn map<T: Copy + Default + Send + Sync>(
        &self,
        signal: &[f32],
        grid: &mut Matrix<T>,
        keep: impl Fn(&[Complex32], &mut [T]) + Sync,
    ) {
        let bins = grid.bins;
        grid.par_runs().for_each(|(first, run)| {
            let mut fft = self.fft.clone();
            let mut spectrum = vec![Complex32::ZERO; self.bins()];
            for (frame, row) in (first..).zip(run.chunks_exact_mut(bins)) {
                fft.forward(signal, (frame as i64 - 1) * self.hop() as i64, &mut spectrum);
                keep(&spectrum, row);
            }
        });
    }

    /// The transpose of `analyse`, applied to the spectra that `fill` gives for each frame.
    pub fn transpose(&self, signal: &mut [f32], fill: impl Fn(usize, &mut [Complex32]) + Sync) {
        let hop = self.hop();
        let task_hops = TASK_SAMPLES.div_ceil(hop).max(8);
        signal.par_chunks_mut(task_hops * hop).enumerate().for_each(|(task, run)| {
            let mut fft = self.fft.clone();
            let mut spectrum = vec![Complex32::ZERO; self.bins()];
            let mut render = |frame: usize, samples: &mut [f32]| {
                fill(frame, &mut spectrum);
                fft.backward(&mut spectrum, samples);
            };
            let (mut earlier, mut later) = (vec![0.0; self.size()], vec![0.0; self.size()]);
            render(task * task_hops, &mut earlier);
            for (frame, part) in (task * task_hops + 1..).zip(run.chunks_mut(hop)) {
                render(frame, &mut later);
                let halves = earlier[hop..].iter().zip(&later);
                vectorised!(part.iter_mut().zip(halves).for_each(|(sample, (a, b))| *sample = 0.5 * (a + b)));
                std::mem::swap(&mut earlier, &mut later);
            }
        });
    }

    /// The inverse of `analyse`.
    pub fn synthesise(&self, samples: usize, fill: impl Fn(usize, &mut [Complex32]) + Sync) -> Vec<f32> {
        let mut signal = vec![0.0; samples];
        self.transpose(&mut signal, fill);
        let (rising, falling) = self.fft.window().split_at(self.hop());
        let scale: Vec<f32> =
            rising.iter().zip(falling).map(|(a, b)| 1.0 / ((a * a + b * b) * self.hop() as f32)).collect();
        for part in signal.chunks_mut(self.hop()) {
            part.iter_mut().zip(&scale).for_each(|(sample, scale)| *sample *= scale);
        }
        signal
    }
}
