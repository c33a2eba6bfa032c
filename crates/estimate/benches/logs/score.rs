//! Scores estimates against a log's recorded waits, and against what its recent waits would say.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

use purser_estimate::{Job, Log, Range};

pub const WEEK: i64 = 7 * 86_400;
const RESAMPLES: usize = 1000;

/// A job that ran, with the answers that need no model.
pub struct Scored {
    pub job: Job,
    /// It is past the first fifth of the log, on which a model may settle in.
    pub is_settled: bool,
    wait: i64,
    /// The median of the last 10 waits of jobs of its queue and about its size and limit.
    recent: i64,
    /// The 90th percentile of the last 300 waits in a wider class.
    usual_bound: i64,
}

fn quantile(waits: &[i64], last: usize, level: f64) -> i64 {
    let mut newest = waits[waits.len().saturating_sub(last)..].to_vec();
    let rank = ((newest.len() as f64 * level).ceil() as usize).checked_sub(1);
    rank.map_or(0, |rank| *newest.select_nth_unstable(rank).1)
}

pub fn scored_jobs(log: &Log, every: u64) -> Vec<Scored> {
    let classes = |job: &Job| {
        let (size, limit) = (job.size.ilog2(), job.limit.ilog2());
        [(0, job.class, size, limit), (1, job.class, size / 2, limit / 2), (2, 0, 0, 0)]
    };
    let ran = log.jobs.iter().filter(|logged| logged.given > 0);
    let ran: Vec<(Job, i64)> = ran.filter_map(|ran| Some((ran.job, ran.left_queue?))).collect();
    let (mut waits, mut starts) = (HashMap::<_, Vec<i64>>::new(), BinaryHeap::new());
    let mut scored = Vec::new();
    for (index, &(job, start)) in ran.iter().enumerate() {
        while let Some(&Reverse((at, started))) = starts.peek()
            && at < job.submit
        {
            starts.pop();
            let (started, _): &(Job, i64) = &ran[started];
            for class in classes(started) {
                waits.entry(class).or_default().push(at - started.submit);
            }
        }
        starts.push(Reverse((start, index)));
        if job.id.is_multiple_of(every) {
            let [fine, wide, all] =
                classes(&job).map(|class| waits.get(&class).map_or(&[][..], Vec::as_slice));
            scored.push(Scored {
                job,
                is_settled: index >= ran.len() / 5,
                wait: start - job.submit,
                recent: match fine.len() {
                    3.. => quantile(fine, 10, 0.5),
                    _ => quantile(all, 100, 0.5),
                },
                usual_bound: quantile(if wide.len() >= 30 { wide } else { all }, 300, 0.9),
            });
        }
    }
    scored
}

/// The sums from which the figures follow, for each week.
pub struct Score(Vec<[f64; 9]>);

/// The error gain, the pinball gain, the coverage, and the coverage of long waits.
pub type Figures = [f64; 4];

fn figures<'a>(weeks: impl Iterator<Item = &'a [f64; 9]>) -> Figures {
    let sums = weeks.fold([0.0; 9], |sums, week| std::array::from_fn(|at| sums[at] + week[at]));
    let [error, of_zero, of_recent, loss, usual_loss, covered, jobs, covered_long, long] = sums;
    [
        1.0 - error / of_zero.min(of_recent),
        1.0 - loss / usual_loss,
        covered / jobs,
        covered_long / long,
    ]
}

impl Score {
    pub fn of<'a>(jobs: impl Iterator<Item = &'a Scored>, said: &HashMap<u64, Range>) -> Self {
        let mut weeks: BTreeMap<i64, [f64; 9]> = BTreeMap::new();
        for &Scored { job, wait, recent, usual_bound, .. } in jobs {
            let Range { p50, p90, .. } = said[&job.id];
            let pinball = |bound: i64| (9 * (wait - bound)).max(bound - wait);
            let (is_covered, is_long) = (wait <= p90, p50 > 300);
            let terms = [
                (wait - p50).abs(),
                wait,
                (wait - recent).abs(),
                pinball(p90),
                pinball(usual_bound),
                is_covered.into(),
                1,
                (is_covered && is_long).into(),
                is_long.into(),
            ];
            let sums = weeks.entry(job.submit / WEEK).or_default();
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term as f64);
        }
        Self(weeks.into_values().collect())
    }

    pub fn figures(&self) -> Figures {
        figures(self.0.iter())
    }

    /// The figures of logs that are made of weeks drawn from this one.
    pub fn resampled(&self, seed: usize) -> Vec<Figures> {
        let week = |sample: usize, place: usize| {
            let drawn = purser_estimate::key(&format!("{seed} {sample} {place}"));
            &self.0[drawn as usize % self.0.len()]
        };
        let sample = |sample| figures((0..self.0.len()).map(|place| week(sample, place)));
        (0..RESAMPLES).map(sample).collect()
    }
}

/// Each figure with the interval that holds nine in ten of the samples.
pub fn with_intervals(figures: Figures, samples: &[Figures]) -> String {
    let cell = |figure: usize| {
        let mut values: Vec<f64> = samples.iter().map(|sample| sample[figure]).collect();
        values.sort_by(f64::total_cmp);
        let [low, high] = [1, 19].map(|part| values[values.len() * part / 20]);
        format!("{:.3} ({low:.2} to {high:.2})", figures[figure])
    };
    [0, 1, 2, 3].map(cell).join(" | ")
}
