//! The link between two simulated devices.

use std::f64::consts::TAU;

use super::{pacer::Pacer, *};

const RATE_HZ: u32 = 48_000;
const TONE_HZ: f64 = 997.0;
const TONE_LEVEL: f64 = 0.5;

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Input,
    Output,
}

/// Two devices, whose callbacks come up to `lateness` of a period late.
#[derive(Clone, Copy)]
struct Devices {
    periods: [usize; 2],
    input_ppm: f64,
    lateness: f64,
}

const ONE_CARD: Devices = Devices { periods: [128, 128], input_ppm: 0.0, lateness: 0.5 };

impl Devices {
    /// Every callback in the order of time: its side, its first frame and when it begins.
    fn callbacks(self, seconds: f64) -> impl Iterator<Item = (Side, usize, f64)> {
        let mut random = fastrand::Rng::with_seed(1);
        let rates_hz = [f64::from(RATE_HZ) * (1.0 + self.input_ppm * 1e-6), f64::from(RATE_HZ)];
        let (mut frames, mut due) = ([0, 0], [0.0, 0.0]);
        std::iter::from_fn(move || {
            let side = usize::from(due[1] < due[0]);
            let callback = ([Side::Input, Side::Output][side], frames[side], due[side]);
            frames[side] += self.periods[side];
            let late_frames = self.lateness * random.f64().powi(2) * self.periods[side] as f64;
            due[side] = (frames[side] as f64 + late_frames) / rates_hz[side];
            (callback.2 < seconds).then_some(callback)
        })
    }
}

fn tone(frame: f64) -> f64 {
    TONE_LEVEL * (TAU * TONE_HZ * frame / f64::from(RATE_HZ)).sin()
}

/// A link that carries a tone.
struct Bench {
    devices: Devices,
    inlet: Inlet,
    playout: Playout,
    gauges: Arc<Gauges>,
    played: Vec<f32>,
}

impl Bench {
    fn new(devices: Devices) -> Self {
        let (inlet, playout, gauges) = link(1, RATE_HZ, 0);
        Self { devices, inlet, playout, gauges, played: Vec::new() }
    }

    fn call(&mut self, (side, first, seconds): (Side, usize, f64)) {
        let [input_period, output_period] = self.devices.periods;
        if side == Side::Input {
            self.inlet.push((first..first + input_period).map(|frame| tone(frame as f64) as f32));
            self.inlet.send(seconds);
        } else {
            let start = self.played.len();
            self.played.resize(start + output_period, 0.0);
            self.playout.play(&mut self.played[start..], 1, seconds);
        }
    }

    /// The periods by which the last of the output is a copy of the input, if it is one.
    fn exact_lag(&self, frames: usize) -> Option<usize> {
        let period = self.devices.periods[1];
        let tail = self.played.len() - frames..self.played.len();
        (0..100)
            .find(|lag| tail.clone().all(|i| self.played[i] == tone(i as f64 - (lag * period) as f64) as f32))
    }

    /// A click is a step between two samples that the tone itself never takes.
    fn assert_no_click(&self) {
        let steepest = self.played.windows(2).map(|pair| (pair[1] - pair[0]).abs()).fold(0.0, f32::max);
        assert!(f64::from(steepest) < 1.1 * TONE_LEVEL * TAU * TONE_HZ / f64::from(RATE_HZ), "{steepest}");
    }

    /// How far below the tone lies all that is no tone, in the worst of its last cycles.
    fn purity_db(&self) -> f64 {
        let step = TAU * TONE_HZ * (1.0 + self.devices.input_ppm * 1e-6) / f64::from(RATE_HZ);
        let rest = |x: &[f32]| (f64::from(x[0]) + f64::from(x[2]) - 2.0 * step.cos() * f64::from(x[1])).abs();
        let last = &self.played[self.played.len() - RATE_HZ as usize..];
        assert!(signals::rms(last) > 0.35);
        20.0 * (TONE_LEVEL / last.windows(3).map(rest).fold(0.0, f64::max)).log10()
    }
}

