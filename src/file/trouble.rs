//! What can be wrong with a file that is still worth reading.

use crate::warning::Warning;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// It holds fewer frames than its header says.
    CutShort {
        found: u64,
        promised: u64,
    },
    NeverFinalised,
    StrayBytes(u64),
    /// Frames that failed to decode.
    Gaps(u64),
    /// Samples that are NaN, infinite or absurdly large.
    NonFinite(u64),
    MetadataTooLarge,
    /// Its 24-bit samples could lie at either end of their four bytes.
    AmbiguousPadding {
        taken_as_low: bool,
    },
}

impl Trouble {
    pub fn warning(self, file: &str) -> Warning {
        let (kind, message) = match self {
            Self::CutShort { found, promised } => (
                "truncated",
                format!(
                    "{file} is cut short (truncated): it holds {found} of the {promised} frames that its \
                     header promises, and was read as far as it goes; if it is a copy, copy it again"
                ),
            ),
            Self::NeverFinalised => (
                "never_finalised",
                format!(
                    "the header of {file} was never finalised, as when a recorder loses power, so it was \
                     read to its end; check that the take is whole"
                ),
            ),
            Self::StrayBytes(bytes) => (
                "stray_bytes",
                format!(
                    "{file} goes on for {bytes} bytes past the audio that its header counts, and they were \
                     left out; if they are audio, recover them with `ffmpeg -ignore_length 1 -i IN OUT.wav`"
                ),
            ),
            Self::Gaps(frames) => (
                "damaged",
                format!(
                    "{file} is damaged: {frames} frames could not be decoded, and silence stands in their \
                     place; use another copy if there is one"
                ),
            ),
            Self::NonFinite(samples) => (
                "non_finite",
                format!(
                    "{file} holds NaN, infinite or absurdly large samples, {samples} in all, which were \
                     taken as silence; check the program that wrote it"
                ),
            ),
            Self::AmbiguousPadding { taken_as_low } => (
                "ambiguous_format",
                format!(
                    "{file} does not show at which end of four bytes its 24-bit samples lie; if the output \
                     is 48 dB too {}, correct its gain, and record as S24_3LE or S32_LE next time",
                    if taken_as_low { "loud" } else { "quiet" }
                ),
            ),
            Self::MetadataTooLarge => (
                "metadata_dropped",
                format!("{file} has over 16 MiB of metadata; the chunks that did not fit were left out"),
            ),
        };
        Warning::new(kind, message)
    }
}
