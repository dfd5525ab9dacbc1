//! What the pacer gathers about the callbacks between two of its decisions. All is in frames.

/// The median is of this many callbacks at most, the latest.
const BACKLOGS: usize = 128;

pub struct Window {
    pub start: f64,
    /// The furthest that each side's count has been ahead of the time.
    pub input_lead: f64,
    pub output_lead: f64,
    /// Each side's longest block.
    pub input_period: f64,
    pub output_period: f64,
    /// The least that an output callback has left unplayed.
    pub least_spare: f64,
    backlogs: [f32; BACKLOGS],
    outputs: usize,
}

impl Window {
    pub fn new(start: f64) -> Self {
        Self {
            start,
            input_lead: f64::NEG_INFINITY,
            output_lead: f64::NEG_INFINITY,
            input_period: 0.0,
            output_period: 0.0,
            least_spare: f64::INFINITY,
            backlogs: [0.0; BACKLOGS],
            outputs: 0,
        }
    }

    pub fn note_input(&mut self, frames: f64, lead: f64) {
        self.input_period = self.input_period.max(frames);
        self.input_lead = self.input_lead.max(lead);
    }

    pub fn note_output(&mut self, frames: f64, lead: f64, backlog: f64, spare: f64) {
        self.output_period = self.output_period.max(frames);
        self.output_lead = self.output_lead.max(lead);
        self.least_spare = self.least_spare.min(spare);
        self.backlogs[self.outputs % BACKLOGS] = backlog as f32;
        self.outputs += 1;
    }

    /// `None` unless both sides have been heard from.
    pub fn median_backlog(&mut self) -> Option<f64> {
        let backlogs = &mut self.backlogs[..self.outputs.min(BACKLOGS)];
        (self.input_period > 0.0 && !backlogs.is_empty())
            .then(|| f64::from(*backlogs.select_nth_unstable_by(backlogs.len() / 2, f32::total_cmp).1))
    }
}
