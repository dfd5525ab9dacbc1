//! Noise in the output that has the spectrum of what was subtracted.

use std::ops::Range;

use unhum_dsp::{
    bands::{quantile, weighted_quantile},
    fft::Complex32,
};

use super::{FAINTEST, NoiseProfile, ReferenceFit, STOPPED_SHARE, Snapshot};

/// The noise that fits under a spectrum may stand above this share of it. Less is misled by chance dips.
const ROOM_QUANTILE: f32 = 0.2;
/// A band is noise up to so many times that fit: likely, and at most. More takes soft speech for noise.
const RIPPLES: [f32; 2] = [8.0, 20.0];
/// A frame shows the noise bare if this share of it is noise.
const BARE_SHARE: f32 = 0.6;
/// A likeness fainter than this share of the noise may be a breath or the room's echo.
const FAINTEST_LIKENESS: f32 = 0.1;
/// Noise that a wrong filter leaves keeps its phase against what is subtracted, by this many deviations of chance.
const LOCKED_DEVIATIONS: f32 = 4.0;
/// The agreement of phases that the overlap of two snapshots brings about.
const OVERLAP_AGREEMENT: f32 = 0.03;
/// Noise that no filter could reach is always there: it fills the room at this quantile, or so many times that.
const LASTING_QUANTILE: f32 = 0.1;
const LASTING_RIPPLE: f32 = 4.0;
/// What exceeds the noise this many times over is not what is left of it.
pub const LARGEST_RESIDUE: f32 = 4.0;
/// What was seen in a gap is believed for so many snapshots to either side, if there is room for it.
const REACH: usize = 40;
/// The output's floor is noise as far as it lies under all but this share of the noise's power.
const STEADY_QUANTILE: f32 = 0.25;
/// The noise has stayed through a stretch if this share of it has room in nine snapshots out of ten.
pub const STAYING_SHARE: f32 = 0.25;
/// A part of the subtraction has dropped out if so many bands stop together. Fewer do so by chance.
const DROPPED_BANDS: usize = 3;
/// Bands that stop for more than this share of the time follow a noise that comes and goes.
const DROPPED_SHARE: f32 = 0.05;
/// What a filter has yet to learn is sought in parts of so many snapshots. Fewer follow it more closely.
const LEARNING_SNAPSHOTS: usize = 12;
/// No band of a path has more than this many times its mean gain. More lets hiss explain a held note by chance.
const PATH_RIPPLE: f32 = 1000.0;
/// A band of a steady noise has swelled past this many times its usual power, which chance does not reach.
const SWELL: f32 = 6.0;
/// The floor may swell this many times more than the subtraction, whose steady part hides some of the rise.
const HIDDEN_SWELL: f32 = 4.0;

/// What a snapshot shows of the share of the noise that is left.
#[derive(Clone, Copy)]
pub enum Observation {
    Bare(f32),
    /// The wanted signal covers it, and leaves room for no more than this.
    Covered(f32),
}

/// The share left in each snapshot: what was seen in the gaps on either side, carried in under the cover.
pub fn bridged(observations: &[Observation]) -> Vec<f32> {
    let mut shares = vec![0.0; observations.len()];
    let mut carry = |indices: &mut dyn Iterator<Item = usize>| {
        let (mut share, mut age) = (0.0f32, 0);
        for index in indices {
            (share, age) = match observations[index] {
                Observation::Bare(seen) => (seen, 0),
                Observation::Covered(room) if age < REACH => (share.min(room), age + 1),
                Observation::Covered(_) => (0.0, age),
            };
            shares[index] += share / 2.0;
        }
    };
    carry(&mut (0..observations.len()));
    carry(&mut (0..observations.len()).rev());
    shares
}

