//! Measures a schedule's waits, slowdown and utilization.

use serde::Serialize;

use crate::Job;

/// Shorter jobs count as this long, so that a few very short ones do not dominate the slowdown.
const SLOWDOWN_BOUND_SECONDS: f64 = 10.0;

/// Times are seconds; without jobs, everything is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    pub jobs: usize,
    pub mean_wait: f64,
    pub longest_wait: i64,
    /// The mean of max(1, (wait + duration) / max(duration, 10 s)).
    pub mean_bounded_slowdown: f64,
    /// From the first submission to the last end.
    pub makespan: i64,
    /// The share of the machine that was in use during the makespan, from 0 to 1.
    pub utilization: f64,
}

impl Summary {
    /// Summarizes jobs, each given with its first start and its last end.
    pub fn of(runs: impl IntoIterator<Item = (Job, i64, i64)>, processors: u64) -> Self {
        let (mut count, mut waits, mut slowdowns, mut work) = (0, 0.0, 0.0, 0.0);
        let (mut longest_wait, mut first_submit, mut last_end) = (0, i64::MAX, i64::MIN);
        for (job, start, end) in runs {
            let wait = start.saturating_sub(job.submit);
            let duration = job.duration() as f64;
            count += 1;
            waits += wait as f64;
            slowdowns += ((wait as f64 + duration) / duration.max(SLOWDOWN_BOUND_SECONDS)).max(1.0);
            work += duration * f64::from(job.processors);
            longest_wait = longest_wait.max(wait);
            first_submit = first_submit.min(job.submit);
            last_end = last_end.max(end);
        }
        if count == 0 {
            return Self::default();
        }
        let makespan = last_end.saturating_sub(first_submit);
        let capacity = makespan as f64 * processors as f64;
        Self {
            jobs: count,
            mean_wait: waits / count as f64,
            longest_wait,
            mean_bounded_slowdown: slowdowns / count as f64,
            makespan,
            utilization: if capacity > 0.0 { work / capacity } else { 0.0 },
        }
    }
}

/// The mean amount that is held in each of `count` slices of `step` seconds from `from`, by spans
/// that each have a start, an end and an amount.
pub fn occupancy(
    spans: impl IntoIterator<Item = (i64, i64, f64)>,
    from: i64,
    step: i64,
    count: usize,
) -> Vec<f64> {
    let mut means = vec![0.0; count];
    let length = step * count as i64;
    for (start, end, amount) in spans {
        let [start, end] = [start, end].map(|time| time.saturating_sub(from).clamp(0, length));
        for slice in start / step..(end + step - 1) / step {
            let seconds = end.min((slice + 1) * step) - start.max(slice * step);
            means[slice as usize] += amount * seconds.max(0) as f64 / step as f64;
        }
    }
    means
}
