//! Simulates one plan of a campaign, from now until its last task.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::iter::Peekable;

use purser_sim::{Event, Job};

use super::jumbo::Jumbos;
use super::standing::FOR_EVER;
use super::tasks::Bag;
use super::{HORIZON_DAYS, LAUNCH_SECONDS, Outcome, Plan, Rules, Stint, Tasks};
use crate::Closed;
use crate::live::Lane;
use crate::simulation::Simulation;

const CHECK_SECONDS: i64 = 600;
/// Bounds the time that a busy centre's simulation takes.
const MOST_ARRIVALS: u64 = 1_000_000;
/// The most campaign jobs that are simulated. The rest are taken to go at the pace of these.
const MOST_JOBS: u64 = 40_000;
/// More would only lengthen each pass of the scheduler.
const MOST_WAITING: u64 = 10_000;
/// The campaign's jobs have ids from here on.
const OWN: u64 = 1 << 48;
/// The simulator goes by submission, and takes none from the future. With all of them this much
/// earlier, fair share can move the others' either way.
const BACKDATED: i64 = FOR_EVER;
/// Handing out this many tasks takes about as long as scheduling one job.
const TASKS_PER_STEP: u64 = 4;
/// A submission before all others.
const HEAD: i64 = -(1 << 40);

/// An ordinary job of the campaign that has not started.
struct Pack {
    workers: u32,
    /// Each task's end from the job's start, and its seconds.
    tasks: Vec<(i64, i64)>,
}

pub(super) struct Run<'a> {
    simulation: Simulation<'a>,
    arrivals: Peekable<Box<dyn Iterator<Item = Job> + 'a>>,
    arrived: u64,
    /// The head start that fair share gives other users' jobs, in seconds of queue age.
    lead_of_others: i64,
    /// The cores of one worker.
    size: u32,
    plan: Plan,
    rules: &'a Rules,
    bag: Bag<'a>,
    waiting: HashMap<u64, Pack>,
    running: u64,
    jumbos: Jumbos,
    uses_jumbos: bool,
    is_boosted: bool,
    /// The ends of the tasks that have a running job, which will not be stopped.
    ends: BinaryHeap<Reverse<i64>>,
    outcome: Outcome,
}

impl<'a> Run<'a> {
    pub fn new(
        lane: &'a Lane,
        closed: &'a [Closed],
        size: u32,
        tasks: &'a Tasks,
        plan: Plan,
        rules: &'a Rules,
        scenario: u64,
    ) -> Self {
        let runtimes = lane.outlook.queue.runtimes(&lane.memory, scenario);
        let arrivals: Box<dyn Iterator<Item = Job> + 'a> =
            Box::new(lane.arrivals.in_scenario(scenario));
        Self {
            simulation: Simulation::new(&lane.outlook.queue, closed, |job| Some(runtimes[job])),
            arrivals: arrivals.peekable(),
            arrived: 0,
            lead_of_others: 0,
            size,
            plan,
            rules,
            bag: Bag::new(tasks, scenario),
            waiting: HashMap::new(),
            running: 0,
            jumbos: Jumbos::default(),
            uses_jumbos: false,
            is_boosted: false,
            ends: BinaryHeap::new(),
            outcome: Outcome { steps: runtimes.len() as u64, ..Outcome::default() },
        }
    }

    pub fn finish(mut self) -> Outcome {
        let mut next_check = 0;
        while (self.outcome.done.len() + self.ends.len()) < self.bag.tasks.count as usize {
            let now = self.simulation.simulator.now();
            if now >= next_check {
                self.outcome.is_extrapolated =
                    self.outcome.jobs - self.waiting.len() as u64 > MOST_JOBS;
                if now >= HORIZON_DAYS * 86_400
                    || self.arrived > MOST_ARRIVALS
                    || self.outcome.is_extrapolated
                {
                    break;
                }
                next_check = now + CHECK_SECONDS;
                self.check(now);
            }
            while let Some(job) = self.arrivals.next_if(|job| job.submit <= now) {
                let submit = job.submit - BACKDATED - self.lead_of_others;
                let _ = self.simulation.simulator.submit(Job { id: OWN - 1, submit, ..job });
                self.arrived += 1;
            }
            // Everyone else's starts in this second come first.
            while let Some(event) = self.simulation.next_event(now) {
                self.follow(event);
            }
            self.fill_gaps(now);
            if !self.uses_jumbos {
                self.submit(now);
            }
            let times = [self.jumbos.next_end(), self.arrivals.peek().map(|job| job.submit)];
            let until = times.into_iter().flatten().fold(next_check, i64::min);
            if let Some(event) = self.simulation.next_event(until) {
                self.follow(event);
            }
            self.outcome.steps += 1;
        }
        let now = self.simulation.simulator.now();
        self.jumbos.shrink_to(0, &mut self.bag, now, &mut self.outcome);
        let ended = self.outcome.done.len() + self.ends.iter().filter(|end| end.0 <= now).count();
        self.outcome.done.extend(self.ends.into_iter().map(|end| end.0));
        let (simulated, count) = (self.outcome.done.len() as u64, self.bag.tasks.count);
        if (1..count).contains(&simulated) {
            self.outcome.jobs -= self.waiting.len() as u64;
            self.outcome.scale_up(simulated, count);
        }
        if self.outcome.is_extrapolated {
            let last = self.outcome.done.iter().copied().max().unwrap_or(now);
            let rest = (1..=(count - simulated) as i64)
                .map(|rank| last + rank * now / ended.max(1) as i64);
            self.outcome.done.extend(rest.take_while(|end| *end < HORIZON_DAYS * 86_400));
        }
        self.outcome.steps += count / TASKS_PER_STEP;
        self.outcome
    }

