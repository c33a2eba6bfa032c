//! Runs a whole trace.

use std::ops::ControlFlow;

use crate::{CannotRun, Job, Request, Settings, Simulator, Stint};

/// Steps between calls of the watcher, which bounds how soon a replay can be stopped.
const STEPS_BETWEEN_REPORTS: usize = 64;
/// Feeding jobs shortly before they are due keeps a second copy of the trace out of memory.
const JOBS_AHEAD: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Schedule {
    /// In the order that they end. A job that was preempted or split has several.
    pub stints: Vec<Stint>,
    pub refused: Vec<(usize, CannotRun)>,
}

impl Schedule {
    /// The first start of each of `count` requests, if it has one.
    pub fn starts(&self, count: usize) -> Vec<Option<i64>> {
        let mut starts = vec![None; count];
        for stint in &self.stints {
            starts[stint.index].get_or_insert(stint.start);
        }
        starts
    }
}

impl Simulator {
    /// Submits the requests, which come in order of submission, and runs until nothing more can
    /// start. `watch` is given each stint or refusal, and can stop the run. Jobs that the simulator
    /// had before are not reported.
    pub fn play(
        &mut self,
        requests: impl IntoIterator<Item = Request>,
        mut watch: impl FnMut(Result<Stint, (usize, CannotRun)>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let first = self.given as usize;
        self.state.stints = Some(Vec::new());
        let mut requests = requests.into_iter().enumerate();
        let outcome = requests.try_for_each(|(index, request)| {
            if index % JOBS_AHEAD == 0 {
                self.run_until(request.job.submit.saturating_sub(1), first, &mut watch)?;
            }
            match self.submit(request) {
                Ok(()) => ControlFlow::Continue(()),
                Err(refusal) => watch(Err((index, refusal))),
            }
        });
        let outcome = match outcome {
            ControlFlow::Continue(()) => self.run_until(i64::MAX, first, &mut watch),
            stopped => stopped,
        };
        self.state.stints = None;
        outcome
    }

    fn run_until(
        &mut self,
        until: i64,
        first: usize,
        watch: &mut impl FnMut(Result<Stint, (usize, CannotRun)>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut has_more = true;
        while has_more {
            has_more = self.run_a_while(until);
            for stint in self.state.stints.iter_mut().flat_map(|stints| stints.drain(..)) {
                if let Some(index) = stint.index.checked_sub(first) {
                    watch(Ok(Stint { index, ..stint }))?;
                }
            }
        }
        ControlFlow::Continue(())
    }

    /// Runs a few steps, and returns whether there is more to do before `until`.
    fn run_a_while(&mut self, until: i64) -> bool {
        self.state.now <= until && (0..STEPS_BETWEEN_REPORTS).all(|_| self.step(until))
    }

    /// Runs `play` to the end, and collects every stint and refusal.
    pub fn schedule(&mut self, requests: impl IntoIterator<Item = Request>) -> Schedule {
        let mut schedule = Schedule::default();
        let _ = self.play(requests, |outcome| {
            schedule.note(outcome);
            ControlFlow::Continue(())
        });
        schedule
    }
}

impl Schedule {
    pub fn note(&mut self, outcome: Result<Stint, (usize, CannotRun)>) {
        match outcome {
            Ok(stint) => self.stints.push(stint),
            Err(refusal) => self.refused.push(refusal),
        }
    }
}

/// The start time of each job on a pool, in the order of `jobs`. They queue by submit time and
/// then id.
pub fn replay(
    jobs: &[Job],
    processors: u32,
    policy: impl Into<Settings>,
) -> Result<Vec<i64>, CannotRun> {
    let mut order: Vec<usize> = (0..jobs.len()).collect();
    order.sort_by_key(|&index| (jobs[index].submit, jobs[index].id));
    let requests = order.iter().map(|&index| jobs[index].into());
    let schedule = Simulator::new(processors, policy, i64::MIN).schedule(requests);
    if let Some(&(_, refusal)) = schedule.refused.first() {
        return Err(refusal);
    }
    let mut starts = vec![i64::MAX; jobs.len()];
    for Stint { index, start, .. } in schedule.stints {
        starts[order[index]] = starts[order[index]].min(start);
    }
    Ok(starts)
}
