//! Computes the network's input for one job. Nothing in it names a machine, a user or a queue, so
//! it means the same at every centre. A change needs a new prior and a new `Model::VERSION`.

use std::collections::VecDeque;
use std::f64::consts::TAU;

use crate::distribution::position;
use crate::memory::{ALL, CLASS, FADING_SECONDS, KINDS, Kind, Record, SHAPE, USER};
use crate::outlook::waits_in;
use crate::range::quantile;
use crate::tallies::Tallies;
use crate::{Memory, Outlook, Range, Subject};

/// The first signals are guesses of the wait, in seconds.
pub(crate) const GUESSES: usize = 36 + 8 * KINDS;
pub(crate) const SIGNALS: usize = GUESSES + 31 + 15 * KINDS;

/// Signals are scaled to lie about zero. A time is measured from this span, in tens of spans.
const MIDDLE_SPAN: f32 = 16.0;
const UNKNOWN: f32 = -2.0;

#[derive(Clone, Debug)]
pub(crate) struct Features(Vec<f32>);

fn recent(list: &VecDeque<f32>, count: usize, level: f32) -> Option<f64> {
    let mut newest: Vec<f32> = list.iter().take(count).copied().collect();
    quantile(&mut newest, level).map(f64::from)
}

impl Features {
    pub fn signals(&self) -> &[f32] {
        &self.0
    }

    /// The number and the `position` of each guess that could be made.
    pub fn guesses(&self) -> impl Iterator<Item = (usize, f32)> {
        let known = self.0[..GUESSES].iter().enumerate().filter(|entry| *entry.1 != UNKNOWN);
        known.map(|(number, signal)| (number, signal * 10.0 + MIDDLE_SPAN))
    }

    fn times(&mut self, seconds: impl IntoIterator<Item = Option<f64>>) {
        let signal = |seconds: f64| (position(seconds as f32) - MIDDLE_SPAN) / 10.0;
        self.0.extend(seconds.into_iter().map(|seconds| seconds.map_or(UNKNOWN, signal)));
    }

    fn counts(&mut self, counts: impl IntoIterator<Item = f64>) {
        self.0
            .extend(counts.into_iter().map(|count| (count as f32).min(5000.0).ln_1p() / 2.0 - 0.5));
    }

    /// For values from a thousandth to a thousand.
    fn ratios(&mut self, ratios: impl IntoIterator<Item = f64>) {
        let signal = |ratio: f64| (ratio as f32).clamp(1e-3, 1e3).ln() / 3.0 + 0.5;
        self.0.extend(ratios.into_iter().map(signal));
    }

    /// For values from −1 to 1.
    fn shares(&mut self, shares: impl IntoIterator<Item = f64>) {
        self.0.extend(shares.into_iter().map(|share| (share as f32).clamp(-1.0, 1.0) * 1.5));
    }

    fn flags(&mut self, flags: impl IntoIterator<Item = bool>) {
        self.0.extend(flags.into_iter().map(|flag| if flag { 1.0 } else { -0.5 }));
    }

    pub fn of(outlook: &Outlook, memory: &Memory, subject: Subject) -> Self {
        let job = &outlook.job(subject);
        let ahead = match subject {
            Subject::New(_) => outlook.queue.waiting.len(),
            Subject::Waiting(index) => index,
        };
        let view = View {
            outlook,
            memory,
            subject,
            tallies: Tallies::of(outlook, job, ahead),
            records: Kind::all_of(job).map(|kind| memory.of(kind)),
            now: outlook.queue.now,
            size: job.size.into(),
            limit: job.limit as f64,
            age: (outlook.queue.now - job.submit) as f64,
            used_share: recent(memory.shares(job), 30, 0.5).unwrap_or(1.0),
            capacity: outlook.queue.processors.max(1).into(),
        };
        let mut features = Self(Vec::with_capacity(SIGNALS));
        view.guess_by_simulation(&mut features);
        view.guess_by_turns(&mut features);
        (0..KINDS).for_each(|kind| view.guess_by_kind(kind, &mut features));
        assert_eq!(features.0.len(), GUESSES);
        view.describe_job(&mut features);
        view.describe_room(&mut features);
        (0..KINDS).for_each(|kind| view.describe_kind(kind, &mut features));
        assert_eq!(features.0.len(), SIGNALS);
        features
    }
}

/// The queue and its past, as one job sees them.
struct View<'a> {
    outlook: &'a Outlook,
    memory: &'a Memory,
    subject: Subject,
    tallies: Tallies,
    records: [&'a Record; KINDS],
    now: i64,
    size: f64,
    limit: f64,
    age: f64,
    /// The share of its limit that it is likely to use.
    used_share: f64,
    capacity: f64,
}

