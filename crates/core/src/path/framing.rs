//! The sizes that follow from the sample rate.

use unhum_dsp::{fir::BLOCK, lanes::LANES};

/// Longer hops see the gaps between partials better, shorter ones the gaps between words.
const HOP_SECONDS: f64 = 0.021;
const LONGEST_PATH_SECONDS: f64 = 0.54;
/// How far the reference may be early, or be reported as late.
const LONGEST_DELAY_SECONDS: f64 = 1.03;
/// The hops in one frame of analysis.
pub const OVERLAP: usize = 4;
/// The most partitions in use at once, at any rate.
const MOST_PARTITIONS: usize = 31;
/// A span of partitions is learnt from the lags at both ends of each.
pub const MOST_LAGS: usize = MOST_PARTITIONS + 1;

/// The hops in a time. At audio rates a hop is within a quarter of its ideal. Under 5 kHz it cannot be, and all
/// times stretch with it, as the statistics need a number of frames.
pub const fn hops(seconds: f64) -> u32 {
    (seconds / HOP_SECONDS + 0.5) as u32
}

/// The share of the way that a running mean with this time constant goes in a hop.
pub const fn pace(seconds: f64) -> f32 {
    (HOP_SECONDS / seconds) as f32
}

/// The share of itself that it keeps.
pub const fn memory(seconds: f64) -> f32 {
    (1.0 - HOP_SECONDS / seconds) as f32
}

/// The filter is cut into partitions of one hop, and learns once in every hop.
#[derive(Clone, Copy, Debug)]
pub struct Framing {
    pub hop: usize,
    /// The most partitions in use at once.
    pub longest_span: usize,
    pub longest_delay: usize,
    /// All the partitions that there are.
    pub partitions: usize,
}

impl Framing {
    pub fn new(rate_hz: u32) -> Self {
        let ideal = HOP_SECONDS * f64::from(rate_hz);
        let misfit = |hop: &usize| (*hop as f64 / ideal).ln().abs();
        let quick_sizes = (1..16).flat_map(|power| [(2 * BLOCK) << power, (3 * BLOCK) << power]);
        let hop = quick_sizes.min_by(|a, b| misfit(a).total_cmp(&misfit(b))).expect("there are sizes");
        let hops = |seconds: f64| (seconds * f64::from(rate_hz) / hop as f64).ceil().max(4.0) as usize;
        let longest_span = hops(LONGEST_PATH_SECONDS).min(MOST_PARTITIONS);
        let longest_delay = hops(LONGEST_DELAY_SECONDS);
        Self { hop, longest_span, longest_delay, partitions: longest_delay + longest_span }
    }

    pub fn frame(self) -> usize {
        OVERLAP * self.hop
    }

    /// The length of a frame's spectrum, which leaves out the Nyquist bin.
    pub fn frame_groups(self) -> usize {
        self.frame() / 2 / LANES
    }

    /// The length of the spectrum of two hops, in which the convolutions are done.
    pub fn block_groups(self) -> usize {
        self.hop / LANES + 1
    }
}
