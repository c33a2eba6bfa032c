//! A small neural network that turns a job's features into the distribution of its wait.
//!
//! Two hidden layers give a start chance for each span of the wait. They also say how far to trust
//! each guess among the features, such as a simulated wait: a trusted guess raises the chance in
//! its own span, and in all after it. What the network learns about trust holds for waits of any
//! length, which is why it carries over from one machine to the next.

mod layer;
mod trainer;

use serde::{Deserialize, Serialize};

pub(crate) use self::trainer::Trainer;
use crate::chance::uniform;
use crate::distribution::{Distribution, SPANS};
use crate::features::{Features, GUESSES, SIGNALS};

const HIDDEN: usize = 64;
const OUTPUTS: usize = SPANS + 2 * GUESSES;
const LAYERS: [(usize, usize); 3] = [(SIGNALS, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN, OUTPUTS)];
/// A guess moves all the spans after its own, so it moves each of them less.
const LATER_GAIN: f32 = 0.3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Network {
    weights: Vec<f32>,
}

/// What each layer made of one job.
struct Pass {
    hidden: [[f32; HIDDEN]; 2],
    log_odds: [f32; SPANS],
}

/// Where each layer's weights are.
fn place(layer: usize) -> std::ops::Range<usize> {
    let counts = LAYERS.map(|(inputs, outputs)| layer::weight_count(inputs, outputs));
    counts[..layer].iter().sum()..counts[..=layer].iter().sum()
}

/// Each known guess with the two spans that it lies between, and how near it is to each.
fn guessed_spans(features: &Features) -> impl Iterator<Item = (usize, usize, f32)> {
    features.guesses().flat_map(|(guess, position)| {
        let between = (position - 0.5).clamp(0.0, SPANS as f32 - 1.001);
        let span = between as usize;
        let nearness = between - span as f32;
        [(guess, span, 1.0 - nearness), (guess, span + 1, nearness)]
    })
}

impl Network {
    /// What was learned from the public logs of other machines, as `benches/logs` writes it.
    pub fn prior() -> Self {
        let bytes = include_bytes!("prior.f32").as_chunks().0;
        Self { weights: bytes.iter().copied().map(f32::from_le_bytes).collect() }
    }

    /// The contents of `prior.f32`.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.weights.iter().flat_map(|weight| weight.to_le_bytes()).collect()
    }

    pub(crate) fn untrained() -> Self {
        let of_layer = |(layer, gain): (usize, f32)| {
            let most = gain * (3.0 / LAYERS[layer].0 as f32).sqrt();
            place(layer).map(move |index| most * (2.0 * uniform(index as u64, 0) as f32 - 1.0))
        };
        Self { weights: [1.0, 1.4, 0.1].into_iter().enumerate().flat_map(of_layer).collect() }
    }

    pub(crate) fn predict(&self, features: &Features) -> Distribution {
        Distribution::of_log_odds(&self.forward(features, features.signals()).log_odds)
    }

    /// Moves the weights this share of the way to another network's.
    pub(crate) fn follow(&mut self, other: &Self, share: f32) {
        let pairs = self.weights.iter_mut().zip(&other.weights);
        pairs.for_each(|(own, other)| *own += share * (other - *own));
    }

    /// `signals` are those of the features, of which training hides some.
    fn forward(&self, features: &Features, signals: &[f32]) -> Pass {
        let weights = |layer| &self.weights[place(layer)];
        let first = layer::forward(weights(0), signals).map(|sum| sum.max(0.0));
        let second = layer::forward(weights(1), &first).map(|sum| sum.max(0.0));
        let outputs = layer::forward::<OUTPUTS>(weights(2), &second);

        let mut log_odds: [f32; SPANS] = std::array::from_fn(|span| outputs[span]);
        let mut steps = [0.0; SPANS];
        for (guess, span, nearness) in guessed_spans(features) {
            log_odds[span] += nearness * outputs[SPANS + 2 * guess];
            steps[span] += LATER_GAIN * nearness * outputs[SPANS + 2 * guess + 1];
        }
        let mut raised = 0.0;
        for (odds, step) in log_odds.iter_mut().zip(steps) {
            raised += step;
            *odds += raised;
        }
        Pass { hidden: [first, second], log_odds }
    }

    /// Adds to the gradient of the weights, given that of a pass's log odds.
    fn backward(
        &self,
        features: &Features,
        signals: &[f32],
        Pass { hidden: [first, second], .. }: &Pass,
        of_odds: &[f32; SPANS],
        gradient: &mut [f32],
    ) {
        let mut from_here_on = *of_odds;
        (1..SPANS).rev().for_each(|span| from_here_on[span - 1] += from_here_on[span]);
        let mut of_outputs = [0.0; OUTPUTS];
        of_outputs[..SPANS].copy_from_slice(of_odds);
        for (guess, span, nearness) in guessed_spans(features) {
            of_outputs[SPANS + 2 * guess] += nearness * of_odds[span];
            of_outputs[SPANS + 2 * guess + 1] += LATER_GAIN * nearness * from_here_on[span];
        }
        let of_second = layer::backward(&self.weights[place(2)], second, &of_outputs);
        let of_first = layer::backward(&self.weights[place(1)], first, &of_second);
        layer::add_gradient(&mut gradient[place(2)], second, &of_outputs);
        layer::add_gradient(&mut gradient[place(1)], first, &of_second);
        layer::add_gradient(&mut gradient[place(0)], signals, &of_first);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Job, Memory, Outlook, Queue, Subject};

    #[test]
    fn the_prior_was_trained_for_these_features() {
        assert_eq!(Network::prior().weights.len(), place(2).end);
    }

    #[test]
    fn the_gradient_is_the_slope_that_a_small_step_finds() {
        let (memory, job) = (Memory::default(), Job { size: 3, limit: 900, ..Job::default() });
        let queue = Queue { processors: 4, waiting: vec![job; 5], ..Queue::default() };
        let features = Features::of(&Outlook::new(queue, &memory), &memory, Subject::New(job));
        let of_odds: [f32; SPANS] = std::array::from_fn(|span| (span as f32).sin());
        let value = |network: &Network| -> f32 {
            let log_odds = network.forward(&features, features.signals()).log_odds;
            log_odds.iter().zip(of_odds).map(|(odds, factor)| odds * factor).sum()
        };
        let network = Network::untrained();
        let mut gradient = vec![0.0; network.weights.len()];
        let pass = network.forward(&features, features.signals());
        network.backward(&features, features.signals(), &pass, &of_odds, &mut gradient);

        for layer in 0..LAYERS.len() {
            let length = gradient[place(layer)].iter().map(|part| part * part).sum::<f32>().sqrt();
            let mut moved = network.clone();
            place(layer).for_each(|index| moved.weights[index] += 1e-3 * gradient[index] / length);
            let slope = (value(&moved) - value(&network)) / 1e-3;
            assert!((slope / length - 1.0).abs() < 0.03, "layer {layer}: {slope} for {length}");
        }
    }
}
