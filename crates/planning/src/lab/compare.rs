//! Compares the waits and utilization of two trials of one workload.

use std::collections::BTreeMap;
use std::ops::Range;

use chrono::{DateTime, Utc};
use purser_domain::lab::{
    Comparison, Course, Figures, Fit, FitVerdict, JOB_SIZES, Step, Waits, WaitsOfGroup,
};
use purser_sim::machine::{Cluster, Node};
use purser_sim::{Names, Request, occupancy};

use super::trial::Trial;
use super::workload::Workload;

const HOUR: i64 = 3600;
const MOST_STEPS: i64 = 100;
const STEP_MINUTES: [i64; 11] = [1, 5, 10, 15, 30, 60, 120, 180, 240, 480, 720];
/// Waits that differ by less count as the same.
const NEAR_SECONDS: i64 = 15 * 60;

fn time(seconds: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(seconds, 0).unwrap_or_default()
}

fn waits(mut all: Vec<i64>) -> Waits {
    all.sort_unstable();
    let Some(&longest) = all.last() else { return Waits::default() };
    let at = |percent: usize| all[(all.len() * percent).div_ceil(100) - 1];
    Waits { mean: all.iter().sum::<i64>() / all.len() as i64, median: at(50), p90: at(90), longest }
}

/// The job's size class, as an index of `JOB_SIZES`.
fn size_of(request: &Request, cluster: &Cluster) -> usize {
    let node = cluster.partitions[request.partition as usize].nodes.last();
    let cores = node.map_or(1, |&index| cluster.nodes[index as usize].cores.max(1));
    match request.job.processors.div_ceil(cores).max(request.nodes) {
        ..=1 => usize::from(request.job.processors >= cores),
        2..=4 => 2,
        5..=16 => 3,
        17..=128 => 4,
        _ => 5,
    }
}

struct Pair<'a> {
    workload: &'a Workload,
    trials: [&'a Trial<'a>; 2],
    /// The jobs that count and ran in both, each with its two waits.
    jobs: Vec<(&'a Request, [i64; 2])>,
}

impl<'a> Pair<'a> {
    fn new(workload: &'a Workload, trials: [&'a Trial<'a>; 2]) -> Self {
        let jobs = workload.jobs.iter().enumerate().filter_map(|(index, subject)| {
            let wait =
                |trial: &Trial| Some((trial.waited_until(index)? - subject.waits_from?).max(0));
            Some((&subject.request, [wait(trials[0])?, wait(trials[1])?]))
        });
        Self { workload, trials, jobs: jobs.collect() }
    }

