//! How long each task of a campaign takes. Every plan meets the same ones in the same order.

use crate::chance::{mix, uniform};

const KINDS: u64 = 4096;

#[derive(Clone, Debug)]
pub struct Tasks {
    pub count: u64,
    pub longest: i64,
    seconds: Vec<i64>,
}

impl Tasks {
    /// Log-normal, and cut off at three deviations. `spread` is the deviation against the mean.
    pub fn new(count: u64, mean_seconds: f64, spread: f64) -> Self {
        let sigma = spread.powi(2).ln_1p().sqrt();
        let draw = |kind: u64| {
            let radius = (-2.0 * (1.0 - uniform(kind, 1)).ln()).sqrt();
            (sigma * (radius * (std::f64::consts::TAU * uniform(kind, 2)).cos()).min(3.0)).exp()
        };
        let draws: Vec<f64> = (0..KINDS).map(draw).collect();
        let scale = mean_seconds * KINDS as f64 / draws.iter().sum::<f64>();
        let seconds: Vec<i64> =
            draws.iter().map(|draw| ((draw * scale).round() as i64).max(1)).collect();
        Self { count, longest: seconds.iter().copied().max().unwrap_or(1), seconds }
    }

    pub(super) fn fewer(&self, count: u64) -> Self {
        Self { count, ..self.clone() }
    }
}

/// The tasks that no job has taken.
pub(super) struct Bag<'a> {
    pub tasks: &'a Tasks,
    scenario: u64,
    next: u64,
    returned: Vec<i64>,
}

impl<'a> Bag<'a> {
    pub fn new(tasks: &'a Tasks, scenario: u64) -> Self {
        Self { tasks, scenario, next: 0, returned: Vec::new() }
    }

    pub fn len(&self) -> u64 {
        self.tasks.count - self.next + self.returned.len() as u64
    }

    /// Takes a task, and returns how many seconds it runs.
    pub fn take(&mut self) -> Option<i64> {
        self.returned.pop().or_else(|| {
            let number = (self.next < self.tasks.count).then_some(self.next)?;
            self.next += 1;
            Some(self.tasks.seconds[(mix(number, self.scenario) % KINDS) as usize])
        })
    }

    pub fn put_back(&mut self, seconds: i64) {
        self.returned.push(seconds);
    }
}
