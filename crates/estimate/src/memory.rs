//! What a pool's recent past says: how long jobs waited and ran, and how busy each user was.

use std::collections::VecDeque;

use rustc_hash::FxHashMap as HashMap;

use crate::Job;

const HOUR: f64 = 3600.0;
const WEEK: f64 = 7.0 * 24.0 * HOUR;

/// How fast the counts of recent starts and submissions fade.
pub(crate) const FADING_SECONDS: u32 = 6 * HOUR as u32;
/// A burst is one user's jobs of one size and limit, with no longer pause than this between them.
const BURST_PAUSE_SECONDS: i64 = 1800;

pub(crate) const KINDS: usize = 7;
/// Indices of `Kind::all_of`.
pub(crate) const ALL: usize = 0;
pub(crate) const CLASS: usize = 1;
pub(crate) const USER: usize = 5;
pub(crate) const SHAPE: usize = 6;

/// Jobs that are alike in some way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    All,
    Class(u32),
    Size(u32),
    Coarse(u32, u32, u32),
    Fine(u32, u32, u32),
    User(u32),
    Shape(u32, u32, i64),
}

impl Kind {
    pub fn all_of(job: &Job) -> [Self; KINDS] {
        let (size, limit) = job.scale();
        [
            Self::All,
            Self::Class(job.class),
            Self::Size(size),
            Self::Coarse(job.class, size / 2, limit / 2),
            Self::Fine(job.class, size, limit),
            Self::User(job.user),
            Self::Shape(job.user, job.size, job.limit),
        ]
    }

    /// A bit for each kind that two jobs have in common. It is quicker than comparing `all_of`.
    pub fn shared(one: &Job, other: &Job) -> usize {
        let ((size, limit), (other_size, other_limit)) = (one.scale(), other.scale());
        let (class, user) = (one.class == other.class, one.user == other.user);
        let is_shared = [
            true,
            class,
            size == other_size,
            class & (size / 2 == other_size / 2) & (limit / 2 == other_limit / 2),
            class & (size == other_size) & (limit == other_limit),
            user,
            user & (one.size == other.size) & (one.limit == other.limit),
        ];
        (0..KINDS).map(|kind| usize::from(is_shared[kind]) << kind).sum()
    }

    fn remembered(self) -> usize {
        match self {
            Self::All | Self::Class(_) | Self::Coarse(..) => 100,
            _ => 30,
        }
    }
}

/// A sum whose terms decay exponentially, with a time constant of `SECONDS`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Fading<const SECONDS: u32> {
    value: f64,
    since: i64,
}

impl<const SECONDS: u32> Fading<SECONDS> {
    pub fn at(&self, now: i64) -> f64 {
        self.value * (-((now - self.since).max(0) as f64) / f64::from(SECONDS)).exp()
    }

    fn add(&mut self, now: i64, amount: f64) {
        *self = Self { value: self.at(now) + amount, since: now };
    }

    fn raise(&mut self, now: i64, least: f64) {
        *self = Self { value: self.at(now).max(least), since: now };
    }
}

/// The recent past of one kind of job. Lists have the newest first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    pub waits: VecDeque<f32>,
    /// Each wait divided by one more than the jobs of this kind that were waiting before it.
    pub paces: VecDeque<f32>,
    /// The share of its limit that each job used.
    pub shares: VecDeque<f32>,
    pub last_submit: Option<i64>,
    pub last_start: Option<i64>,
    pub last_end: Option<i64>,
    pub starts: Fading<FADING_SECONDS>,
    pub submitted_work: Fading<FADING_SECONDS>,
    pub usage: Fading<{ WEEK as u32 }>,
    /// The most that ran at once, which gives away limits that no log records.
    pub peak_jobs: Fading<{ 8 * WEEK as u32 }>,
    pub peak_processors: Fading<{ 8 * WEEK as u32 }>,
    /// The submissions since the last pause that ends a burst.
    burst: u32,
    waiting: u32,
    running: u32,
    processors: u64,
}

impl Record {
    fn burst_before(&self, job: &Job) -> u32 {
        let goes_on = self.last_submit.is_some_and(|at| job.submit - at <= BURST_PAUSE_SECONDS);
        if goes_on { self.burst } else { 0 }
    }
}

/// What a job found when it was submitted.
#[derive(Clone, Copy, Debug, Default)]
struct Found {
    /// How many jobs of each of its kinds were waiting.
    waiting: [u32; KINDS],
    place_in_burst: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Memory {
    records: HashMap<Kind, Record>,
    /// By the id of each waiting job.
    found: HashMap<u64, Found>,
    /// By scale, the latest submission among the started jobs of at least that scale.
    latest_started: [[Option<i64>; 32]; 32],
    blank: Record,
}

fn push(list: &mut VecDeque<f32>, kind: Kind, value: f32) {
    list.truncate(kind.remembered() - 1);
    list.push_front(value);
}

impl Memory {
    pub(crate) fn of(&self, kind: Kind) -> &Record {
        self.records.get(&kind).unwrap_or(&self.blank)
    }

