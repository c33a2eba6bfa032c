//! Trains a network in batches, by the Adam method.

use super::Network;
use crate::chance::Draws;
use crate::distribution::{self, Outcome};
use crate::features::{Features, SIGNALS};

/// How much of the running means of the gradient and of its square each step keeps.
const KEPT: [f32; 2] = [0.9, 0.995];

pub(crate) struct Trainer {
    pub network: Network,
    /// The weights that training is pulled back to.
    anchor: Vec<f32>,
    gradient: Vec<f32>,
    means: [Vec<f32>; 2],
    steps: i32,
    dropout: f32,
    draws: Draws,
}

impl Trainer {
    pub const BATCH: usize = 32;

    pub fn new(network: Network, dropout: f32) -> Self {
        let zeros = vec![0.0; network.weights.len()];
        Self {
            anchor: network.weights.clone(),
            network,
            means: [zeros.clone(), zeros.clone()],
            gradient: zeros,
            steps: 0,
            dropout,
            draws: Draws::default(),
        }
    }

    /// Adds an example to the batch.
    pub fn show(&mut self, features: &Features, outcome: Outcome, weight: f32) {
        // A network that cannot rely on any one signal does not learn to recognise its logs.
        let (mut signals, hidden_below) = ([0.0; SIGNALS], (self.dropout * 256.0) as u8);
        let gain = 1.0 / (1.0 - self.dropout);
        for (shown, all) in signals.chunks_mut(8).zip(features.signals().chunks(8)) {
            for ((shown, signal), draw) in shown.iter_mut().zip(all).zip(self.draws.bytes()) {
                *shown = if draw < hidden_below { 0.0 } else { signal * gain };
            }
        }
        let pass = self.network.forward(features, &signals);
        let of_odds = distribution::gradient(&pass.log_odds, outcome).map(|slope| slope * weight);
        self.network.backward(features, &signals, &pass, &of_odds, &mut self.gradient);
    }

    /// Learns from the batch. Each weight also moves back to where it began, by `rate` × `pull`.
    pub fn step(&mut self, rate: f32, pull: f32) {
        self.steps += 1;
        let [of_mean, of_square] = KEPT.map(|kept| 1.0 / (1.0 - kept.powi(self.steps)));
        let [means, squares] = &mut self.means;
        let weights = self.network.weights.iter_mut().zip(&self.anchor);
        let moments = means.iter_mut().zip(squares);
        for (((weight, anchor), (mean, square)), slope) in
            weights.zip(moments).zip(&mut self.gradient)
        {
            // The tiny term keeps both clear of subnormal numbers, which are slow.
            let slope = std::mem::take(slope) + 1e-12;
            *mean = KEPT[0] * *mean + (1.0 - KEPT[0]) * slope;
            *square = KEPT[1] * *square + (1.0 - KEPT[1]) * slope * slope;
            let descent = *mean * of_mean / ((*square * of_square).sqrt() + 1e-4);
            *weight -= rate * (descent + pull * (*weight - anchor));
        }
    }
}
