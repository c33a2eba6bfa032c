//! The jobs and queues that the estimator takes as input.

use std::collections::HashMap;

use purser_sim::Conditions;

/// What is known of a job when it is submitted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Job {
    pub id: u64,
    pub submit: i64,
    /// `user`, `class` and `pool` are any stable numbers, such as `key` gives.
    pub user: u32,
    /// Its queue, or its partition and QOS.
    pub class: u32,
    /// The processors that it competes for.
    pub pool: u32,
    pub size: u32,
    pub limit: i64,
}

impl Job {
    pub(crate) fn work(&self) -> f64 {
        f64::from(self.size) * self.limit as f64
    }

    /// The powers of two of its size and limit.
    pub(crate) fn scale(&self) -> (u32, u32) {
        (self.size.max(1).ilog2(), self.limit.clamp(1, u32::MAX.into()).ilog2())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Running {
    pub job: Job,
    pub start: i64,
}

/// Processors that a reservation or a maintenance takes, in seconds from now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Closed {
    pub start: i64,
    pub end: i64,
    pub processors: u32,
}

/// One pool at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Queue {
    pub now: i64,
    pub processors: u32,
    /// Further processors, which are reserved now and not counted in `processors`.
    pub reserved: u32,
    /// The earliest first.
    pub closed: Vec<Closed>,
    pub running: Vec<Running>,
    /// In the scheduler's order, as far as that is known.
    pub waiting: Vec<Job>,
    /// What a live queue shows, and a log does not. Jobs are numbered by their place, the running
    /// ones first, and times count from now.
    pub conditions: HashMap<usize, Conditions>,
}

/// A number for a name, small enough to be exact as a feature.
pub fn key(name: &str) -> u32 {
    (name.bytes().fold(0, |hash, byte| crate::chance::mix(hash, byte.into())) >> 40) as u32
}
