//! A centre's job history, as the estimator learns from it.

use std::collections::HashMap;

use crate::Job;
use crate::profile::NEVER;

/// Later than any real log's times, and far from overflowing.
const LATEST: i64 = 1 << 40;

/// A job and what became of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Logged {
    pub job: Job,
    /// When it started or was cancelled. `None` while it waits.
    pub left_queue: Option<i64>,
    /// The processors that it got: 0 if it was cancelled.
    pub given: u32,
    pub end: Option<i64>,
}

#[derive(Clone, Debug, Default)]
pub struct Log {
    /// In order of submission.
    pub jobs: Vec<Logged>,
    /// The processors of each pool. One that is not listed has as many as were seen in use.
    pub pools: HashMap<u32, u32>,
}

impl Log {
    pub fn new(mut jobs: Vec<Logged>, pools: HashMap<u32, u32>) -> Self {
        jobs.sort_by_key(|logged| (logged.job.submit, logged.job.id));
        Self { jobs, pools }
    }

    /// From the fields of the Standard Workload Format. Each partition is a pool, and jobs without
    /// one have the whole machine. A job without a run time was cancelled at the end of its wait.
    pub fn of_swf(rows: &[[i64; 18]], processors: Option<u32>) -> Self {
        let logged = |row: &[i64; 18]| {
            let [id, submit, wait, ran, given, _, _, asked, limit, ..] = *row;
            let [.., user, _, _, class, pool, _, _] =
                row.map(|field| (field as u32).wrapping_add(1));
            let count = |value: i64| u32::try_from(value).ok().filter(|count| *count > 0);
            let size = count(asked).or(count(given))?;
            let is_known =
                limit > 0 && [submit, wait].iter().all(|time| (0..LATEST).contains(time));
            let job = Job {
                id: id.try_into().ok()?,
                submit,
                user,
                class,
                pool,
                size,
                limit: limit.min(NEVER),
            };
            let given = if ran > 0 { count(given).unwrap_or(size) } else { 0 };
            is_known.then(|| Logged {
                job,
                left_queue: Some(submit + wait),
                given,
                end: Some(submit + wait + ran.clamp(0, LATEST)),
            })
        };
        Self::new(
            rows.iter().filter_map(logged).collect(),
            processors.map(|count| (0, count)).into_iter().collect(),
        )
    }
}
