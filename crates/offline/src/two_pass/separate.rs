//! Sharing the work between the hum model and the path, each of which can explain some of the other's noise.

use std::{borrow::Cow, ops::Range};

use super::{
    accidents::mutes::{remainder, silence},
    broadband::{Branch, PathFitter, PathModel, PathOptions},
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
        paths: &mut PathFitter,
        options: PathOptions,
    ) -> Self {
        let mut shown = Cow::from(primary);
        if !idle.is_empty() {
            silence(shown.to_mut(), idle);
        }
        if !finder.has_reference {
            return Self {
                hum: finder.find(&shown),
                broadband: Piecewise::empty(primary.len()),
                is_humless: false,
            };
        }
        let mut chosen = Self::choose(&shown, finder, paths, options);
        if !chosen.broadband.models.is_empty() && !options.is_steady {
            paths.undo_leak(&remainder(primary, &chosen.hum.noise), chosen.is_humless, &mut chosen.broadband);
        }
        chosen
    }

    /// A humming machine sends its hum down the same path as the rest of its noise, and the path alone is then
    /// exact. Hum from the wiring has gains of its own, and must be kept out of the path.
    fn choose(primary: &[f32], finder: HumFinder, paths: &mut PathFitter, options: PathOptions) -> Self {
        let is_related = paths.locate(primary, options);
        if finder.guide.is_none() {
            return Self::path_first(primary, finder, paths);
        }
        if !is_related {
            return Self::hum_first(primary, finder, finder, paths);
        }
        let path_first = Self::path_first(primary, finder, paths);
        let is_short = |Branch { path, .. }: &Branch| {
            (path.significant.len() as f64) < SHORT_PATH_SHARE * path.layout.taps as f64
        };
        let is_unstrained =
            |model: &PathModel| model.branches.iter().all(is_short) || !paths.carries_hum(model);
        if path_first.hum.models.is_empty() && path_first.broadband.longest().is_some_and(is_unstrained) {
            return path_first;
        }
        let hum_first = Self::hum_first(primary, HumFinder { may_modulate: false, ..finder }, finder, paths);
        let merit = |one: &Self| {
            let rest = difference(&difference(primary, &one.hum.noise), &one.broadband.noise);
            likelihood(finder.rate_hz, primary, &rest) - 2.0 * (one.hum.freedom + one.broadband.freedom)
        };
        // A path that takes out hum is steady enough to hide that it takes the wanted signal too, which looks like merit.
        let has_branch = |one: &Self, reference: usize| {
            let mut branches = one.broadband.models.iter().flat_map(|(_, model)| &model.branches);
            branches.any(|branch| branch.reference == reference)
        };
        let hid_a_leak = paths
            .leaks()
            .any(|(reference, _)| has_branch(&path_first, reference) && !has_branch(&hum_first, reference));
        if hid_a_leak || merit(&hum_first) > merit(&path_first) { hum_first } else { path_first }
    }

    fn path_first(primary: &[f32], finder: HumFinder, paths: &mut PathFitter) -> Self {
        let mut broadband = paths.find(primary, false, None);
        let hum = finder.find(&remainder(primary, &broadband.noise));
        if !hum.models.is_empty() {
            broadband = paths.find(&remainder(primary, &hum.noise), false, broadband.only());
        }
        Self { hum, broadband, is_humless: false }
    }

    fn hum_first(
        primary: &[f32],
        first_finder: HumFinder,
        finder: HumFinder,
        paths: &mut PathFitter,
    ) -> Self {
        let mut hum = first_finder.find(primary);
        let mut broadband = paths.find(&remainder(primary, &hum.noise), true, None);
        if !broadband.models.is_empty() {
            // With the reference's hum sent through the path as well, what is left is hum with the grid's true
            // phase, whatever errors the fit of the reference's own hum has made.
            let carried = broadband.only().map(|model| paths.carried_hum(model)).unwrap_or_default();
            add_scaled(&mut broadband.noise, 1.0, &carried);
            hum = finder.find(&remainder(primary, &broadband.noise));
            add_scaled(&mut hum.noise, 1.0, &carried);
            broadband = paths.find(&remainder(primary, &hum.noise), true, broadband.only());
        }
        Self { hum, broadband, is_humless: true }
    }
}