    pub(crate) fn submitted(&mut self, job: &Job) {
        let mut place_in_burst = 0;
        let waiting = Kind::all_of(job).map(|kind| {
            let record = self.records.entry(kind).or_default();
            if let Kind::Shape(..) = kind {
                place_in_burst = record.burst_before(job);
                record.burst = place_in_burst + 1;
            }
            record.last_submit = Some(job.submit);
            record.submitted_work.add(job.submit, job.work());
            record.waiting += 1;
            record.waiting - 1
        });
        self.found.insert(job.id, Found { waiting, place_in_burst });
    }

    /// How many jobs of its burst came before a job that is waiting, or is submitted now.
    pub(crate) fn place_in_burst(&self, job: &Job) -> u32 {
        match self.found.get(&job.id) {
            Some(found) => found.place_in_burst,
            None => self.of(Kind::all_of(job)[SHAPE]).burst_before(job),
        }
    }

    /// Records that a job started on `given` processors, or was cancelled if that is 0.
    pub(crate) fn left_queue(&mut self, job: &Job, given: u32, now: i64) {
        let (found, wait) = (self.found.remove(&job.id), (now - job.submit) as f32);
        for (kind, found) in Kind::all_of(job).into_iter().zip(found.unwrap_or_default().waiting) {
            let record = self.records.entry(kind).or_default();
            record.waiting -= 1;
            if given > 0 {
                push(&mut record.waits, kind, wait);
                push(&mut record.paces, kind, wait / (found + 1) as f32);
                record.last_start = Some(now);
                record.starts.add(now, 1.0);
                record.running += 1;
                record.processors += u64::from(given);
                record.peak_jobs.raise(now, record.running.into());
                record.peak_processors.raise(now, record.processors as f64);
            }
        }
        let (size, limit) = job.scale();
        for row in self.latest_started[..=size as usize].iter_mut().filter(|_| given > 0) {
            row[..=limit as usize]
                .iter_mut()
                .for_each(|latest| *latest = (*latest).max(Some(job.submit)));
        }
    }

    pub(crate) fn ended(&mut self, job: &Job, given: u32, ran: i64, now: i64) {
        for kind in Kind::all_of(job) {
            let record = self.records.entry(kind).or_default();
            push(&mut record.shares, kind, (ran as f32 / job.limit as f32).min(1.0));
            record.last_end = Some(now);
            record.usage.add(now, f64::from(given) * ran as f64);
            record.running -= 1;
            record.processors -= u64::from(given);
        }
    }

    /// Whether a later job that is about as large and as long has started. Then something else than
    /// room keeps this one waiting.
    pub(crate) fn is_overtaken(&self, job: &Job) -> bool {
        let (size, limit) = job.scale();
        self.latest_started[size as usize][limit as usize] > Some(job.submit)
    }

    /// The kind whose run times say most about this job's.
    pub(crate) fn most_like(&self, job: &Job) -> Kind {
        let own = [Kind::Shape(job.user, job.size, job.limit), Kind::User(job.user)];
        own.into_iter().find(|kind| self.of(*kind).shares.len() >= 3).unwrap_or(Kind::All)
    }

    /// The shares of their limits that the jobs most like this one used. Empty without history.
    pub(crate) fn shares(&self, job: &Job) -> &VecDeque<f32> {
        &self.of(self.most_like(job)).shares
    }

    /// The job's likely run times, the shortest first, and whether they come from its user's jobs.
    pub(crate) fn runtimes(&self, job: &Job) -> (Vec<i64>, bool) {
        let times = self
            .shares(job)
            .iter()
            .map(|share| (f64::from(*share) * job.limit as f64).round() as i64);
        let mut times: Vec<i64> = times.collect();
        times.sort_unstable();
        times.extend(times.is_empty().then_some(job.limit));
        (times, self.of(Kind::User(job.user)).shares.len() >= 10)
    }

    /// The recent peak of processors in use, which stands in for a pool's unknown size.
    pub(crate) fn most_in_use(&self, now: i64) -> u32 {
        self.of(Kind::All).peak_processors.at(now).ceil() as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_jobs_share_exactly_the_kinds_that_are_equal() {
        let job = |number: u32| Job {
            user: number % 2,
            class: number / 2 % 2,
            size: [4, 5, 8, 16][number as usize / 4 % 4],
            limit: [256, 300, 512, 1024][number as usize / 16],
            ..Job::default()
        };
        for (one, other) in (0..64 * 64).map(|pair| (job(pair / 64), job(pair % 64))) {
            let (own, others) = (Kind::all_of(&one), Kind::all_of(&other));
            let equal = (0..KINDS).map(|kind| usize::from(own[kind] == others[kind]) << kind);
            assert_eq!(Kind::shared(&one, &other), equal.sum::<usize>(), "{one:?} and {other:?}");
        }
    }
}
