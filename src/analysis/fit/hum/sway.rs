//! Gains that change, as when a guitarist moves in a field.

use rayon::prelude::*;

use super::harmonic::{Coverage, Harmonic};
use crate::analysis::fit::smoother::{CHOICES, best, narrowed, roughnesses};

/// How fast a gain's slope may wander, relative to its power, in 1/s³. The most is a full swing in about a second.
const SWAY: (f64, f64) = (1e-9, 10.0);
/// The logarithm of the odds against one harmonic swaying a step more than the rest. It is more often a held note.
const LONE_SWAY_COST: f64 = 10.0;
const ROUNDS: usize = 4;

/// Lets the gains move as far as the evidence supports. Returns how many free numbers each then amounts to.
pub fn fit(harmonics: &mut [&mut Harmonic], coverage: &Coverage, knot_seconds: f64) -> Vec<f64> {
    let choices = roughnesses(SWAY.0, SWAY.1).map(|sway| sway * knot_seconds.powi(3));
    let powers: Vec<f64> = harmonics.iter().map(|harmonic| harmonic.power()).collect();
    let mut freedoms = vec![1.0; harmonics.len()];
    for _ in 0..ROUNDS {
        let evidence: Vec<[f64; CHOICES]> = (harmonics.par_iter().zip(&powers))
            .map(|(harmonic, power)| harmonic.series().evidence(&choices.map(|choice| choice * power)))
            .collect();
        // Roots, so that no single harmonic decides.
        let vote =
            |choice: usize| evidence.iter().map(|own| own[choice].abs().sqrt().copysign(own[choice])).sum();
        let shared = best((0..CHOICES).map(vote));
        let own_choice = |evidence: &[f64; CHOICES]| {
            let cost = |choice: usize| match choice.checked_sub(shared + 1) {
                Some(above) => LONE_SWAY_COST * (above * above) as f64 + 1.0,
                None => 0.5 * (shared - choice) as f64,
            };
            best((0..CHOICES).map(|choice| evidence[choice] - cost(choice)))
        };
        let chosen: Vec<usize> = evidence.iter().map(own_choice).collect();
        if chosen.iter().all(|&choice| choice <= 1) {
            break;
        }
        let refit = |((harmonic, choice), power): ((&mut &mut Harmonic, usize), &f64)| {
            let series = harmonic.series();
            harmonic.gains = series.curve(choices[choice] * power).into_iter().map(narrowed).collect();
            harmonic.choose_view(coverage);
            series.freedom(choices[choice] * power)
        };
        freedoms = harmonics.par_iter_mut().zip(chosen).zip(&powers).map(refit).collect();
    }
    freedoms
}
