//! Totals of the queue, as one job sees it.

use rustc_hash::FxHashMap;

use crate::memory::{ALL, KINDS, Kind, SHAPE, USER};
use crate::{Job, Outlook};

/// Totals over some of the jobs in the queue.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Tally {
    pub jobs: f64,
    pub processors: f64,
    /// In processor-seconds that are likely still to come.
    pub work: f64,
    /// The seconds that they are likely still to run.
    pub seconds: f64,
    /// `work` and `seconds` if every job ran to its limit.
    pub most_work: f64,
    pub most_seconds: f64,
    ages: f64,
    oldest: f64,
    youngest: f64,
}

/// What a job has in common with the subject, a bit for each kind. Then come the bits below.
const MOVING: usize = 1 << KINDS;
const EASIER: usize = MOVING << 1;
const LARGER: usize = MOVING << 2;
const IDLE: usize = MOVING << 3;
/// The bits that depend on whose job it is.
const OWN: usize = 1 << USER | 1 << SHAPE;

/// A planner asks about dozens of jobs, and each would otherwise walk the whole queue.
const WORTH_SORTING_INTO_LOTS: usize = 2000;

/// Waiting jobs that differ in nothing that is tallied, except their users.
#[derive(Clone, Debug)]
pub(crate) struct Lot {
    first: Job,
    is_stuck: bool,
    tally: Tally,
}

impl Tally {
    /// Of one job that has waited or run for `age` seconds, and has run for `elapsed`.
    fn of(job: &Job, age: i64, runtime: i64, elapsed: i64) -> Self {
        let (size, age) = (f64::from(job.size), age as f64);
        let [seconds, most_seconds] = [runtime, job.limit].map(|all| (all - elapsed).max(0) as f64);
        Self {
            jobs: 1.0,
            processors: size,
            work: size * seconds,
            seconds,
            most_work: size * most_seconds,
            most_seconds,
            ages: age,
            oldest: age,
            youngest: age,
        }
    }

    fn of_waiting(outlook: &Outlook, place: usize) -> Self {
        let (queue, job) = (&outlook.queue, &outlook.queue.waiting[place]);
        Self::of(job, queue.now - job.submit, outlook.runtimes[queue.running.len() + place], 0)
    }

    fn add(&mut self, other: &Self) {
        let is_younger = self.jobs == 0.0 || other.youngest < self.youngest;
        *self = Self {
            jobs: self.jobs + other.jobs,
            processors: self.processors + other.processors,
            work: self.work + other.work,
            seconds: self.seconds + other.seconds,
            most_work: self.most_work + other.most_work,
            most_seconds: self.most_seconds + other.most_seconds,
            ages: self.ages + other.ages,
            oldest: if other.oldest > self.oldest { other.oldest } else { self.oldest },
            youngest: if is_younger { other.youngest } else { self.youngest },
        };
    }

    pub fn mean_age(&self) -> Option<f64> {
        (self.jobs > 0.0).then(|| self.ages / self.jobs)
    }

    pub fn oldest(&self) -> Option<f64> {
        (self.jobs > 0.0).then_some(self.oldest)
    }

    pub fn youngest(&self) -> Option<f64> {
        (self.jobs > 0.0).then_some(self.youngest)
    }
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Tallies {
    /// By `Kind::all_of`.
    pub waiting: [Tally; KINDS],
    pub running: [Tally; KINDS],
    /// The kinds of each running job, with the seconds that it is likely still to run.
    ends: Vec<(usize, i64)>,
    /// Waiting jobs that do not seem to be stuck.
    pub moving: Tally,
    /// Those of them that fit wherever this one does.
    pub easier: Tally,
    pub larger: Tally,
    /// Waiting jobs that would fit in what is free.
    pub idle: Tally,
    /// The longest that a running job may still last. It shrinks before a maintenance.
    pub horizon: i64,
}

impl Tallies {
    /// Of the running jobs, and the first `ahead` waiting ones.
    pub fn of(outlook: &Outlook, job: &Job, ahead: usize) -> Self {
        let is_long = ahead == outlook.queue.waiting.len() && ahead >= WORTH_SORTING_INTO_LOTS;
        let lots = is_long.then(|| &outlook.lots.get_or_init(|| lots_of(outlook))[..]);
        Self::counted(outlook, job, ahead, lots)
    }