#[test]
fn on_one_clock_the_output_fades_in_and_is_then_a_copy_two_periods_behind() {
    for period in [64, 128, 1024] {
        let mut bench = Bench::new(Devices { periods: [period; 2], lateness: 0.9, ..ONE_CARD });
        bench.devices.callbacks(20.0).for_each(|callback| bench.call(callback));
        assert_eq!(bench.exact_lag(19 * RATE_HZ as usize), Some(2), "period {period}");
        assert_eq!((bench.gauges.underruns(), bench.gauges.drift_ppm()), (0, None));
        let start = bench.played.iter().position(|&sample| sample != 0.0).unwrap();
        assert!(signals::rms(&bench.played[start..][..960]) < 0.05);
        bench.assert_no_click();
    }
}

#[test]
fn the_latency_returns_without_a_click_after_the_input_loses_sound() {
    for lost_seconds in [0.003, 0.02, 0.3] {
        let mut bench = Bench::new(ONE_CARD);
        for callback @ (side, _, seconds) in ONE_CARD.callbacks(3.0) {
            match side {
                Side::Input if (1.0..1.0 + lost_seconds).contains(&seconds) => bench.inlet.mark_gap(),
                _ => bench.call(callback),
            }
        }
        assert_eq!(bench.exact_lag(RATE_HZ as usize), Some(2), "{lost_seconds} s");
        bench.assert_no_click();
    }
}

#[test]
fn the_latency_returns_without_a_click_after_the_input_is_held_up() {
    for held_seconds in [0.02, 0.3] {
        let (mut bench, mut held) = (Bench::new(ONE_CARD), Vec::new());
        for (side, first, seconds) in ONE_CARD.callbacks(3.0) {
            held.extend((side == Side::Input).then_some(first));
            if side == Side::Output {
                bench.call((side, first, seconds));
            } else if !(1.0..1.0 + held_seconds).contains(&seconds) {
                held.drain(..).for_each(|first| bench.call((side, first, seconds)));
            }
        }
        assert_eq!((bench.exact_lag(RATE_HZ as usize), bench.gauges.underruns()), (Some(2), 1));
        bench.assert_no_click();
    }
}

#[test]
fn the_latency_returns_without_a_click_after_the_output_stalls() {
    for stalled_seconds in [0.02, 0.3, 3.0] {
        let mut bench = Bench::new(ONE_CARD);
        let mut gap_start = None;
        for callback @ (side, first, seconds) in ONE_CARD.callbacks(3.0 + stalled_seconds) {
            if side == Side::Output && (1.0..1.0 + stalled_seconds).contains(&seconds) {
                bench.played.resize(first + 128, 0.0);
                bench.playout.mark_gap();
                gap_start.get_or_insert(first);
            } else {
                bench.call(callback);
            }
        }
        assert_eq!(bench.exact_lag(RATE_HZ as usize), Some(2), "{stalled_seconds} s");
        // The device has cut the sound off itself. Bringing it back is our part.
        bench.played.drain(..gap_start.unwrap());
        bench.assert_no_click();
    }
}

#[test]
fn a_server_that_keeps_pausing_both_devices_loses_nothing() {
    for (pause_seconds, share_of_cycles) in [(0.3, 0.003), (0.02, 0.2), (0.004, 0.5), (0.001, 0.02)] {
        let (mut bench, mut random, mut paused) = (Bench::new(ONE_CARD), fastrand::Rng::with_seed(2), 0.0);
        for (index, (side, first, seconds)) in ONE_CARD.callbacks(60.0).enumerate() {
            if index % 2 == 0 && random.f64() < share_of_cycles {
                paused += pause_seconds * random.f64();
            }
            bench.call((side, first, seconds + paused));
        }
        let outcome = (bench.exact_lag(59 * RATE_HZ as usize), bench.gauges.drift_ppm());
        assert_eq!(outcome, (Some(2), None), "pauses of {pause_seconds} s");
    }
}

#[test]
fn callbacks_that_come_later_for_a_while_are_not_a_second_clock() {
    let mut bench = Bench::new(Devices { periods: [1024; 2], lateness: 0.0, ..ONE_CARD });
    for (side, first, seconds) in bench.devices.callbacks(40.0) {
        let late_seconds = if side == Side::Input { 0.0 } else { 0.003 * (1.0 - (seconds / 3.0).cos()) };
        bench.call((side, first, seconds + late_seconds));
    }
    assert_eq!((bench.exact_lag(39 * RATE_HZ as usize), bench.gauges.drift_ppm()), (Some(2), None));
}