    /// Each run in a trial: its request, start and end, and the share of it that counts.
    fn runs(
        &self,
        trial: &'a Trial,
    ) -> impl Iterator<Item = (&'a Request, i64, i64, f64)> + use<'a> {
        let Workload { running, jobs, .. } = self.workload;
        let resumed = running.iter().zip(&trial.on_nodes_up);
        let resumed = resumed.map(|((request, start), share)| {
            (request, *start, start + request.job.duration(), *share)
        });
        resumed.chain(
            trial
                .stints
                .iter()
                .map(|stint| (&jobs[stint.index].request, stint.start, stint.end, 1.0)),
        )
    }

    fn figures(&self, side: usize, span: &Range<i64>) -> Figures {
        let trial = self.trials[side];
        let share = |of_job: fn(&Request) -> u32, of_node: fn(&Node) -> u32| {
            let all: f64 = trial.cluster.up().map(|node| f64::from(of_node(node))).sum();
            let spans = self.runs(trial).map(|(request, start, end, share)| {
                (start, end, share * f64::from(of_job(request)))
            });
            let mean = occupancy(spans, span.start, (span.end - span.start).max(1), 1)[0];
            (all > 0.0).then(|| mean / all)
        };
        Figures {
            utilization: share(|request| request.job.processors, |node| node.cores).unwrap_or(0.0),
            gpu_utilization: share(|request| request.gpus, |node| node.gpus),
            waits: waits(self.jobs.iter().map(|job| job.1[side]).collect()),
            stranded: trial.stranded(self.workload).count(),
        }
    }

    fn by<Key: Ord>(
        &self,
        key: impl Fn(&Request) -> Key,
        name: impl Fn(Key) -> String,
    ) -> Vec<WaitsOfGroup> {
        let mut groups: BTreeMap<Key, (Vec<i64>, Vec<i64>)> = BTreeMap::new();
        for &(request, [before, after]) in &self.jobs {
            groups.entry(key(request)).or_default().extend([(before, after)]);
        }
        let groups = groups.into_iter().map(|(key, (before, after))| WaitsOfGroup {
            name: name(key),
            jobs: before.len(),
            before: waits(before),
            after: waits(after),
        });
        groups.collect()
    }

    fn steps(&self, trial: &'a Trial, step: i64, count: usize) -> Vec<Step> {
        let from = self.workload.period.start;
        let cores: [Vec<f64>; JOB_SIZES.len()] = std::array::from_fn(|size| {
            let runs =
                self.runs(trial).filter(|run| size_of(run.0, self.trials[0].cluster) == size);
            occupancy(
                runs.map(|(request, start, end, share)| {
                    (start, end, share * f64::from(request.job.processors))
                }),
                from,
                step,
                count,
            )
        });
        let jobs = self.workload.jobs.iter().enumerate();
        let waiting = jobs.filter_map(|(index, subject)| {
            Some((subject.request.job.submit, trial.waited_until(index)?, 1.0))
        });
        let tenths = |mean: f64| (10.0 * mean).round() / 10.0;
        let steps = occupancy(waiting, from, step, count).into_iter().enumerate().map(
            |(index, waiting)| Step {
                cores: cores.each_ref().map(|means| tenths(means[index])),
                waiting_jobs: tenths(waiting),
            },
        );
        steps.collect()
    }
}

/// Compares two trials. The caller fills in the fit, warnings, notes and ignored settings.
pub(super) fn comparison(
    workload: &Workload,
    names: &Names,
    trials: [&Trial; 2],
    recorded: Option<&Trial>,
) -> Comparison {
    let (pair, cluster) = (Pair::new(workload, trials), trials[0].cluster);
    let Range { start, end } = workload.period;
    let (mut measured, mut drawn) = (end, end);
    if start == end {
        // A queue is measured for as long as it still has jobs either way, and drawn to its end.
        let last_starts = trials
            .map(|trial| trial.stints.iter().map(|stint| stint.start).fold(start + HOUR, i64::max));
        (measured, drawn) =
            (last_starts[0].min(last_starts[1]), last_starts[0].max(last_starts[1]) + HOUR);
    }
    let least_step = (drawn - start + MOST_STEPS - 1) / MOST_STEPS;
    let step =
        STEP_MINUTES.into_iter().map(|minutes| 60 * minutes).find(|&step| step >= least_step);
    let step = step.unwrap_or((least_step + 24 * HOUR - 1) / (24 * HOUR) * 24 * HOUR);
    let steps = |trial| pair.steps(trial, step, ((drawn - start) / step).max(1) as usize);

    let mut by_project = pair.by(|request| names.accounts.name(request.account), str::to_owned);
    by_project.sort_by_key(|group| group.after.mean - group.before.mean);
    let or_none = |name: &str| if name.is_empty() { "(none)" } else { name }.to_owned();
    Comparison {
        jobs: pair.jobs.len(),
        before: pair.figures(0, &(start..measured)),
        after: pair.figures(1, &(start..measured)),
        by_size: pair.by(|request| size_of(request, cluster), |size| JOB_SIZES[size].to_owned()),
        by_qos: pair.by(|request| names.qos.name(request.qos), or_none),
        by_partition: pair
            .by(|request| &cluster.partitions[request.partition as usize].name, String::clone),
        by_project,
        fit: None,
        course: Course {
            starts_at: time(start),
            step_seconds: step,
            before: steps(trials[0]),
            after: steps(trials[1]),
            recorded: recorded.map(steps).unwrap_or_default(),
        },
        warnings: Vec::new(),
        notes: Vec::new(),
        ignored: Vec::new(),
    }
}

pub(super) fn fit(workload: &Workload, recorded: &Trial, simulated: &Trial) -> Fit {
    let pair = Pair::new(workload, [recorded, simulated]);
    let is_within =
        |real: i64, other: i64, parts: i64| (real - other).abs() <= NEAR_SECONDS.max(real / parts);
    let near = pair.jobs.iter().filter(|(_, [real, other])| is_within(*real, *other, 4)).count();
    let [recorded, simulated] = [0, 1].map(|side| pair.figures(side, &workload.period));
    let (real, other) = (recorded.waits.mean, simulated.waits.mean);
    let gap = (recorded.utilization - simulated.utilization).abs();
    let verdict = match () {
        _ if 10 * simulated.stranded > pair.jobs.len() => FitVerdict::Poor,
        _ if gap <= 0.03 && is_within(real, other, 4) => FitVerdict::Close,
        _ if gap <= 0.1 && is_within(real.max(other), real.min(other), 2) => FitVerdict::Rough,
        _ => FitVerdict::Poor,
    };
    Fit {
        from: workload.calendar.day(time(workload.period.start)),
        to: workload.calendar.day(time(workload.period.end - 1)),
        jobs: pair.jobs.len(),
        recorded,
        simulated,
        near: near as f64 / pair.jobs.len().max(1) as f64,
        verdict,
    }
}
