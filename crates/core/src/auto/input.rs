//! One reference on its way in: wild samples are blanked, and then its offset and its steady hum are taken out.

use unhum_dsp::{fir::BLOCK, history::History};

use super::{blanker::Blanker, offset::Offset};

pub struct ReferenceInput {
    /// With its hum still in it.
    pub samples: History,
    blanker: Blanker,
    offset: Offset,
}

impl ReferenceInput {
    pub fn new(memory: usize) -> Self {
        Self { samples: History::new(memory), blanker: Blanker::default(), offset: Offset::default() }
    }

    /// Takes up to a tick of samples, and writes what is left of them for the path filter to `rest`.
    pub fn hear(&mut self, samples: &[f32], hum: &[f32], rest: &mut [f32]) {
        let mut copy = [0.0; BLOCK];
        let copy = &mut copy[..samples.len()];
        copy.copy_from_slice(samples);
        self.blanker.blank(copy);
        self.samples.push(copy);
        for ((rest, sample), hum) in rest.iter_mut().zip(&*copy).zip(hum) {
            *rest = sample - self.offset.believed - hum;
        }
    }

    pub fn end_tick(&mut self) {
        self.blanker.end_tick();
    }

    pub fn end_hop(&mut self, hop: usize) {
        self.offset.hear(self.samples.latest(hop));
    }

    pub fn reset(&mut self) {
        self.samples.clear();
        (self.blanker, self.offset) = Default::default();
    }
}
