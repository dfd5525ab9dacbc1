//! Sharing the work between the hum model and the path, each of which can explain some of the other's noise.

use std::{borrow::Cow, ops::Range};

use super::{
    accidents::mutes::{remainder, silence},
    broadband::{PathModel, PathOptions, ReferenceSignal},
    hum::{HumFinder, PhaseTrack},
    pieces::{Piecewise, likelihood},
    spectra::{add_scaled, difference},
};

/// A path that takes up less than this share of the lags is not straining to tell hum from the noise around it.
const SHORT_PATH_SHARE: f64 = 0.15;

/// The noise in one primary, in its two parts.
pub struct Separation {
    pub hum: Piecewise<PhaseTrack>,
    pub broadband: Piecewise<PathModel>,
    /// Whether `broadband` was fitted to the reference with its hum taken out.
    is_humless: bool,
}

impl Separation {
    /// The noise is not learnt from the `idle` times.
    pub fn of(
        primary: &[f32],
        idle: &[Range<usize>],
        finder: HumFinder,
        reference: Option<&mut ReferenceSignal>,
        options: PathOptions,
    ) -> Self {
        let finder = HumFinder { may_modulate: !options.is_steady, may_jump: !options.is_steady, ..finder };
        let mut shown = Cow::from(primary);
        if !idle.is_empty() {
            silence(shown.to_mut(), idle);
        }
        let Some(reference) = reference else {
            return Self {
                hum: finder.find(&shown),
                broadband: Piecewise::empty(primary.len()),
                is_humless: false,
            };
        };
        let mut chosen = Self::choose(&shown, finder, reference, options);
        if !chosen.broadband.models.is_empty() && !options.is_steady {
            reference.undo_leak(
                &remainder(primary, &chosen.hum.noise),
                chosen.is_humless,
                &mut chosen.broadband,
            );
        }
        chosen
    }

    /// A humming machine sends its hum down the same path as the rest of its noise, and the path alone is then
    /// exact. Hum from the wiring has gains of its own, and must be kept out of the path.
    fn choose(
        primary: &[f32],
        finder: HumFinder,
        reference: &mut ReferenceSignal,
        options: PathOptions,
    ) -> Self {
        let is_related = reference.locate(primary, options);
        if finder.guide.is_none() {
            return Self::path_first(primary, finder, reference);
        }
        if !is_related {
            return Self::hum_first(primary, finder, finder, reference);
        }
        let path_first = Self::path_first(primary, finder, reference);
        let is_short = |model: &PathModel| {
            (model.path.significant.len() as f64) < SHORT_PATH_SHARE * model.path.layout.taps as f64
        };
        if path_first.hum.models.is_empty() && path_first.broadband.longest().is_some_and(is_short) {
            return path_first;
        }
        let hum_first =
            Self::hum_first(primary, HumFinder { may_modulate: false, ..finder }, finder, reference);
        let merit = |one: &Self| {
            let rest = difference(&difference(primary, &one.hum.noise), &one.broadband.noise);
            likelihood(finder.rate_hz, primary, &rest) - 2.0 * (one.hum.freedom + one.broadband.freedom)
        };
        if merit(&hum_first) > merit(&path_first) { hum_first } else { path_first }
    }

    fn path_first(primary: &[f32], finder: HumFinder, reference: &mut ReferenceSignal) -> Self {
        let mut broadband = reference.find(primary, false, None);
        let hum = finder.find(&remainder(primary, &broadband.noise));
        if !hum.models.is_empty() {
            broadband = reference.find(&remainder(primary, &hum.noise), false, broadband.only());
        }
        Self { hum, broadband, is_humless: false }
    }

    fn hum_first(
        primary: &[f32],
        first_finder: HumFinder,
        finder: HumFinder,
        reference: &mut ReferenceSignal,
    ) -> Self {
        let mut hum = first_finder.find(primary);
        let mut broadband = reference.find(&remainder(primary, &hum.noise), true, None);
        if !broadband.models.is_empty() {
            // With the reference's hum sent through the path as well, what is left is hum with the grid's true
            // phase, whatever errors the fit of the reference's own hum has made.
            let carried = broadband.only().map(|model| reference.carried_hum(model)).unwrap_or_default();
            add_scaled(&mut broadband.noise, 1.0, &carried);
            hum = finder.find(&remainder(primary, &broadband.noise));
            add_scaled(&mut hum.noise, 1.0, &carried);
            broadband = reference.find(&remainder(primary, &hum.noise), true, broadband.only());
        }
        Self { hum, broadband, is_humless: true }
    }
}
