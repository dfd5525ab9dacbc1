//! Running an engine over a take, with its latency taken out.

use std::collections::VecDeque;

use unhum_core::{Engine, Result};
use unhum_offline::Recording;

use super::take::{OpenTake, TakeBlock};

/// Gives each block of the take together with its cleaned signal, lined up with it.
pub struct CausalPass<'a> {
    take: &'a OpenTake,
    pub engine: Engine,
    frames_read: u64,
    /// The blocks whose cleaned signal has not all come out of the engine.
    waiting: VecDeque<TakeBlock>,
    /// For each channel, what has come out and is not yet given.
    ready: Vec<Vec<f32>>,
    frames_to_drop: usize,
    given: TakeBlock,
    cleaned: Vec<f32>,
    ended: bool,
}

impl<'a> CausalPass<'a> {
    pub fn new(take: &'a OpenTake, engine: Engine) -> Self {
        Self {
            take,
            frames_read: 0,
            waiting: VecDeque::new(),
            ready: vec![Vec::new(); take.format().primaries],
            frames_to_drop: engine.latency_frames(),
            engine,
            given: TakeBlock::default(),
            cleaned: Vec::new(),
            ended: false,
        }
    }

    /// The next block and its cleaned channels, one after another.
    pub fn next_block(&mut self) -> Result<Option<(&mut TakeBlock, &[f32])>> {
        if self.engine.latency_frames() == 0 {
            self.given = self.read_and_process()?;
            return Ok((!self.ended).then_some((&mut self.given, &self.cleaned)));
        }
        while !self.ended && self.waiting.front().is_none_or(|block| block.frames > self.ready[0].len()) {
            self.feed()?;
        }
        let Some(block) = self.waiting.pop_front() else { return Ok(None) };
        self.cleaned.clear();
        for channel in &mut self.ready {
            self.cleaned.extend_from_slice(&channel[..block.frames]);
            channel.drain(..block.frames);
        }
        self.given = block;
        Ok(Some((&mut self.given, &self.cleaned)))
    }

    /// Leaves what the engine gives for the next block in `cleaned`.
    fn read_and_process(&mut self) -> Result<TakeBlock> {
        let mut block = std::mem::take(&mut self.given);
        self.take.read_block(self.frames_read, self.take.block_frames(), &mut block)?;
        self.frames_read += block.frames as u64;
        self.ended = block.frames == 0;
        if self.ended {
            // Silence pushes out the frames that are still inside the engine.
            block.frames = self.engine.latency_frames();
            block.references.resize(self.take.format().references * block.frames, 0.0);
            block.primaries.resize(self.ready.len() * block.frames, 0.0);
        }
        self.cleaned.clone_from(&block.primaries);
        self.engine.process(&mut self.cleaned, &block.references);
        Ok(block)
    }

    fn feed(&mut self) -> Result<()> {
        let block = self.read_and_process()?;
        let dropped = self.frames_to_drop.min(block.frames);
        self.frames_to_drop -= dropped;
        for (ready, channel) in self.ready.iter_mut().zip(self.cleaned.chunks(block.frames.max(1))) {
            ready.extend_from_slice(&channel[dropped..]);
        }
        if !self.ended {
            self.waiting.push_back(block);
        }
        Ok(())
    }
}
