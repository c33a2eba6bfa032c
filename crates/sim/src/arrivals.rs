//! Jobs that have been submitted to the simulator but have not reached its queue yet.

use std::collections::VecDeque;

use crate::Job;

/// Sorted on demand: traces come in order, and then this costs far less than a heap.
#[derive(Clone, Debug, Default)]
pub(crate) struct Arrivals {
    jobs: VecDeque<Job>,
    unsorted: bool,
}

impl Arrivals {
    pub fn push(&mut self, job: Job) {
        self.unsorted |=
            self.jobs.back().is_some_and(|last| last.queue_order() > job.queue_order());
        self.jobs.push_back(job);
    }

    pub fn next_time(&mut self) -> Option<i64> {
        if std::mem::take(&mut self.unsorted) {
            self.jobs.make_contiguous().sort_by_key(Job::queue_order);
        }
        self.jobs.front().map(|job| job.submit)
    }

    pub fn pop_due(&mut self, now: i64) -> Option<Job> {
        self.next_time().filter(|&submit| submit <= now)?;
        self.jobs.pop_front()
    }

    pub fn due(&self, now: i64) -> impl Iterator<Item = Job> + '_ {
        self.jobs.iter().copied().filter(move |job| job.submit <= now)
    }

    pub fn cancel(&mut self, id: u64) {
        self.jobs.retain(|job| job.id != id);
    }
}
