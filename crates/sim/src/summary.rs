use crate::Job;

/// Shorter jobs count as this long, so that a few very short ones do not dominate the slowdown.
const SLOWDOWN_BOUND_SECONDS: f64 = 10.0;

/// How good a schedule is. Times are seconds; without jobs, everything is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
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
    pub fn of(jobs: &[Job], starts: &[i64], processors: u32) -> Self {
        let count = jobs.len().min(starts.len());
        if count == 0 {
            return Self::default();
        }
        let (mut waits, mut slowdowns, mut work) = (0.0, 0.0, 0.0);
        let (mut longest_wait, mut first_submit, mut last_end) = (0, i64::MAX, i64::MIN);
        for (job, &start) in jobs.iter().zip(starts) {
            let wait = start.saturating_sub(job.submit);
            let duration = job.duration() as f64;
            waits += wait as f64;
            slowdowns += ((wait as f64 + duration) / duration.max(SLOWDOWN_BOUND_SECONDS)).max(1.0);
            work += duration * f64::from(job.processors);
            longest_wait = longest_wait.max(wait);
            first_submit = first_submit.min(job.submit);
            last_end = last_end.max(start.saturating_add(job.duration()));
        }
        let makespan = last_end.saturating_sub(first_submit);
        let capacity = makespan as f64 * f64::from(processors);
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
