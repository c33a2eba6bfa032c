//! How the model learns. `benches/logs` chooses among such settings, and scores the choice.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// The nth job of a burst counts 1 / n to this power.
    pub burst_discount: f32,
    /// How much a job that was already waiting counts, against a new one.
    pub waiting_weight: f32,
    /// The share of an example's signals that are hidden in training.
    pub dropout: f32,
    pub prior_steps: usize,
    /// How strongly the prior's weights are kept small.
    pub prior_decay: f32,
    /// The size of a step when learning a centre's own waits.
    pub rate: f32,
    /// How strongly that learning is pulled back to the prior.
    pub pull: f32,
    /// How many examples are shown for each new one.
    pub repeats: usize,
    /// The share of those that are drawn from the newest `recent_examples`.
    pub recent_share: f32,
    pub recent_examples: usize,
    /// How far the settled network follows the other at each training.
    pub settling: f32,
    /// The share of recent jobs that the upper bound is set to cover.
    pub covered: f32,
    /// How many recent estimates of each length that is judged on.
    pub calibration_window: usize,
    /// As `burst_discount`, for those estimates.
    pub calibration_discount: f32,
    /// The lowest level of the model's distribution that may serve as a long wait's upper bound.
    pub lowest_level: f32,
}

impl Settings {
    pub const CHOSEN: Self = Self {
        burst_discount: 0.25,
        waiting_weight: 0.25,
        dropout: 0.25,
        prior_steps: 6000,
        prior_decay: 0.1,
        rate: 3e-4,
        pull: 1.5,
        repeats: 20,
        recent_share: 0.4,
        recent_examples: 600,
        settling: 0.005,
        covered: 0.91,
        calibration_window: 1000,
        calibration_discount: 0.5,
        lowest_level: 0.9,
    };
}
