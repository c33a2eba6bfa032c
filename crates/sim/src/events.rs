//! The events and runs that a simulation reports.

use crate::Job;

/// A job that is preempted, or cut by the policy's `max_time`, ends and may start again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Started { job: Job, at: i64 },
    Ended { job: Job, started: i64, at: i64 },
}

/// One run of a job, from its start to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stint {
    /// Its place among the requests.
    pub index: usize,
    pub start: i64,
    pub end: i64,
}
