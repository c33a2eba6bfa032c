//! Preemptible jobs on the cores that everyone else leaves. They delay nobody, so the simulator
//! need not know of them. One that is preempted loses only its tasks in progress.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::tasks::Bag;
use super::{LAUNCH_SECONDS, Outcome, Shape, Stint};

struct Job {
    number: u64,
    start: i64,
    workers: u32,
    busy: u32,
}

#[derive(Default)]
pub(super) struct Jumbos {
    /// The newest last.
    jobs: Vec<Job>,
    /// Each task in progress: its end, its job's number and its seconds.
    in_progress: BinaryHeap<Reverse<(i64, u64, i64)>>,
    pub workers: u64,
    /// Tasks that they have done or are doing.
    pub taken: u64,
}

impl Jumbos {
    pub fn count(&self) -> u64 {
        self.jobs.len() as u64
    }

    pub fn next_end(&self) -> Option<i64> {
        self.in_progress.peek().map(|task| task.0.0)
    }

    pub fn launch(&mut self, workers: u32, bag: &mut Bag, now: i64, outcome: &mut Outcome) {
        let (number, mut busy) = (outcome.jobs, 0);
        for seconds in (0..workers).map_while(|_| bag.take()) {
            self.in_progress.push(Reverse((now + LAUNCH_SECONDS + seconds, number, seconds)));
            busy += 1;
        }
        self.jobs.push(Job { number, start: now, workers, busy });
        self.workers += u64::from(workers);
        self.taken += u64::from(busy);
        outcome.jobs += 1;
    }

    /// Ends the tasks that are due. Their workers take others, until `most_taken` have been.
    pub fn work(
        &mut self,
        shape: Shape,
        most_taken: u64,
        bag: &mut Bag,
        now: i64,
        outcome: &mut Outcome,
    ) {
        while let Some(&Reverse((end, number, seconds))) =
            self.in_progress.peek().filter(|task| task.0.0 <= now)
        {
            self.in_progress.pop();
            outcome.done.push(end);
            outcome.useful += seconds;
            let index = self.jobs.partition_point(|job| job.number < number);
            let job = &mut self.jobs[index];
            let goes_on =
                self.taken < most_taken && end + bag.tasks.longest <= job.start + shape.limit;
            if let Some(seconds) = goes_on.then(|| bag.take()).flatten() {
                self.in_progress.push(Reverse((end + seconds, number, seconds)));
                self.taken += 1;
            } else {
                job.busy -= 1;
                if job.busy == 0 {
                    self.end(index, end, outcome);
                }
            }
        }
    }

    /// Preempts the newest until the rest fit.
    pub fn shrink_to(&mut self, workers: u64, bag: &mut Bag, now: i64, outcome: &mut Outcome) {
        while self.workers > workers {
            let job = self.end(self.jobs.len() - 1, now, outcome);
            self.taken -= u64::from(job.busy);
            self.in_progress.retain(|&Reverse((_, number, seconds))| {
                if number == job.number {
                    bag.put_back(seconds);
                }
                number != job.number
            });
        }
    }

    fn end(&mut self, index: usize, now: i64, outcome: &mut Outcome) -> Job {
        let job = self.jobs.remove(index);
        self.workers -= u64::from(job.workers);
        outcome.hold(Stint { kind: 1, workers: job.workers, seconds: now - job.start });
        job
    }
}
