//! The plots that only `tune` has.

use unhum_core::Algorithm;
use unhum_offline::tune::{Advice, Curves};

use super::chart::{Axis, Chart, NARROW, WIDE};

const DEPTH: &str = "cancellable noise removed (dB)";

pub fn figures(advice: &Advice, curves: &Curves) -> String {
    [by_step(advice, curves), by_time(advice, curves), by_taps(advice, curves)].concat()
}

fn depths(points: &[(f64, f64)]) -> impl Iterator<Item = f64> {
    points.iter().map(|&(_, depth_db)| depth_db)
}

fn by_step(advice: &Advice, curves: &Curves) -> String {
    let smallest = curves.measured_by_step.first().map_or(advice.step, |&(step, _)| step);
    let steps = Axis::logarithmic("step", smallest, 1.5 * advice.descent_bound.max(advice.step_bound));
    let [bound, descent_bound] =
        if advice.algorithm == Algorithm::Nlms { ["2", "2·tr(R)/λmax"] } else { ["2/tr(R)", "2/λmax"] };
    Chart::new(NARROW, steps, Axis::around(DEPTH, depths(&curves.measured_by_step)))
        .line("predicted", &curves.predicted_by_step)
        .line("measured", &curves.measured_by_step)
        .mark("advice", advice.step)
        .mark(bound, advice.step_bound)
        .mark(descent_bound, advice.descent_bound)
        .figure("Depth against step", "A small step learns too slowly, and a large one eats the wanted signal, long before either bound.")
}

fn by_time(advice: &Advice, curves: &Curves) -> String {
    let end = curves.measured_by_time.last().map_or(0.0, |&(seconds, _)| seconds);
    let all = depths(&curves.measured_by_time).chain(depths(&curves.predicted_by_time));
    let chart = Chart::new(NARROW, Axis::linear("seconds", 0.0, end), Axis::around(DEPTH, all))
        .line("predicted", &curves.predicted_by_time)
        .line("measured", &curves.measured_by_time);
    let chart =
        if advice.settling_seconds <= end { chart.mark("settled", advice.settling_seconds) } else { chart };
    chart.figure(
        "Learning curve",
        "Steepest descent with the noise of the weights added, against a real run at the advised step.",
    )
}

/// Nothing, where the taps were given.
fn by_taps(advice: &Advice, curves: &Curves) -> String {
    let [(fewest, _), .., (most, _)] = curves.wiener_by_taps[..] else { return String::new() };
    Chart::new(WIDE, Axis::logarithmic("taps", fewest, most), Axis::around(DEPTH, depths(&curves.wiener_by_taps)))
        .line("predicted", &curves.wiener_by_taps)
        .mark("advice", advice.taps as f64)
        .figure("The best fixed filter", "The Wiener–Hopf solution for each length. An adaptive filter pays for every tap, so its best length is often shorter.")
}
