//! Walks through a log, knowing at each moment only what had happened before it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap};

use crate::{Job, Log, Memory, Queue, Running};

#[derive(Default)]
struct Pool {
    memory: Memory,
    /// Indices of the log.
    waiting: BTreeSet<usize>,
    running: BTreeMap<usize, Running>,
}

/// Within a second, ends come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Ends,
    LeavesQueue,
}

pub(crate) struct Replay<'a> {
    log: &'a Log,
    pools: HashMap<u32, Pool>,
    coming: BinaryHeap<Reverse<(i64, Change, usize)>>,
}

impl<'a> Replay<'a> {
    pub fn new(log: &'a Log) -> Self {
        Self { log, pools: HashMap::new(), coming: BinaryHeap::new() }
    }

    /// Applies what happened before this second. A log does not say what came first within it.
    pub fn advance(&mut self, now: i64) {
        while let Some(&Reverse((at, change, index))) =
            self.coming.peek().filter(|next| next.0.0 < now)
        {
            self.coming.pop();
            let logged = &self.log.jobs[index];
            let (job, given) = (&logged.job, logged.given);
            let pool = self.pools.entry(job.pool).or_default();
            if change == Change::LeavesQueue {
                pool.waiting.remove(&index);
                pool.memory.left_queue(job, given, at);
                if given > 0 {
                    pool.running
                        .insert(index, Running { job: Job { size: given, ..*job }, start: at });
                    self.coming
                        .extend(logged.end.map(|end| Reverse((end.max(at), Change::Ends, index))));
                }
            } else if let Some(run) = pool.running.remove(&index) {
                pool.memory.ended(job, given, at - run.start, at);
            }
        }
    }

    pub fn submit(&mut self, index: usize) {
        let logged = &self.log.jobs[index];
        let pool = self.pools.entry(logged.job.pool).or_default();
        pool.memory.submitted(&logged.job);
        pool.waiting.insert(index);
        let leaves = logged.left_queue.map(|at| at.max(logged.job.submit));
        self.coming.extend(leaves.map(|at| Reverse((at, Change::LeavesQueue, index))));
    }

    /// What a job finds when it is submitted, with the log's index of each waiting job.
    pub fn found_by(&mut self, job: &Job) -> (Queue, &Memory, &BTreeSet<usize>) {
        let pool = self.pools.entry(job.pool).or_default();
        let known = self.log.pools.get(&job.pool).copied();
        let queue = Queue {
            now: job.submit,
            processors: known.unwrap_or_else(|| pool.memory.most_in_use(job.submit)).max(job.size),
            running: pool.running.values().copied().collect(),
            waiting: pool.waiting.iter().map(|index| self.log.jobs[*index].job).collect(),
            ..Queue::default()
        };
        (queue, &pool.memory, &pool.waiting)
    }
}

/// Each pool's memory at the end of this second.
pub fn remember(log: &Log, now: i64) -> HashMap<u32, Memory> {
    let mut replay = Replay::new(log);
    for (index, logged) in
        log.jobs.iter().enumerate().take_while(|(_, logged)| logged.job.submit <= now)
    {
        replay.advance(logged.job.submit);
        replay.submit(index);
    }
    replay.advance(now + 1);
    replay.pools.into_iter().map(|(key, pool)| (key, pool.memory)).collect()
}