/// The multiple of `noise` that fits under most of `output`. Weak parts have a say, as a voice covers them last.
pub fn room(output: &[f32], noise: &[f32]) -> f32 {
    let ratios =
        output.iter().zip(noise).map(|(output, noise)| (output / noise.max(FAINTEST), noise.sqrt().sqrt()));
    weighted_quantile(ratios, ROOM_QUANTILE)
}

/// The power left in each snapshot, likely and at most, from those whose whole spectrum is the noise's.
/// A breath or a second voice has that spectrum too, so a likeness is likely noise only if it lasts, or is
/// locked to what was subtracted.
pub fn broadband(run: &[Snapshot], profile: &NoiseProfile) -> Vec<[f32; 2]> {
    let (mut powers, mut observations) = (Vec::new(), [Vec::new(), Vec::new()]);
    let noises = || {
        run.iter().map(|snapshot| {
            if profile.has_stopped(snapshot) { &profile.bands } else { &snapshot.subtracted.bands }
        })
    };
    let rooms: Vec<f32> =
        run.iter().zip(noises()).map(|(snapshot, noise)| room(&snapshot.output.bands, noise)).collect();
    let weights = noises().map(|noise| noise.iter().sum());
    let lasting = LASTING_RIPPLE * weighted_quantile(rooms.iter().copied().zip(weights), LASTING_QUANTILE);
    for (index, ((snapshot, noise), room)) in run.iter().zip(noises()).zip(rooms).enumerate() {
        let (output, power) = (&snapshot.output, noise.iter().sum::<f32>().max(FAINTEST));
        let near = &run[index.saturating_sub(1)..run.len().min(index + 2)];
        let is_likely = || {
            room >= FAINTEST_LIKENESS
                && (room <= lasting || profile.has_stopped(snapshot) || near.windows(2).any(is_locked))
        };
        for ((observations, ripple), doubt_counts) in observations.iter_mut().zip(RIPPLES).zip([false, true])
        {
            let alike: f32 =
                output.bands.iter().zip(noise).map(|(output, noise)| output.min(ripple * room * noise)).sum();
            let bare = alike > BARE_SHARE * output.power()
                && room < LARGEST_RESIDUE
                && (doubt_counts || is_likely());
            observations.push(if bare {
                Observation::Bare(alike / power)
            } else {
                Observation::Covered(2.0 * room)
            });
        }
        powers.push(power);
    }
    let shares = observations.map(|observations| bridged(&observations));
    let left = |(index, power): (usize, f32)| {
        [shares[0][index], shares[0][index].max(shares[1][index])].map(|share| share * power)
    };
    powers.into_iter().enumerate().map(left).collect()
}

/// Whether the output is the same filter of what was subtracted in two snapshots.
fn is_locked(pair: &[Snapshot]) -> bool {
    let phase = |snapshot: &Snapshot, bin: usize| -> Complex32 {
        let cross = snapshot.output.bins[bin] * snapshot.subtracted.bins[bin].conj();
        cross / cross.norm_sqr().sqrt().max(FAINTEST)
    };
    let bins = pair[0].output.bins.len();
    let agreement: f32 = (0..bins).map(|bin| (phase(&pair[0], bin) * phase(&pair[1], bin).conj()).re).sum();
    agreement > OVERLAP_AGREEMENT * bins as f32 + LOCKED_DEVIATIONS * (bins as f32).sqrt()
}

/// The share of the noise that lies in the output's floor throughout. The rest of that floor is the room's own.
pub fn steady_share(floors: &[f32], profile: &NoiseProfile) -> f32 {
    let ratios = floors.iter().zip(&profile.bands).map(|(floor, &noise)| (floor / noise, noise));
    weighted_quantile(ratios, STEADY_QUANTILE)
}

