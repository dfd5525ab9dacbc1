//! Trains the gate of `step = "auto"`, and prints the weights for `src/canceller/gate/mod.rs`.

use signals::{Take, at_rms};
use unhum::GateLessons;

/// Voices and instruments over hum and fans, from barely cancelled to cancelled by 30 dB.
fn lessons(first_seed: u64) -> GateLessons {
    let mut lessons = GateLessons::default();
    let wanted = [
        Take::voice,
        Take::voice,
        Take::voice,
        Take::voice,
        Take::unbroken_voice,
        Take::held_notes,
        Take::music,
    ];
    for (seed, wanted) in (first_seed..).zip(wanted) {
        let take = Take::new(seed, 16_000, 8.0);
        let wanted = wanted(&take);
        for noise in [at_rms(&take.hum(50.0), 0.02), at_rms(&take.fan(), 0.05)] {
            for share_left in [0.9, 0.3, 0.1, 0.03] {
                lessons.add(take.rate_hz, &wanted, &noise, share_left);
            }
        }
    }
    lessons
}

fn main() {
    let (seen, unseen) = (lessons(1), lessons(101));
    let weights = seen.train();
    println!("pub const WEIGHTS: [f64; INPUTS] = {weights:?};");
    eprintln!(
        "Right on {:.1}% of the training examples, and {:.1}% of unseen ones. Always saying \"present\" gets {:.1}%.",
        100.0 * seen.accuracy(weights),
        100.0 * unseen.accuracy(weights),
        100.0 * unseen.accuracy([1.0, 0.0, 0.0, 0.0]),
    );
}

#[test]
fn training_reproduces_the_committed_weights() {
    assert_eq!(lessons(1).train(), GateLessons::COMMITTED);
    assert!(lessons(101).accuracy(GateLessons::COMMITTED) > 0.8);
}
