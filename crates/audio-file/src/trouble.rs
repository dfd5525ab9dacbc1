//! What can be wrong with a file that is still worth reading.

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