/// How far the output's `floors` may have risen in a snapshot. What cannot be cancelled of a machine's clatter is taken
/// to swell as its subtraction does over the `usual`, in the bands where that is much of the noise.
pub fn swell(snapshot: &Snapshot, floors: &[f32], usual: &[f32]) -> f32 {
    let bands = snapshot.output.bands.iter().zip(&snapshot.subtracted.bands).zip(floors.iter().zip(usual));
    bands
        .filter(|&((_, &subtracted), (&floor, &usual))| {
            usual > STOPPED_SHARE * floor && subtracted > SWELL * usual
        })
        .map(|((output, subtracted), (floor, usual))| {
            (output.min(HIDDEN_SWELL * floor * subtracted / usual) - floor).max(0.0)
        })
        .sum()
}

/// The power in each snapshot that the references still explain, where there are any. A slow filter subtracts
/// nothing of the noise's weak parts, so those are missing from its profile.
pub fn unlearnt(run: &[Snapshot], bands: &[Range<usize>], floors: &[f32]) -> Vec<f32> {
    let mut left = vec![0.0; run.len()];
    let heard = run.iter().filter_map(Snapshot::reference_total);
    let source: f32 = heard.map(|frame| frame.power()).sum();
    let subtracted: f32 = run.iter().map(|snapshot| snapshot.subtracted.power()).sum();
    let largest_gain = PATH_RIPPLE * subtracted / source.max(FAINTEST);
    let length = run.len().div_ceil((run.len() / LEARNING_SNAPSHOTS).max(1));
    for (part, left) in run.chunks(length).zip(left.chunks_mut(length)) {
        for (band, bins) in bands.iter().enumerate() {
            let Some(fit) = ReferenceFit::new(part, |snapshot| &snapshot.output, band, bins) else { break };
            for ((snapshot, left), explained) in part.iter().zip(&mut *left).zip(fit.explained) {
                // What lies far above the floor is a voice that the reference hears too.
                let source = snapshot.reference_total().map_or(0.0, |frame| frame.bands[band]);
                *left += explained.min(LARGEST_RESIDUE * floors[band]).min(largest_gain * source);
            }
        }
    }
    left
}

/// The power left where a steady subtraction stopped and the noise did not, as when the reference drops out.
pub fn missed(run: &[Snapshot], profile: &NoiseProfile, room: impl Fn(&Snapshot) -> f32) -> Vec<f32> {
    let stretches = run.chunk_by(|one, next| profile.has_stopped(one) == profile.has_stopped(next));
    let missed = stretches.flat_map(|stretch| {
        // One snapshot alone may be the silence past the end of the take.
        let lapsed = stretch.len() > 1
            && profile.has_stopped(&stretch[0])
            && quantile(stretch.iter().map(&room), 0.1) > STAYING_SHARE;
        let shortfall = |snapshot: &Snapshot| profile.power.sqrt() - snapshot.subtracted.power().sqrt();
        stretch.iter().map(move |snapshot| if lapsed { shortfall(snapshot).powi(2) } else { 0.0 })
    });
    missed.collect()
}

/// The power left where only a part of a steady subtraction's spectrum stopped for a moment, as it does when a
/// canceller shuts out a knock on the reference.
pub fn dropped(run: &[Snapshot], profile: &NoiseProfile) -> Vec<f32> {
    let mut left = vec![vec![0.0; profile.bands.len()]; run.len()];
    for (first, usual) in profile.bands.windows(DROPPED_BANDS).enumerate().filter(|_| profile.steady) {
        let has_stopped = |snapshot: &&Snapshot| {
            snapshot.subtracted.bands[first..]
                .iter()
                .zip(usual)
                .all(|(now, usual)| *now < STOPPED_SHARE * usual)
        };
        if run.iter().filter(has_stopped).count() as f32 > DROPPED_SHARE * run.len() as f32 {
            continue;
        }
        for (snapshot, left) in run.iter().zip(&mut left) {
            if has_stopped(&snapshot) && !profile.has_stopped(snapshot) {
                for (band, usual) in (first..).zip(usual) {
                    left[band] = usual.min(snapshot.output.bands[band]);
                }
            }
        }
    }
    left.iter().map(|bands| bands.iter().sum()).collect()
}
