//! The output callback: plays what the pacer cues, and fades over every jump.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use cpal::{FromSample, SizedSample};
use ringbuf::{
    HeapCons,
    traits::{Consumer, Observer},
};
use unhum_dsp::ramp::Ramp;

use super::{
    Block, Gauges,
    delay_line::{DelayLine, LOOK_AHEAD_FRAMES, PIECE_FRAMES},
    pacer::{Cue, Pacer},
};

/// The fade at the start and the end of a run.
pub const FADE_SECONDS: f64 = 0.1;
/// The fade over a jump or a gap: longer is smoother, shorter smears less.
const SPLICE_SECONDS: f64 = 0.01;
/// The largest sample that a 24-bit integer holds. Wider and narrower ones take it too.
const LARGEST_INTEGER_SAMPLE: f32 = 1.0 - f32::EPSILON;

/// A place in the delay line that is being played, or faded from.
#[derive(Clone, Copy)]
struct Head {
    position: f64,
    speed: f64,
    /// Where the input ran out under this head.
    edge: Option<i64>,
    gain: Ramp,
}

/// Only `new` allocates.
pub struct Playout {
    samples: HeapCons<f32>,
    blocks: HeapCons<Block>,
    gauges: Arc<Gauges>,
    delay_line: DelayLine,
    pacer: Pacer,
    /// The newest first. There are three, since a jump may come before the last has faded.
    heads: [Head; 3],
    volume: Ramp,
    channels: usize,
    /// Channel after channel, `PIECE_FRAMES` each.
    mix: Vec<f32>,
}

impl Playout {
    pub(super) fn new(
        samples: HeapCons<f32>,
        blocks: HeapCons<Block>,
        channels: usize,
        rate_hz: u32,
        gauges: Arc<Gauges>,
    ) -> Self {
        let gain = Ramp::new(SPLICE_SECONDS, rate_hz);
        Self {
            delay_line: DelayLine::new(2 * samples.capacity().get() / channels, channels, gain),
            samples,
            blocks,
            gauges,
            pacer: Pacer::new(rate_hz),
            heads: [Head { position: 0.0, speed: 1.0, edge: None, gain }; 3],
            volume: Ramp::new(FADE_SECONDS, rate_hz),
            channels,
            mix: vec![0.0; channels * PIECE_FRAMES],
        }
    }

    /// Says that the device has just played a gap, so that the sound must come back with a fade.
    pub fn mark_gap(&mut self) {
        self.heads.iter_mut().for_each(|head| head.gain.jump(false));
        self.pacer.mark_gap();
    }

    /// Fills a device's interleaved buffer, dealing the link's channels round its own.
    pub fn play<T: SizedSample + FromSample<f32>>(
        &mut self,
        output: &mut [T],
        channels: usize,
        seconds: f64,
    ) {
        self.receive();
        let cue = self.pacer.cue(output.len() / channels, seconds);
        self.follow(cue);
        self.volume.aim(!self.gauges.muted.load(Relaxed) && (cue.is_some() || self.volume.is_rising()));
        let (lowest, highest) =
            if T::FORMAT.is_float() { (f32::MIN, f32::MAX) } else { (-1.0, LARGEST_INTEGER_SAMPLE) };
        for piece in output.chunks_mut(PIECE_FRAMES * channels) {
            self.mix_heads(piece.len() / channels);
            for (index, frame) in piece.chunks_mut(channels).enumerate() {
                let volume = self.volume.advance(1);
                for (sample, channel) in frame.iter_mut().zip(self.mix.chunks(PIECE_FRAMES).cycle()) {
                    *sample = T::from_sample((volume * channel[index]).clamp(lowest, highest));
                }
            }
        }
        self.publish();
    }

    fn receive(&mut self) {
        while let Some(block) = self.blocks.try_pop() {
            if block.follows_gap {
                self.delay_line.mend_gap();
                self.pacer.mark_gap();
            }
            self.delay_line.append(block.frames, self.samples.pop_iter());
            self.pacer.arrive(block.frames, block.arrived_seconds);
        }
    }

    fn follow(&mut self, cue: Option<Cue>) {
        self.heads[0].gain.aim(false);
        let Some(Cue { position, speed, jumped }) = cue else { return };
        if jumped {
            self.heads.rotate_right(1);
            self.heads[0].gain.jump(false);
        }
        self.heads[0] = Head { position, speed, edge: None, ..self.heads[0] };
        self.heads[0].gain.aim(true);
    }

    fn mix_heads(&mut self, frames: usize) {
        self.mix.chunks_mut(PIECE_FRAMES).for_each(|channel| channel[..frames].fill(0.0));
        let mut excerpt = [0.0; PIECE_FRAMES];
        for head in self.heads.iter_mut().filter(|head| !head.gain.rests_at_zero()) {
            let next = head.position + frames as f64 * head.speed;
            let look_ahead = if head.speed == 1.0 { 0.0 } else { LOOK_AHEAD_FRAMES as f64 };
            if next + look_ahead > self.delay_line.end() as f64 {
                head.edge.get_or_insert(self.delay_line.end());
            }
            let edge = head.edge.unwrap_or(self.delay_line.end());
            for channel in 0..self.channels {
                self.delay_line.read(channel, head.position, head.speed, edge, &mut excerpt[..frames]);
                let mut gain = head.gain;
                for (sum, sample) in self.mix[channel * PIECE_FRAMES..].iter_mut().zip(&excerpt[..frames]) {
                    *sum += gain.advance(1) * sample;
                }
            }
            head.gain.advance(frames);
            head.position = next;
        }
    }

    fn publish(&self) {
        self.gauges.underruns.store(self.pacer.underruns(), Relaxed);
        self.gauges.waiting_frames.store(self.pacer.waiting_frames().round() as i64, Relaxed);
        if let Some(drift) = self.pacer.drift() {
            self.gauges.drift_ppm.store((drift * 1e6).round() as i64, Relaxed);
            self.gauges.resampling.store(true, Relaxed);
        }
    }
}
