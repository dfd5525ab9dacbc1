//! The pocket algorithm, for classes that overlap.
//!
//! A perceptron never settles on those. So it learns from examples drawn at random, and its best
//! weights so far are kept in a pocket.

use super::perceptron::{Example, Perceptron};

/// The best weights met on the way from `learner`, in `draws` draws with a step of 1.
///
/// Each new set of weights is tried on all the examples, so the pocket never gets worse.
pub fn train<const INPUTS: usize>(
    mut learner: Perceptron<INPUTS>,
    examples: &[Example<INPUTS>],
    draws: usize,
    seed: u64,
) -> Perceptron<INPUTS> {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut pocket, mut pocket_right) = (learner, learner.count_right(examples));
    for _ in 0..draws {
        // Drawn as u32, since the sequence of usize draws depends on the machine's word.
        if learner.learn(&examples[random.u32(..examples.len() as u32) as usize], 1.0) {
            let right = learner.count_right(examples);
            if right > pocket_right {
                (pocket, pocket_right) = (learner, right);
            }
        }
    }
    pocket
}

#[cfg(test)]
mod tests {
    use super::{super::perceptron::tests::truth_table, *};

    #[test]
    fn keeps_three_of_four_on_xor() {
        let xor = truth_table(|x1, x2| x1 ^ x2);
        for seed in 0..20 {
            assert_eq!(train(Perceptron::UNTRAINED, &xor, 1000, seed).count_right(&xor), 3);
        }
    }
}
