//! Computes the model's input features for one job. A change needs a new `Models::VERSION`.

use std::collections::VecDeque;

use crate::memory::{Kind, Record};
use crate::outlook::waits_in;
use crate::profile::NEVER;
use crate::range::quantile;
use crate::{Job, Memory, Outlook, Range, Subject};

/// Below every real value, so that one split sets it apart.
const UNKNOWN: f64 = -1.0;

/// Totals over some of the jobs in the queue.
#[derive(Clone, Copy, Default)]
struct Tally {
    jobs: f64,
    processors: f64,
    /// In processor-seconds that are likely still to come.
    work: f64,
    ages: f64,
    oldest: f64,
    youngest: Option<f64>,
    least_left: Option<f64>,
}

impl Tally {
    fn add(&mut self, job: &Job, age: i64, left: i64) {
        let (age, left) = (age as f64, left.max(0) as f64);
        self.jobs += 1.0;
        self.processors += f64::from(job.size);
        self.work += f64::from(job.size) * left;
        self.ages += age;
        self.oldest = self.oldest.max(age);
        self.youngest = Some(self.youngest.map_or(age, |youngest| youngest.min(age)));
        self.least_left = Some(self.least_left.map_or(left, |least| least.min(left)));
    }

    fn mean_age(&self) -> f64 {
        if self.jobs > 0.0 { self.ages / self.jobs } else { UNKNOWN }
    }
}

/// The queue as one job sees it.
#[derive(Default)]
struct Tallies {
    /// By `Kind::all_of`.
    waiting: [Tally; 7],
    running: [Tally; 7],
    moving: Tally,
    /// Waiting jobs that fit wherever this one does.
    easier: Tally,
    larger: Tally,
    /// Waiting jobs that would fit in what is free.
    idle: Tally,
    /// The longest that a running job may still last. It shrinks before a maintenance.
    horizon: i64,
}

impl Tallies {
    fn of(outlook: &Outlook, job: &Job, ahead: usize) -> Self {
        let (mut all, queue, kinds) = (Self::default(), &outlook.queue, Kind::all_of(job));
        let add = |tallies: &mut [Tally; 7], other: &Job, age, left| {
            let alike = tallies.iter_mut().zip(kinds.iter().zip(Kind::all_of(other)));
            alike
                .filter(|(_, (own, its))| *own == its)
                .for_each(|pair| pair.0.add(other, age, left));
        };
        let (of_running, of_waiting) = outlook.runtimes.split_at(queue.running.len());
        for (run, runtime) in queue.running.iter().zip(of_running) {
            let elapsed = queue.now - run.start;
            add(&mut all.running, &run.job, elapsed, runtime - elapsed);
            all.horizon = all.horizon.max(run.job.limit - elapsed);
        }
        let free = f64::from(queue.processors) - all.running[0].processors;
        for ((other, &runtime), is_stuck) in
            queue.waiting[..ahead].iter().zip(of_waiting).zip(&outlook.is_stuck)
        {
            let age = queue.now - other.submit;
            add(&mut all.waiting, other, age, runtime);
            for (tally, applies) in [
                (&mut all.moving, !is_stuck),
                (&mut all.easier, !is_stuck && other.size <= job.size && other.limit <= job.limit),
                (&mut all.larger, !is_stuck && other.size > job.size),
                (&mut all.idle, f64::from(other.size) <= free),
            ] {
                if applies {
                    tally.add(other, age, runtime);
                }
            }
        }
        all
    }
}

fn recent(list: &VecDeque<f32>, count: usize, level: f32) -> f64 {
    let mut newest: Vec<f32> = list.iter().take(count).copied().collect();
    quantile(&mut newest, level).map_or(UNKNOWN, f64::from)
}

pub(crate) fn of(outlook: &Outlook, memory: &Memory, subject: Subject) -> Vec<f32> {
    let (job, queue) = (&outlook.job(subject), &outlook.queue);
    let (ahead, is_stuck) = match subject {
        Subject::New(_) => (queue.waiting.len(), false),
        Subject::Waiting(index) => (index, outlook.is_stuck[index]),
    };
    let Tallies { waiting, running, moving, easier, larger, idle, horizon } =
        Tallies::of(outlook, job, ahead);
    let records: [&Record; 7] = Kind::all_of(job).map(|kind| memory.of(kind));
    let (now, size, limit) = (queue.now, f64::from(job.size), job.limit as f64);
    let capacity = f64::from(queue.processors.max(1));
    let free = capacity - running[0].processors;
    let since = |time: Option<i64>| time.map_or(NEVER, |time| now - time) as f64;
    let runtime = recent(memory.shares(job), 30, 0.5).abs() * limit;
    let (all, unstuck) =
        (outlook.simulated(subject), Range::of(waits_in(&outlook.moving_scenarios, subject)));
    let first_room = Range::of(
        outlook.moving_scenarios.iter().map(|profile| profile.opening(job.size, 1, 0)).collect(),
    );

    let mut row = vec![
        size,
        limit,
        job.work(),
        size / capacity,
        runtime,
        job.class.into(),
        job.pool.into(),
        (now - job.submit) as f64,
        f64::from(is_stuck),
        now.rem_euclid(86_400) as f64,
        now.rem_euclid(7 * 86_400) as f64,
        free / capacity,
        (free - size) / capacity,
        (free - size - moving.processors) / capacity,
        free / size,
        horizon as f64,
        horizon as f64 - limit,
        outlook.drain.opening(job.size, 1, 0) as f64,
        running[0].work / capacity,
        (running[0].work + moving.work) / capacity,
        idle.jobs,
        idle.youngest.unwrap_or(UNKNOWN),
        since(records[0].last_end),
    ];
    row.extend(
        [all.p50, all.p90, unstuck.p10, unstuck.p50, unstuck.p90, first_room.p50, first_room.p90]
            .map(|wait| wait as f64),
    );
    for tally in [moving, easier, larger] {
        row.extend([tally.jobs, tally.work / capacity, tally.oldest]);
    }
    for ((record, waiting), running) in records.iter().zip(waiting).zip(running) {
        row.extend([
            recent(&record.waits, 7, 0.5),
            recent(&record.waits, 100, 0.5),
            recent(&record.waits, 100, 0.9),
            recent(&record.paces, 15, 0.5) * (waiting.jobs + 1.0),
            since(record.last_start),
            waiting.jobs,
            waiting.work / capacity,
            waiting.mean_age(),
            // How long these would take, as wide as their kind has ever run.
            (waiting.work + running.work) / record.peak_processors.at(now).max(size),
        ]);
    }
    let own = records.iter().zip(waiting).zip(running).skip(5);
    for ((record, waiting), running) in own {
        row.extend([
            recent(&record.waits, 1, 0.5),
            since(record.last_submit),
            waiting.oldest,
            waiting.youngest.unwrap_or(UNKNOWN),
            waiting.jobs / (record.starts.at(now) + 0.1),
            running.jobs,
            running.least_left.unwrap_or(UNKNOWN),
            (running.jobs + waiting.jobs + 1.0) / record.peak_jobs.at(now).max(1.0),
            (running.processors + waiting.processors + size) / capacity,
            record.usage.at(now) / capacity,
        ]);
    }
    row.push(records[0].submitted_work.at(now) / capacity);
    row.into_iter().map(|feature| feature as f32).collect()
}
