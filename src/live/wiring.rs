//! Input channels that are dead or doubled, which is how a badly set-up interface shows itself.

use unhum_core::{Input, StreamFormat};

use crate::warning::{Warning, input_name};

/// Longer is surer that the channels will stay as they are; shorter tells the user sooner.
const PATIENCE_SECONDS: f64 = 1.5;

pub struct Wiring {
    patience_frames: usize,
    primary_heard: bool,
    /// Whether any reference has been.
    reference_heard: bool,
    sounding_frames: usize,
    /// The length of the present run of zeros on every channel.
    zero_frames: usize,
    /// For how long the engine has been ignoring each reference, as a copy of a primary.
    shut_out_frames: Vec<usize>,
}

impl Wiring {
    pub fn new(format: StreamFormat) -> Self {
        Self {
            patience_frames: (PATIENCE_SECONDS * f64::from(format.rate_hz)) as usize,
            primary_heard: false,
            reference_heard: false,
            sounding_frames: 0,
            zero_frames: 0,
            shut_out_frames: vec![0; format.references],
        }
    }

    /// Takes a block of so many frames, and whether each reference is shut out.
    pub fn inspect(&mut self, frames: usize, inputs: [&[f32]; 2], shut_out: impl Iterator<Item = bool>) {
        let [primary, reference] = inputs.map(|block| block.iter().any(|&sample| sample != 0.0));
        self.primary_heard |= primary;
        self.reference_heard |= reference;
        let lengthened = |run: usize, goes_on| if goes_on { run.saturating_add(frames) } else { 0 };
        self.zero_frames = lengthened(self.zero_frames, !primary && !reference);
        self.sounding_frames =
            lengthened(self.sounding_frames, primary || reference).max(self.sounding_frames);
        for (run, is_shut_out) in self.shut_out_frames.iter_mut().zip(shut_out) {
            *run = lengthened(*run, is_shut_out);
        }
    }

    /// About an input that is dead, or whose references all are.
    pub fn silence_warning(&self) -> Option<Warning> {
        let (kind, message) = if self.zero_frames > self.patience_frames {
            (
                "silent_input",
                "the input is all zeros; give this program or its terminal the permission to use the \
                 microphone, and check that the input is not muted",
            )
        } else if self.sounding_frames <= self.patience_frames {
            return None;
        } else if !self.primary_heard {
            (
                "silent_primary",
                "the primary channel is all zeros; check that it is not muted, or name another with \
                 --primary-channel",
            )
        } else if !self.shut_out_frames.is_empty() && !self.reference_heard {
            (
                "silent_reference",
                "no reference channel holds anything but zeros; switch the interface to its Pro Audio profile, \
                 name another with --reference-channel, or pass --no-reference",
            )
        } else {
            return None;
        };
        Some(Warning::new(kind, message))
    }

    /// About each reference that doubles a primary.
    pub fn copy_warnings(&self) -> impl Iterator<Item = (Input, Warning)> {
        let count = self.shut_out_frames.len();
        let cure = if count == 1 { "pass --no-reference" } else { "leave it out of --reference-channel" };
        (0..count).filter(|&index| self.shut_out_frames[index] > self.patience_frames).map(move |index| {
            let reference = Input::Reference { index, count };
            let message = format!(
                "{} carries the same audio as the primary, as when a mono source is doubled, and is not used; \
                 switch the interface to its Pro Audio profile, or {cure}",
                input_name(reference)
            );
            (reference, Warning::new("identical_channels", message))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of channels that hold these constants. A reference that equals the primary is shut out.
    fn warnings(primary: f32, references: &[f32]) -> Vec<Warning> {
        let mut wiring =
            Wiring::new(StreamFormat { rate_hz: 1000, primaries: 1, references: references.len() });
        let [early, late] = [(); 2].map(|()| {
            let shut_out = references.iter().map(|&reference| reference == primary && primary != 0.0);
            wiring.inspect(1000, [&[primary], references], shut_out);
            Vec::from_iter(
                wiring
                    .silence_warning()
                    .into_iter()
                    .chain(wiring.copy_warnings().map(|(_, warning)| warning)),
            )
        });
        assert_eq!(early, [], "one second is too soon to tell");
        late
    }

    #[test]
    fn each_fault_is_told_from_the_others() {
        for (primary, references, kind) in [
            (0.1, &[0.2][..], None),
            (0.1, &[], None),
            (0.1, &[0.0, 0.2], None),
            (0.0, &[0.0], Some("silent_input")),
            (0.0, &[], Some("silent_input")),
            (0.1, &[0.1], Some("identical_channels")),
            (0.0, &[0.2], Some("silent_primary")),
            (0.1, &[0.0, 0.0], Some("silent_reference")),
        ] {
            assert!(
                warnings(primary, references).iter().map(|warning| warning.kind).eq(kind),
                "{primary}, {references:?}"
            );
        }
        assert!(warnings(0.1, &[0.2, 0.1, 0.0])[0].message.starts_with("reference 2 of 3 carries"));
    }
}