#[test]
fn an_input_that_turns_to_bursts_gets_a_margin_until_it_stops() {
    let (mut bench, mut held, mut early_underruns) = (Bench::new(ONE_CARD), Vec::new(), 0);
    for (side, first, seconds) in ONE_CARD.callbacks(45.0) {
        held.extend((side == Side::Input).then_some(first));
        if side == Side::Output {
            bench.call((side, first, seconds));
        } else if held.len() == 8 || !(1.0..20.0).contains(&seconds) {
            held.drain(..).for_each(|first| bench.call((side, first, seconds)));
        }
        if seconds < 5.0 {
            early_underruns = bench.gauges.underruns();
        }
    }
    assert!(
        (1..10).contains(&early_underruns) && bench.gauges.underruns() == early_underruns,
        "{early_underruns}, then {}",
        bench.gauges.underruns()
    );
    assert!(bench.exact_lag(RATE_HZ as usize).is_some_and(|lag| lag <= 3));
}

#[test]
fn two_clocks_carry_a_pure_tone() {
    for (periods, input_ppm) in
        [([128, 128], 500.0), ([32, 32], -500.0), ([441, 128], -200.0), ([64, 1024], 300.0)]
    {
        let mut bench = Bench::new(Devices { periods, input_ppm, ..ONE_CARD });
        bench.devices.callbacks(80.0).for_each(|callback| bench.call(callback));
        assert_eq!(bench.gauges.underruns(), 0, "{periods:?}");
        let drift_ppm = bench.gauges.drift_ppm().unwrap() as f64;
        assert!((drift_ppm - input_ppm).abs() < 30.0, "{periods:?}: {drift_ppm} ppm");
        assert!(bench.purity_db() > 90.0, "{periods:?}: {} dB", bench.purity_db());
        bench.assert_no_click();
    }
}

/// The underruns, the jumps after the first minute, and the span of the latency from then on, in frames.
fn pace(devices: Devices, hours: f64) -> (u64, usize, f64) {
    let mut pacer = Pacer::new(RATE_HZ);
    let (mut jumps, mut least, mut most) = (0, f64::MAX, f64::MIN);
    for (side, first, seconds) in devices.callbacks(3600.0 * hours) {
        if side == Side::Input {
            pacer.arrive(devices.periods[0], seconds);
        } else if let Some(cue) = pacer.cue(devices.periods[1], seconds).filter(|_| seconds > 60.0) {
            let latency = first as f64 * (1.0 + devices.input_ppm * 1e-6) - cue.position;
            (jumps, least, most) = (jumps + usize::from(cue.jumped), latency.min(least), latency.max(most));
        }
    }
    (pacer.underruns(), jumps, most - least)
}

#[test]
fn eight_hours_on_two_clocks_have_no_xrun_and_a_steady_latency() {
    for input_ppm in [500.0, -500.0] {
        let (underruns, jumps, wander_frames) = pace(Devices { input_ppm, ..ONE_CARD }, 8.0);
        assert_eq!((underruns, jumps), (0, 0));
        assert!(wander_frames < 0.0002 * f64::from(RATE_HZ), "{wander_frames}");
    }
}

#[test]
fn clocks_that_barely_differ_cause_no_xrun_either() {
    for (period, input_ppm) in [(64, 3.0), (128, -5.0), (1024, -20.0)] {
        let (underruns, jumps, _) = pace(Devices { periods: [period; 2], input_ppm, ..ONE_CARD }, 1.0);
        assert!(underruns == 0 && jumps <= 2, "{period}: {underruns} underruns, {jumps} jumps");
    }
}

#[test]
#[ignore = "resamples sixteen hours of sound"]
fn eight_hours_on_two_clocks_stay_pure() {
    for input_ppm in [500.0, -500.0] {
        let mut bench = Bench::new(Devices { input_ppm, ..ONE_CARD });
        for callback in bench.devices.callbacks(8.0 * 3600.0) {
            bench.call(callback);
            if bench.played.len() >= 60 * RATE_HZ as usize {
                bench.assert_no_click();
                assert!(bench.purity_db() > 80.0, "{} dB at {} s", bench.purity_db(), callback.2);
                bench.played.clear();
            }
        }
        assert_eq!(bench.gauges.underruns(), 0);
    }
}
