//! The words for what is wrong with a file.

use unhum_audio_file::Trouble;

use super::Warning;

impl Warning {
    pub(crate) fn of_file(file: &str, trouble: Trouble) -> Self {
        let (kind, message) = match trouble {
            Trouble::CutShort { found, promised } => (
                "truncated",
                format!(
                    "{file} is cut short (truncated): it holds {found} of the {promised} frames that its \
                     header promises, and was read as far as it goes; if it is a copy, copy it again"
                ),
            ),
            Trouble::NeverFinalised => (
                "never_finalised",
                format!(
                    "the header of {file} was never finalised, as when a recorder loses power, so it was \
                     read to its end; check that the take is whole"
                ),
            ),
            Trouble::StrayBytes(bytes) => (
                "stray_bytes",
                format!(
                    "{file} goes on for {bytes} bytes past the audio that its header counts, and they were \
                     left out; if they are audio, recover them with `ffmpeg -ignore_length 1 -i IN OUT.wav`"
                ),
            ),
            Trouble::Gaps(frames) => (
                "damaged",
                format!(
                    "{file} is damaged: {frames} frames could not be decoded, and silence stands in their \
                     place; use another copy if there is one"
                ),
            ),
            Trouble::NonFinite(samples) => (
                "non_finite",
                format!(
                    "{file} holds NaN, infinite or absurdly large samples, {samples} in all, which were \
                     taken as silence; check the program that wrote it"
                ),
            ),
            Trouble::AmbiguousPadding { taken_as_low } => (
                "ambiguous_format",
                format!(
                    "{file} does not show at which end of four bytes its 24-bit samples lie; if the output \
                     is 48 dB too {}, correct its gain, and record as S24_3LE or S32_LE next time",
                    if taken_as_low { "loud" } else { "quiet" }
                ),
            ),
            Trouble::MetadataTooLarge => (
                "metadata_dropped",
                format!("{file} has over 16 MiB of metadata; the chunks that did not fit were left out"),
            ),
        };
        Self::new(kind, message)
    }
}
