//! Draws run times for the jobs of a queue, from how much of their limits like jobs have used.

use rustc_hash::FxHashMap;

use crate::chance::{mix, uniform};
use crate::memory::Kind;
use crate::{Job, Memory};

pub(crate) struct Runtimes<'a> {
    memory: &'a Memory,
    /// The shares that were asked for so far, the smallest first.
    sorted: FxHashMap<Kind, Vec<f32>>,
}

/// The equally likely run times of one job.
pub(crate) struct Likely<'a> {
    job: &'a Job,
    elapsed: i64,
    /// Those that it has not outlived. `None` without any history.
    shares: Option<&'a [f32]>,
}

impl<'a> Runtimes<'a> {
    pub fn new(memory: &'a Memory) -> Self {
        Self { memory, sorted: FxHashMap::default() }
    }

    /// `elapsed` is how long the job has run, or −1 while it waits.
    pub fn of<'b>(&'b mut self, job: &'b Job, elapsed: i64) -> Likely<'b> {
        let kind = self.memory.most_like(job);
        let shares = self.sorted.entry(kind).or_insert_with(|| {
            let mut shares = Vec::from(self.memory.of(kind).shares.clone());
            shares.sort_unstable_by(f32::total_cmp);
            shares
        });
        let outlived = shares.partition_point(|share| seconds(job, *share) <= elapsed);
        Likely { job, elapsed, shares: (!shares.is_empty()).then(|| &shares[outlived..]) }
    }
}

fn seconds(job: &Job, share: f32) -> i64 {
    ((f64::from(share) * job.limit as f64).ceil() as i64).max(1)
}

impl Likely<'_> {
    /// The jobs of a burst take about as long as each other, so they share their luck. Over all
    /// `scenarios`, it is spread evenly from the best to the worst.
    pub fn draw(&self, scenario: u64, scenarios: u64) -> i64 {
        let job = self.job;
        let burst = mix(mix(job.user.into(), job.size.into()), job.limit as u64);
        let luck = uniform(burst, scenario / scenarios) + scenario as f64 / scenarios as f64;
        self.at(luck.fract())
    }

    pub fn mean(&self) -> i64 {
        match self.shares {
            Some(shares @ [_, ..]) => {
                seconds(self.job, shares.iter().sum::<f32>() / shares.len() as f32)
            }
            _ => self.at(0.5),
        }
    }

    fn at(&self, level: f64) -> i64 {
        let Self { job, elapsed, shares } = *self;
        match shares {
            None => job.limit.max(elapsed + 1),
            Some([]) => elapsed + 1 + (level * (job.limit - elapsed).max(0) as f64) as i64,
            Some(shares) => seconds(job, shares[(level * shares.len() as f64) as usize]),
        }
    }
}