    fn counted(outlook: &Outlook, job: &Job, ahead: usize, lots: Option<&[Lot]>) -> Self {
        let (mut all, queue) = (Self::default(), &outlook.queue);
        // Each job is added once, to the group of those with the same bits.
        let mut groups: FxHashMap<usize, Tally> = FxHashMap::default();
        for (run, &runtime) in queue.running.iter().zip(&outlook.runtimes) {
            let (kinds, elapsed) = (Kind::shared(job, &run.job), queue.now - run.start);
            groups.entry(kinds).or_default().add(&Tally::of(&run.job, elapsed, runtime, elapsed));
            all.ends.push((kinds, (runtime - elapsed).max(0)));
            all.horizon = all.horizon.max(run.job.limit - elapsed);
        }
        groups.drain().for_each(|(bits, group)| add_to_each(&mut all.running, bits, &group));

        let free = f64::from(queue.processors) - all.running[ALL].processors;
        let mut add = |other: &Job, is_stuck: bool, tally: &Tally, wanted: usize| {
            let is_easier = other.size <= job.size && other.limit <= job.limit;
            let moves =
                usize::from(is_easier) * EASIER + usize::from(other.size > job.size) * LARGER;
            let bits = Kind::shared(job, other)
                + usize::from(!is_stuck) * (MOVING + moves)
                + usize::from(f64::from(other.size) <= free) * IDLE;
            groups.entry(bits & wanted).or_default().add(tally);
        };
        for lot in lots.unwrap_or_default() {
            add(&lot.first, lot.is_stuck, &lot.tally, !OWN);
        }
        let wanted = if lots.is_some() { OWN } else { usize::MAX };
        for (place, other) in queue.waiting[..ahead].iter().enumerate() {
            if lots.is_none() || other.user == job.user {
                add(other, outlook.is_stuck[place], &Tally::of_waiting(outlook, place), wanted);
            }
        }
        let Self { waiting, moving, easier, larger, idle, .. } = &mut all;
        for (bits, group) in groups {
            add_to_each(
                waiting.iter_mut().chain([&mut *moving, easier, larger, idle]),
                bits,
                &group,
            );
        }
        all
    }

    /// When the job's turn would come if only `slots` jobs of a kind ran at once, as they do under
    /// a limit on a user's or a queue's running jobs: likely, and if those ahead ran to their limits.
    pub fn turn(&self, kind: usize, slots: f64) -> [f64; 2] {
        let own = self.ends.iter().filter(|end| end.0 >> kind & 1 == 1);
        let (waiting, mut ends) = (&self.waiting[kind], Vec::from_iter(own.map(|end| end.1)));
        let slots = (slots.round() as usize).max(ends.len()).max(1);
        let (rounds, slot) = (waiting.jobs as usize / slots, waiting.jobs as usize % slots);
        let first_free = match slot.checked_sub(slots - ends.len()) {
            Some(rank) => *ends.select_nth_unstable(rank).1 as f64,
            None => 0.0,
        };
        let likely = first_free + rounds as f64 * waiting.seconds / waiting.jobs.max(1.0);
        let is_full = waiting.jobs as usize + ends.len() >= slots;
        let at_most = (waiting.most_seconds + self.running[kind].most_seconds) / slots as f64;
        [likely, if is_full { at_most } else { 0.0 }]
    }
}

fn lots_of(outlook: &Outlook) -> Vec<Lot> {
    let mut lots = FxHashMap::default();
    for (place, &job) in outlook.queue.waiting.iter().enumerate() {
        let is_stuck = outlook.is_stuck[place];
        let empty = Lot { first: job, is_stuck, tally: Tally::default() };
        let lot = lots.entry((job.class, job.size, job.limit, is_stuck)).or_insert(empty);
        lot.tally.add(&Tally::of_waiting(outlook, place));
    }
    lots.into_values().collect()
}

fn add_to_each<'a>(tallies: impl IntoIterator<Item = &'a mut Tally>, bits: usize, group: &Tally) {
    let chosen = tallies.into_iter().enumerate().filter(|entry| bits >> entry.0 & 1 == 1);
    chosen.for_each(|(_, tally)| tally.add(group));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Memory, Queue, Running};

    #[test]
    fn lots_add_up_to_the_same_as_their_jobs() {
        let job = |number: u32| Job {
            submit: (number * 31 % 997).into(),
            user: number % 7,
            class: number % 2,
            size: 1 << (number % 5),
            limit: 600 * i64::from(1 + number % 9),
            ..Job::default()
        };
        let running = vec![Running { job: job(4), start: 900 }];
        let waiting = Vec::from_iter((0..500).map(job));
        let queue = Queue { now: 1000, processors: 20, running, waiting, ..Queue::default() };
        let mut outlook = Outlook::new(queue, &Memory::default());
        outlook.is_stuck = Vec::from_iter((0..500).map(|place| place % 11 == 0));
        let lots = lots_of(&outlook);
        assert!(lots.len() < 200);
        for subject in (0..60).map(job) {
            let tallies = |lots| Tallies::counted(&outlook, &subject, 500, lots);
            assert_eq!(tallies(Some(&lots)), tallies(None), "{subject:?}");
        }
    }
}
