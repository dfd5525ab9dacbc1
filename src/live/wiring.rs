//! Input channels that are dead or doubled, which is how a badly set-up interface shows itself.

use unhum_core::StreamFormat;

use crate::warning::Warning;

/// Longer is surer that the channels will stay as they are; shorter tells the user sooner.
const PATIENCE_SECONDS: f64 = 1.5;

/// What the input callback has seen of the channels.
#[derive(Clone, Copy, Default)]
pub struct Wiring {
    primary_heard: bool,
    reference_heard: bool,
    /// Whether any sample of the reference has differed from the first primary's.
    distinct: bool,
    /// Whether the control thread, which can look deeper, has found it to be a copy all the same.
    pub copied: bool,
    sounding_frames: u64,
    /// The length of the present run of zeros on every channel.
    zero_frames: u64,
}

impl Wiring {
    /// Looks at one block. `reference` is silence where there is none.
    pub fn inspect(&mut self, primaries: &[f32], reference: &[f32]) {
        let [primary, noise] = [primaries, reference].map(|block| block.iter().any(|&sample| sample != 0.0));
        self.primary_heard |= primary;
        self.reference_heard |= noise;
        self.distinct = self.distinct || primaries[..reference.len()] != *reference;
        if primary || noise {
            self.sounding_frames += reference.len() as u64;
            self.zero_frames = 0;
        } else {
            self.zero_frames += reference.len() as u64;
        }
    }

    /// Whether the reference has so far been a copy of the primary, which would cancel everything.
    pub fn is_doubled(&self) -> bool {
        !self.distinct || self.copied
    }

    pub fn warning(&self, format: StreamFormat) -> Option<Warning> {
        let patience = (PATIENCE_SECONDS * f64::from(format.rate_hz)) as u64;
        let (kind, message) = if self.zero_frames > patience {
            (
                "silent_input",
                "the input is all zeros; give this program or its terminal the permission to use the \
                 microphone, and check that the input is not muted",
            )
        } else if self.sounding_frames <= patience {
            return None;
        } else if self.is_doubled() {
            (
                "identical_channels",
                "the two input channels carry the same audio, so this is a mono source and its second channel is \
                 not used; switch the interface to its Pro Audio profile, or pass --no-reference",
            )
        } else if !self.primary_heard {
            (
                "silent_primary",
                "the primary channel is all zeros; check that it is not muted, or name another with \
                 --primary-channel",
            )
        } else if format.has_reference() && !self.reference_heard {
            (
                "silent_reference",
                "the reference channel is all zeros; switch the interface to its Pro Audio profile, name \
                 another with --reference-channel, or pass --no-reference",
            )
        } else {
            return None;
        };
        Some(Warning::new(kind, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(primary: f32, reference: f32, has_reference: bool) -> Option<&'static str> {
        let format = StreamFormat { rate_hz: 1000, primaries: 1, references: usize::from(has_reference) };
        let mut wiring = Wiring::default();
        wiring.inspect(&[primary; 1000], &[reference; 1000]);
        assert_eq!(wiring.warning(format), None, "one second is too soon to tell");
        wiring.inspect(&[primary; 1000], &[reference; 1000]);
        wiring.warning(format).map(|warning| warning.kind)
    }

    #[test]
    fn each_fault_is_told_from_the_others() {
        assert_eq!(kind(0.1, 0.2, true), None);
        assert_eq!(kind(0.1, 0.0, false), None);
        assert_eq!(kind(0.0, 0.0, true), Some("silent_input"));
        assert_eq!(kind(0.0, 0.0, false), Some("silent_input"));
        assert_eq!(kind(0.1, 0.1, true), Some("identical_channels"));
        assert_eq!(kind(0.0, 0.2, true), Some("silent_primary"));
        assert_eq!(kind(0.1, 0.0, true), Some("silent_reference"));
    }
}
