//! Rosenblatt's perceptron: on a mistake, `w += η·t·x`, where the target `t` is +1 or −1.

/// Inputs, the first of which is usually a constant 1, and the class that they belong to.
#[derive(Clone, Copy, Debug)]
pub struct Example<const INPUTS: usize> {
    pub inputs: [f64; INPUTS],
    pub positive: bool,
}

/// How training in a fixed order ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Every example is classed right.
    Separated,
    /// Earlier weights came round again, which proves that no plane separates the classes.
    Cycles,
    /// Neither happened in the passes allowed.
    Unsettled,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Perceptron<const INPUTS: usize> {
    pub weights: [f64; INPUTS],
}

impl<const INPUTS: usize> Perceptron<INPUTS> {
    pub const UNTRAINED: Self = Self { weights: [0.0; INPUTS] };

    /// `w·x`, which is above zero for the positive class.
    pub fn activation(&self, inputs: &[f64; INPUTS]) -> f64 {
        self.weights.iter().zip(inputs).map(|(weight, input)| weight * input).sum()
    }

    /// An activation of zero is wrong for both classes.
    pub fn is_right(&self, example: &Example<INPUTS>) -> bool {
        let activation = self.activation(&example.inputs);
        if example.positive { activation > 0.0 } else { activation < 0.0 }
    }

    pub fn count_right(&self, examples: &[Example<INPUTS>]) -> usize {
        examples.iter().filter(|example| self.is_right(example)).count()
    }

    /// Learns from one example, and says whether it was a mistake.
    pub fn learn(&mut self, example: &Example<INPUTS>, step: f64) -> bool {
        let mistaken = !self.is_right(example);
        if mistaken {
            let signed_step = if example.positive { step } else { -step };
            self.weights
                .iter_mut()
                .zip(example.inputs)
                .for_each(|(weight, input)| *weight += signed_step * input);
        }
        mistaken
    }

    /// Goes through the examples in order, at most `passes` times.
    pub fn train(&mut self, examples: &[Example<INPUTS>], step: f64, passes: usize) -> Outcome {
        let mut earlier = Vec::new();
        for _ in 0..passes {
            earlier.push(*self);
            if examples.iter().filter(|example| self.learn(example, step)).count() == 0 {
                return Outcome::Separated;
            }
            if earlier.contains(self) {
                return Outcome::Cycles;
            }
        }
        Outcome::Unsettled
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// The inputs `(1, x1, x2)` in the order 00, 01, 10, 11.
    pub fn truth_table(function: fn(u8, u8) -> u8) -> [Example<3>; 4] {
        [(0, 0), (0, 1), (1, 0), (1, 1)]
            .map(|(x1, x2)| Example { inputs: [1.0, x1.into(), x2.into()], positive: function(x1, x2) == 1 })
    }

    #[test]
    fn learns_and() {
        let mut perceptron = Perceptron::UNTRAINED;
        assert_eq!(perceptron.train(&truth_table(|x1, x2| x1 & x2), 1.0, 1), Outcome::Unsettled);
        assert_eq!(perceptron.train(&truth_table(|x1, x2| x1 & x2), 1.0, 100), Outcome::Separated);
        assert_eq!(perceptron.weights, [-4.0, 3.0, 2.0]);
    }

    #[test]
    fn cycles_on_xor() {
        let mut perceptron = Perceptron::UNTRAINED;
        assert_eq!(perceptron.train(&truth_table(|x1, x2| x1 ^ x2), 1.0, 100), Outcome::Cycles);
    }
}
