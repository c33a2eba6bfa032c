//! Runs a pool's queue in the simulator, including the times when its cores are reserved.

use purser_sim::{Event, Fence, Job, Policy, Request, Simulator};

use crate::Queue;
use crate::job::Closed;

/// The id of the job that stands for closed cores.
const CLOSED: u64 = 1 << 47;
/// The present queue was submitted before this, so it stays ahead of all that join it.
const LONG_AGO: i64 = -(1 << 36);
/// How many closures ahead the scheduler looks.
const FORESEEN: usize = 8;

pub(crate) struct Simulation<'a> {
    pub simulator: Simulator,
    /// As of the last event.
    pub free: i64,
    coming: &'a [Closed],
}

impl<'a> Simulation<'a> {
    /// Starts a simulation at second 0. A job's id is its index, the running ones first. A job for
    /// which `runtimes` gives `None` is left out.
    pub fn new(
        queue: &Queue,
        closed: &'a [Closed],
        runtimes: impl Fn(usize) -> Option<i64>,
    ) -> Self {
        let processors = queue.processors + queue.reserved;
        let (mut simulator, mut free) =
            (Simulator::new(processors, Policy::Easy, 0), i64::from(processors));
        let running = queue.running.iter().map(|run| (&run.job, Some(run.start - queue.now)));
        let count = queue.running.len() + queue.waiting.len();
        for (place, (job, start)) in
            running.chain(queue.waiting.iter().map(|job| (job, None))).enumerate()
        {
            let Some(runtime) = runtimes(place) else { continue };
            // The simulator goes by submission, so that stands for the place in the queue.
            let submit = LONG_AGO + place as i64 - count as i64;
            let simulated =
                Job { id: place as u64, submit, processors: job.size, limit: job.limit, runtime };
            let request = Request {
                conditions: queue.conditions.get(&place).cloned().map(Box::new),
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
        let mut simulation = Self { simulator, free, coming: closed };
        simulation.look_ahead();
        simulation
    }

    /// Returns the next event. A closure appears as a job that starts and ends.
    pub fn next_event(&mut self, until: i64) -> Option<Event> {
        let event = match self.coming.first().filter(|closed| closed.start <= until) {
            Some(&next) => {
                self.simulator.next_event(next.start - 1).unwrap_or_else(|| self.close(next))
            }
            None => self.simulator.next_event(until)?,
        };
        self.free += match event {
            Event::Started { job, .. } => -i64::from(job.processors),
            Event::Ended { job, .. } => i64::from(job.processors),
        };
        Some(event)
    }

    fn close(&mut self, Closed { start, end, processors }: Closed) -> Event {
        let at = start.max(0);
        let job = Job { id: CLOSED, submit: at, processors, limit: end - at, runtime: end - at };
        self.simulator.resume(job, at);
        self.coming = &self.coming[1..];
        self.look_ahead();
        Event::Started { job, at }
    }

    fn look_ahead(&mut self) {
        let next = self.coming.iter().take(FORESEEN);
        let fences = next.map(|closed| Fence { at: closed.start, processors: closed.processors });
        self.simulator.set_fences(fences.collect());
    }
}
