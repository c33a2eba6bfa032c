//! One simulated future of a queue.

use purser_sim::{Event, Job, Policy, Request, Simulator};

use crate::Queue;

/// Stands for a start that no simulation reaches.
pub const NEVER: i64 = 365 * 86_400;

#[derive(Clone, Debug)]
pub struct Profile {
    /// The free processors from each moment on, in seconds from now.
    steps: Vec<(i64, i64)>,
    /// Of each waiting job.
    pub waits: Vec<i64>,
}

impl Queue {
    /// At second 0, with the processors that are free then. A job's id is its place, the running
    /// ones first, and a job for which `runtimes` has none is left out.
    pub(crate) fn simulator(&self, runtimes: impl Fn(usize) -> Option<i64>) -> (Simulator, i64) {
        let (mut simulator, mut free) =
            (Simulator::new(self.processors, Policy::Easy, 0), i64::from(self.processors));
        let running = self.running.iter().map(|it| (&it.job, Some(it.start - self.now)));
        let count = self.running.len() + self.waiting.len();
        for (place, (job, start)) in
            running.chain(self.waiting.iter().map(|it| (it, None))).enumerate()
        {
            let Some(runtime) = runtimes(place) else { continue };
            // The simulator goes by submission, so that stands for the place in the queue.
            let submit = place as i64 - count as i64;
            let simulated =
                Job { id: place as u64, submit, processors: job.size, limit: job.limit, runtime };
            let request = Request {
                conditions: self.conditions.get(&place).cloned().map(Box::new),
                ..simulated.into()
            };
            match start {
                Some(start) => {
                    simulator.resume(request, start);
                    free -= i64::from(job.size);
                }
                // One that is larger than the pool never starts, and delays nobody.
                None => _ = simulator.submit(request),
            }
        }
        (simulator, free)
    }
}

impl Profile {
    pub fn simulate(queue: &Queue, runtimes: impl Fn(usize) -> Option<i64>) -> Self {
        let (mut simulator, mut free) = queue.simulator(runtimes);
        let (running, waiting) = (queue.running.len(), queue.waiting.len());
        let mut profile = Self { steps: vec![(0, free)], waits: vec![NEVER; waiting] };
        while let Some(event) = simulator.next_event(NEVER) {
            let at = match event {
                Event::Started { job, at } => {
                    profile.waits[job.id as usize - running] = at;
                    free -= i64::from(job.processors);
                    at
                }
                Event::Ended { job, at, .. } => {
                    free += i64::from(job.processors);
                    at
                }
            };
            profile.steps.pop_if(|last| last.0 == at);
            profile.steps.push((at, free));
        }
        profile
    }

    /// The first moment, from `earliest` on, at which this many stay free for this long.
    pub fn opening(&self, size: u32, seconds: i64, earliest: i64) -> i64 {
        let mut open = None;
        let first = self.steps.partition_point(|it| it.0 <= earliest).saturating_sub(1);
        for &(time, free) in &self.steps[first..] {
            match open {
                Some(since) if time - since >= seconds => break,
                _ if free < size.into() => open = None,
                _ => open = open.or(Some(time.max(earliest))),
            }
        }
        open.unwrap_or(NEVER)
    }
}
