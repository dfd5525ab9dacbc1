//! The two callbacks as cpal calls them, on a card that exists only as a loop.

use assert_no_alloc::assert_no_alloc;
use ringbuf::traits::{Consumer, Producer};
use unhum_core::{Algorithm, Engine, Settings, Step, Tuning, engine::Crossfade};

use super::*;
use crate::{
    live::{capture::Order, link::link},
    routing::Routing,
};

const RATE_HZ: u32 = 16_000;
const PERIOD: usize = 64;

fn hook<C>(callback: C, channels: u16) -> Hook<C> {
    let config = StreamConfig { channels, sample_rate: RATE_HZ, buffer_size: BufferSize::Default };
    let home = crossbeam_channel::bounded(1).0;
    Hook { callback: Some(callback), home, vitals: Arc::default(), config, epoch: Instant::now() }
}

fn engine(algorithm: Algorithm, routing: &Routing) -> Box<Engine> {
    Box::new(Engine::new(&Settings { algorithm, ..Settings::default() }, routing.format(RATE_HZ)).unwrap())
}

fn seconds_at(cycle: usize) -> f64 {
    (cycle * PERIOD) as f64 / f64::from(RATE_HZ)
}

#[test]
fn the_callbacks_never_allocate_or_free() {
    let take = signals::Take::new(1, RATE_HZ, 4.0);
    let scene = take.hum_scene(take.voice(), 50.0);
    let sound: Vec<f32> =
        scene.primary.iter().zip(&scene.reference).flat_map(|(&a, &b)| [a, b, -a]).collect();
    let routing = Routing { primaries: vec![0], references: vec![1, 2] };
    let (inlet, playout, gauges) = link(1, RATE_HZ, PERIOD);
    let first = Crossfade::new(engine(Algorithm::Auto, &routing));
    let (mut capture, mut remote) = Capture::new(first, routing.clone(), RATE_HZ, inlet);
    let unread = capture.add_tap(1);
    let (mut input, mut output) = (hook(capture, 3), hook(playout, 2));
    let mut on_input_error = input.error_callback();
    let mut on_output_error = output.error_callback();
    let mut played = [0_i16; 2 * PERIOD];

    for (cycle, block) in sound.chunks(3 * PERIOD).enumerate() {
        let orders = match cycle {
            300 => vec![
                Order::Bar(0, true),
                Order::Bypass(true),
                Order::Retune(Tuning { step: Step::Auto, frozen: true }),
            ],
            400 => [Algorithm::Lms, Algorithm::Nlms, Algorithm::Auto]
                .map(|a| Order::Replace(engine(a, &routing)))
                .into(),
            _ => Vec::new(),
        };
        remote.orders.push_iter(orders.into_iter());
        assert_no_alloc(|| {
            // Each side stalls once, and the output's clock is slow.
            match cycle {
                100..110 => on_input_error(ErrorKind::Xrun.into()),
                _ => input.run(block.len(), Duration::ZERO, |c, n, _| c.take(block, n, seconds_at(cycle))),
            }
            let seconds = seconds_at(cycle) * 1.001;
            match cycle {
                150..190 => on_output_error(ErrorKind::Xrun.into()),
                _ => output.run(played.len(), Duration::ZERO, |p, n, _| p.play(&mut played, n, seconds)),
            }
        });
    }
    assert_eq!(remote.retired.clear(), 3, "each replaced engine comes back to be dropped");
    assert!(gauges.underruns() > 0 && gauges.drift_ppm().is_some() && unread.take_dropped_frames() > 0);
}

/// Plays a steady `level` from the third of four channels to five, and gives the last frame.
fn through<T: SizedSample + FromSample<f32>>(level: f32) -> Vec<f32>
where
    f32: FromSample<T>,
{
    let routing = Routing { primaries: vec![2], references: vec![0] };
    let (inlet, mut playout, _) = link(1, RATE_HZ, PERIOD);
    let (mut capture, _) =
        Capture::new(Crossfade::new(engine(Algorithm::Lms, &routing)), routing, RATE_HZ, inlet);
    let mut played = [T::EQUILIBRIUM; 5 * PERIOD];
    for cycle in 0..100 {
        if level.abs() < 1.0 {
            capture.take(&[0.0, 0.1, level, 0.2].map(T::from_sample).repeat(PERIOD), 4, seconds_at(cycle));
        } else {
            capture.take::<f32>(&[0.0, 0.1, level, 0.2].repeat(PERIOD), 4, seconds_at(cycle));
        }
        playout.play(&mut played, 5, seconds_at(cycle));
    }
    played[played.len() - 5..].iter().map(|sample| sample.to_sample()).collect()
}

#[test]
fn every_sample_format_passes_and_integers_saturate() {
    let floats = [through::<f32>, through::<f64>];
    let signed = [through::<i8>, through::<i16>, through::<I24>, through::<i32>, through::<i64>];
    let unsigned = [through::<u8>, through::<u16>, through::<U24>, through::<u32>, through::<u64>];
    for format in floats.iter().chain(&signed).chain(&unsigned) {
        assert_eq!(format(-0.375), [-0.375; 5]);
    }
    for format in signed.iter().chain(&unsigned) {
        assert!(format(3.0).iter().all(|&sample| (0.99..=1.0).contains(&sample)));
        assert_eq!(format(-3.0), [-1.0; 5]);
    }
}

#[test]
fn held_input_comes_out_whole_and_in_order_without_allocating() {
    let (mut held, mut taken) = (Held::new(16, 1), Vec::with_capacity(8));
    assert_no_alloc(|| {
        assert!(held.keep(&[1, 2]) && held.keep(&[3]) && !held.keep(&[4, 5]));
        held.release(&[6], |input| taken.extend_from_slice(input));
        held.release(&[7], |input| taken.extend_from_slice(input));
    });
    assert_eq!(taken, [1, 2, 3, 6, 7]);
}
