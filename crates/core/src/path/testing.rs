//! What the tests of the estimators share.

use unhum_dsp::lanes::Packed;

use super::{Framing, ReferenceSpectra, residual::Residual};

pub const RATE_HZ: u32 = 16_000;

pub fn framing() -> Framing {
    Framing::new(RATE_HZ)
}

pub fn feed(reference: &mut ReferenceSpectra, hop: &[f32]) {
    reference.room(0).copy_from_slice(hop);
    reference.end_hop();
    reference.analyse();
}

/// A reference that has heard all the whole hops of `signal`.
pub fn after(signal: &[f32]) -> ReferenceSpectra {
    let mut reference = ReferenceSpectra::new(framing());
    signal.chunks_exact(framing().hop).for_each(|hop| feed(&mut reference, hop));
    reference
}

/// The spectrum of the last whole frame of `signal`.
pub fn spectrum(signal: &[f32]) -> Vec<Packed> {
    after(signal).frames.aged(0).to_vec()
}

/// Shows `observe` a reference and an error, hop by hop.
pub(super) fn observe(
    reference: &[f32],
    error: &[f32],
    mut observe: impl FnMut(&ReferenceSpectra, &Residual),
) {
    let [mut heard, mut left] = [(); 2].map(|()| ReferenceSpectra::new(framing()));
    let (mut residual, hop) = (Residual::new(framing().frame_groups()), framing().hop);
    for (reference, error) in reference.chunks_exact(hop).zip(error.chunks_exact(hop)) {
        feed(&mut heard, reference);
        feed(&mut left, error);
        residual.error.copy_from_slice(left.frames.aged(0));
        residual.weigh();
        observe(&heard, &residual);
    }
}