    /// Updates fair share, the use of jumbo jobs and the boost from the progress so far.
    fn check(&mut self, now: i64) {
        let used = self.outcome.useful as f64 * f64::from(self.size);
        self.lead_of_others =
            self.rules.standing.map_or(0, |standing| standing.lead_of_others(used));
        while let Some(&Reverse(end)) = self.ends.peek().filter(|end| end.0 <= now) {
            self.ends.pop();
            self.outcome.done.push(end);
        }
        let done = self.outcome.done.len() as u64;
        self.uses_jumbos = self.bag.tasks.count - done > self.plan.jumbo_above
            && self.jumbos.taken < self.plan.jumbo_most_tasks;
        if done >= self.plan.boost_at && !self.is_boosted {
            self.is_boosted = true;
            let mut waiting: Vec<_> = self.waiting.drain().collect();
            waiting.sort_unstable_by_key(|entry| entry.0);
            for (id, pack) in waiting {
                self.simulation.simulator.cancel(id);
                self.queue(id, pack, now);
            }
        }
    }

    fn follow(&mut self, event: Event) {
        self.outcome.steps += 1;
        match event {
            Event::Started { job, at } => {
                let Some(pack) = self.waiting.remove(&job.id) else { return };
                self.running += 1;
                let kind = if self.is_boosted { 2 } else { 0 };
                self.outcome.hold(Stint { kind, workers: pack.workers, seconds: job.runtime });
                self.outcome.useful += pack.tasks.iter().map(|task| task.1).sum::<i64>();
                self.ends.extend(pack.tasks.iter().map(|task| Reverse(at + task.0)));
            }
            Event::Ended { job, .. } => self.running -= u64::from(job.id >= OWN),
        }
    }

    /// The most of its jobs that may be in the queue, running or not.
    fn most_jobs(&self) -> u64 {
        let by_cores = self.rules.cores.map(|cores| {
            (cores / (u64::from(self.size) * u64::from(self.plan.shape.workers))).max(1)
        });
        [self.rules.running, by_cores]
            .into_iter()
            .flatten()
            .fold(self.rules.submitted.min(self.plan.throttle), u64::min)
    }

    fn fill_gaps(&mut self, now: i64) {
        let (room, most_jobs) =
            (self.simulation.free.max(0) as u64 / u64::from(self.size), self.most_jobs());
        let most_taken = if self.uses_jumbos { self.plan.jumbo_most_tasks } else { 0 };
        let Self { jumbos, bag, outcome, plan, rules, .. } = self;
        jumbos.work(plan.shape, most_taken, bag, now, outcome);
        jumbos.shrink_to(room, bag, now, outcome);
        while jumbos.count() < most_jobs {
            let wanted = bag
                .len()
                .min(most_taken.saturating_sub(jumbos.taken))
                .min(plan.shape.workers.into());
            let workers = wanted.max(rules.least_workers.into()).min(room - jumbos.workers);
            if wanted == 0 || workers < rules.least_workers.into() {
                break;
            }
            jumbos.launch(workers as u32, bag, now, outcome);
        }
    }

    fn submit(&mut self, now: i64) {
        let (shape, most_jobs) = (self.plan.shape, self.most_jobs());
        let has_place = |run: &Self| {
            let waiting = run.waiting.len() as u64;
            waiting + run.running < most_jobs
                && waiting < MOST_WAITING
                && run.rules.ageing.is_none_or(|most| waiting < most.max(1))
        };
        while self.bag.len() > 0 && has_place(self) {
            let workers = (self.bag.len().min(shape.workers.into()) as u32)
                .max(self.rules.least_workers.min(shape.workers));
            let mut idle_from: BinaryHeap<_> =
                (0..workers).map(|_| Reverse(LAUNCH_SECONDS)).collect();
            let mut tasks = Vec::new();
            while let Some(Reverse(from)) = idle_from.pop().filter(|worker| {
                worker.0 == LAUNCH_SECONDS || worker.0 + self.bag.tasks.longest <= shape.limit
            }) && let Some(seconds) = self.bag.take()
            {
                tasks.push((from + seconds, seconds));
                idle_from.extend(shape.refills.then_some(Reverse(from + seconds)));
            }
            self.queue(OWN + self.outcome.jobs, Pack { workers, tasks }, now);
            self.outcome.jobs += 1;
        }
    }

    fn queue(&mut self, id: u64, pack: Pack, now: i64) {
        let (runtime, submit) = (
            pack.tasks.iter().map(|task| task.0).max().unwrap_or(0),
            if self.is_boosted { HEAD } else { now - BACKDATED },
        );
        let job = Job {
            id,
            submit,
            processors: pack.workers.saturating_mul(self.size),
            limit: self.plan.shape.limit,
            runtime,
        };
        // One that the pool cannot hold waits for ever, and the campaign with it.
        let _ = self.simulation.simulator.submit(job);
        self.waiting.insert(id, pack);
    }
}
