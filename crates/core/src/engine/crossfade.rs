//! Changing engines while the sound goes on.

use unhum_dsp::ramp::Ramp;

use super::{Engine, PIECE_FRAMES, Tuning};

/// A new engine listens this long before it is heard: longer learns more, shorter answers sooner.
const WARM_UP_SECONDS: f64 = 0.1;
/// Long enough that two engines of different latency meet without a click.
const FADE_SECONDS: f64 = 0.05;

/// An engine that can be replaced on the audio thread. Only `new` allocates, and nothing is dropped.
pub struct Crossfade {
    engine: Box<Engine>,
    /// The engine before it, until `take_retired` hands it back.
    leaving: Option<Box<Engine>>,
    /// The share of the output that is still the leaving engine's.
    leaving_share: Ramp,
    warm_up_frames: usize,
    new_output: Vec<f32>,
    old_output: Vec<f32>,
    references: Vec<f32>,
}

impl Crossfade {
    pub fn new(engine: Box<Engine>) -> Self {
        let scratch = vec![0.0; engine.format.primaries * PIECE_FRAMES];
        Self {
            leaving: None,
            leaving_share: Ramp::new(FADE_SECONDS, engine.format.rate_hz),
            warm_up_frames: 0,
            new_output: scratch.clone(),
            old_output: scratch,
            references: vec![0.0; engine.format.references * PIECE_FRAMES],
            engine,
        }
    }

    /// The newest engine.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Whether `replace` may be called: the last change is over, and its old engine has been taken.
    pub fn is_ready(&self) -> bool {
        self.leaving.is_none()
    }

    /// Starts fading to an engine of the same format, which takes over the bypass.
    ///
    /// # Panics
    /// Unless `is_ready`.
    pub fn replace(&mut self, mut engine: Box<Engine>) {
        assert!(self.is_ready() && engine.format == self.engine.format);
        engine.bypass.jump(self.engine.bypass.is_rising());
        self.warm_up_frames =
            engine.latency_frames() + (WARM_UP_SECONDS * f64::from(engine.format.rate_hz)) as usize;
        self.leaving_share.jump(true);
        self.leaving = Some(std::mem::replace(&mut self.engine, engine));
    }

    /// The old engine once it is silent, to be dropped on another thread.
    pub fn take_retired(&mut self) -> Option<Box<Engine>> {
        self.leaving.take_if(|_| self.leaving_share.rests_at_zero())
    }

    pub fn retune(&mut self, tuning: Tuning) {
        self.engine.retune(tuning);
    }

    pub fn bypass(&mut self, bypassed: bool) {
        self.leaving.iter_mut().chain([&mut self.engine]).for_each(|engine| engine.bypass(bypassed));
    }

    pub fn bar(&mut self, reference: usize, is_barred: bool) {
        self.leaving.iter_mut().chain([&mut self.engine]).for_each(|engine| engine.bar(reference, is_barred));
    }

    /// As `Engine::process`.
    pub fn process(&mut self, primaries: &mut [f32], references: &[f32]) {
        let Some(leaving) = self.leaving.as_mut().filter(|_| !self.leaving_share.rests_at_zero()) else {
            return self.engine.process(primaries, references);
        };
        let channels = self.engine.format.primaries;
        let frames = primaries.len() / channels;
        let mut start = 0;
        while start < frames {
            self.leaving_share.aim(self.warm_up_frames > 0);
            let most =
                if self.warm_up_frames > 0 { self.warm_up_frames.min(PIECE_FRAMES) } else { PIECE_FRAMES };
            let length = most.min(frames - start);
            let piece = start..start + length;
            let new = &mut self.new_output[..channels * length];
            let old = &mut self.old_output[..channels * length];
            for (channel, copy) in primaries.chunks(frames).zip(new.chunks_mut(length)) {
                copy.copy_from_slice(&channel[piece.clone()]);
            }
            old.copy_from_slice(new);
            let heard = &mut self.references[..self.engine.format.references * length];
            for (channel, copy) in references.chunks(frames).zip(heard.chunks_mut(length)) {
                copy.copy_from_slice(&channel[piece.clone()]);
            }
            self.engine.process(new, heard);
            leaving.process(old, heard);
            for ((channel, new), old) in
                primaries.chunks_mut(frames).zip(new.chunks(length)).zip(old.chunks(length))
            {
                channel[piece.clone()].copy_from_slice(new);
                self.leaving_share.blend(&mut channel[piece.clone()], old);
            }
            self.leaving_share.advance(length);
            self.warm_up_frames = self.warm_up_frames.saturating_sub(length);
            start += length;
        }
    }
}
