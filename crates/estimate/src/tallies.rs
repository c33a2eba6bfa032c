//! Totals of the queue, as one job sees it.

use rustc_hash::FxHashMap;

use crate::memory::{ALL, KINDS, Kind};
use crate::{Job, Outlook};

/// Totals over some of the jobs in the queue.
#[derive(Clone, Copy, Default)]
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

#[derive(Default)]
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
        let (mut all, queue) = (Self::default(), &outlook.queue);
        let (of_running, of_waiting) = outlook.runtimes.split_at(queue.running.len());
        // Each job is added once, to the group of those with the same bits.
        let mut groups: FxHashMap<usize, Tally> = FxHashMap::default();
        for (run, &runtime) in queue.running.iter().zip(of_running) {
            let (kinds, elapsed) = (Kind::shared(job, &run.job), queue.now - run.start);
            groups.entry(kinds).or_default().add(&Tally::of(&run.job, elapsed, runtime, elapsed));
            all.ends.push((kinds, (runtime - elapsed).max(0)));
            all.horizon = all.horizon.max(run.job.limit - elapsed);
        }
        groups.drain().for_each(|(bits, group)| add_to_each(&mut all.running, bits, &group));

        let free = f64::from(queue.processors) - all.running[ALL].processors;
        for ((other, &runtime), is_stuck) in
            queue.waiting[..ahead].iter().zip(of_waiting).zip(&outlook.is_stuck)
        {
            let is_easier = other.size <= job.size && other.limit <= job.limit;
            let moves =
                usize::from(is_easier) * EASIER + usize::from(other.size > job.size) * LARGER;
            let bits = Kind::shared(job, other)
                + usize::from(!is_stuck) * (MOVING + moves)
                + usize::from(f64::from(other.size) <= free) * IDLE;
            let one = Tally::of(other, queue.now - other.submit, runtime, 0);
            groups.entry(bits).or_default().add(&one);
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

fn add_to_each<'a>(tallies: impl IntoIterator<Item = &'a mut Tally>, bits: usize, group: &Tally) {
    let chosen = tallies.into_iter().enumerate().filter(|entry| bits >> entry.0 & 1 == 1);
    chosen.for_each(|(_, tally)| tally.add(group));
}
