//! Trains the network that every centre starts from, on the logs of other machines.

use crate::chance::Draws;
use crate::network::Trainer;
use crate::{Example, Network, Settings};

const FIRST_RATE: f32 = 2e-3;

/// Each log counts alike, however many examples it has.
pub fn train_prior(logs: &[&[Example]], settings: &Settings) -> Network {
    let mut trainer = Trainer::new(Network::untrained(), settings.dropout);
    let mut draws = Draws::default();
    for step in 0..settings.prior_steps {
        for _ in 0..Trainer::BATCH {
            let log = logs[draws.below(logs.len())];
            let example = &log[draws.below(log.len())];
            if let Some(outcome) = example.outcome(log[log.len() - 1].at) {
                trainer.show(&example.features, outcome, example.weight(settings));
            }
        }
        let left = 1.0 - step as f32 / settings.prior_steps as f32;
        trainer.step(FIRST_RATE * left, settings.prior_decay);
    }
    trainer.network
}