impl View<'_> {
    fn since(&self, time: Option<i64>) -> Option<f64> {
        time.map(|time| (self.now - time) as f64)
    }

    fn guess_by_simulation(&self, features: &mut Features) {
        let Self { outlook, subject, capacity, .. } = *self;
        let Tallies { running, moving, easier, larger, horizon, .. } = &self.tallies;
        let (size, scenarios) = (outlook.job(subject).size, &outlook.moving_scenarios);
        let first_room = scenarios.iter().map(|profile| profile.opening(size, 1, 0)).collect();
        for waits in [outlook.waits(subject), waits_in(scenarios, subject), first_room] {
            let Range { p10, p50, p90 } = Range::of(waits);
            features.times([p10, p50, p90].map(|wait| Some(wait as f64)));
        }
        let others = [
            outlook.drain.opening(size, 1, 0) as f64,
            *horizon as f64,
            (running[ALL].work + moving.work) / capacity,
            (running[ALL].most_work + moving.most_work) / capacity,
            moving.most_work / capacity,
            outlook.waits_to_limits(subject) as f64,
            self.limit,
            self.limit * self.used_share,
            self.age,
        ];
        features.times(others.map(Some));
        features.times([moving.oldest(), easier.oldest(), larger.oldest()]);
        features.times([easier, larger].map(|tally| Some(tally.work / capacity)));
    }

    /// Limits are not in a log, but the most jobs that ever ran at once gives them away.
    fn guess_by_turns(&self, features: &mut Features) {
        for kind in [CLASS, USER, SHAPE] {
            let most = self.records[kind].peak_jobs.at(self.now);
            features.times(self.tallies.turn(kind, most).map(Some));
        }
        for kind in [USER, SHAPE] {
            features.times(self.tallies.turn(kind, 0.0).map(Some));
        }
        features.times([ALL, USER, SHAPE].map(|kind| {
            let starts = self.records[kind].starts.at(self.now) + 0.1;
            Some(self.tallies.waiting[kind].jobs * f64::from(FADING_SECONDS) / starts)
        }));
    }

    fn guess_by_kind(&self, kind: usize, features: &mut Features) {
        let (record, waiting) = (self.records[kind], &self.tallies.waiting[kind]);
        let whole_waits = [
            recent(&record.waits, 1, 0.5),
            recent(&record.waits, 7, 0.5),
            recent(&record.waits, 100, 0.5),
            recent(&record.waits, 100, 0.9),
            waiting.mean_age(),
            waiting.oldest(),
        ];
        features.times(whole_waits.map(|wait| Some(wait? - self.age)));
        let work = waiting.work + self.tallies.running[kind].work;
        features.times([
            recent(&record.paces, 15, 0.5).map(|pace| pace * (waiting.jobs + 1.0)),
            // How long these would take, as wide as their kind has ever run.
            Some(work / record.peak_processors.at(self.now).max(self.size)),
        ]);
    }

    fn describe_job(&self, features: &mut Features) {
        let job = &self.outlook.job(self.subject);
        let is_stuck = matches!(self.subject, Subject::Waiting(at) if self.outlook.is_stuck[at]);
        features.flags([matches!(self.subject, Subject::Waiting(_)), is_stuck]);
        features.shares([self.size / self.capacity, self.used_share]);
        features.ratios([self.size / self.capacity * 30.0, job.work() / self.capacity / 600.0]);
        features.counts([self.memory.place_in_burst(job).into()]);
        let day = self.now as f64 / 86_400.0 * TAU;
        // Where the day's peak is differs between logs, so these only help after some learning.
        features.shares(
            [day, day / 7.0]
                .into_iter()
                .flat_map(|turn| [turn.sin(), turn.cos()])
                .map(|share| share / 2.0),
        );
    }

    fn describe_room(&self, features: &mut Features) {
        let Self { size, capacity, limit, .. } = *self;
        let Tallies { running, moving, easier, larger, idle, horizon, .. } = &self.tallies;
        let (free, horizon) = (capacity - running[ALL].processors, *horizon as f64);
        let spare = free - size - moving.processors;
        features.flags([free >= size, spare >= 0.0, horizon >= limit]);
        features.shares([free, free - size, spare].map(|processors| processors / capacity));
        features.ratios([free / size, free / capacity, horizon / limit]);
        features.counts([moving, easier, larger, idle].map(|tally| tally.jobs));
        features.times([moving.work, running[ALL].work].map(|work| Some(work / capacity)));
        features.times([idle.youngest(), idle.oldest(), easier.youngest()]);
        features.times([ALL, SHAPE].map(|kind| self.since(self.records[kind].last_end)));
    }

    fn describe_kind(&self, kind: usize, features: &mut Features) {
        let Self { now, size, capacity, .. } = *self;
        let (waiting, running) = (&self.tallies.waiting[kind], &self.tallies.running[kind]);
        let record = self.records[kind];
        features.times([
            self.since(record.last_start),
            self.since(record.last_submit),
            waiting.youngest(),
            Some(waiting.work / capacity),
        ]);
        features.counts([waiting.jobs, running.jobs, record.starts.at(now)]);
        let (most_jobs, most_processors) =
            (record.peak_jobs.at(now).max(1.0), record.peak_processors.at(now).max(1.0));
        features.ratios([
            (running.jobs + waiting.jobs + 1.0) / most_jobs,
            (running.processors + waiting.processors + size) / most_processors,
            (running.processors + waiting.processors + size) / capacity,
            record.usage.at(now) / capacity / 86_400.0,
            record.submitted_work.at(now) / capacity / f64::from(FADING_SECONDS),
        ]);
        let at_once = record.waits.iter().take(20).filter(|wait| **wait < 120.0).count();
        let known = record.waits.len().min(20) as f64;
        features.shares([
            running.jobs / most_jobs - 0.5,
            (at_once as f64 + 0.5) / (known + 1.0) - 0.5,
            known / 20.0 - 0.5,
        ]);
    }
}
