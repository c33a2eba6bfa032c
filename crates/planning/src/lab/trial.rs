//! One run of a workload through the simulator, or through the real cluster.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use purser_platform::work_priority;
use purser_sim::machine::Cluster;
use purser_sim::{CannotRun, Machine, Names, Request, Settings, Simulator, Stint};

use super::workload::Workload;

/// Shared by the thread that simulates and the task that watches it.
#[derive(Default)]
pub(super) struct Progress {
    pub jobs_done: AtomicUsize,
    pub jobs: AtomicUsize,
    pub must_stop: AtomicBool,
}

impl Progress {
    /// It is 100 only when the result is saved.
    pub fn percent(&self) -> i32 {
        let [done, all] =
            [&self.jobs_done, &self.jobs].map(|counter| counter.load(Ordering::Relaxed));
        (100 * done / all.max(1)).min(99) as i32
    }
}

/// Ends a simulation that nobody waits for any more.
#[derive(Default)]
pub(super) struct StopsWhenDropped(pub std::sync::Arc<Progress>);

impl Drop for StopsWhenDropped {
    fn drop(&mut self) {
        self.0.must_stop.store(true, Ordering::Relaxed);
    }
}

pub(super) struct Trial<'a> {
    pub cluster: &'a Cluster,
    /// Each one's index is that of its job in the workload.
    pub stints: Vec<Stint>,
    /// For each job running at the beginning, the share of its cores on nodes that are up.
    pub on_nodes_up: Vec<f64>,
    refused: Vec<(usize, CannotRun)>,
    /// For each job, its last end and for how long it ran in all.
    ends: Vec<Option<(i64, i64)>>,
}

pub(super) struct Conditions<'a> {
    pub cluster: &'a Cluster,
    pub settings: &'a Settings,
    pub names: &'a Names,
    pub limit_percent: Option<i64>,
}

impl<'a> Trial<'a> {
    fn new(workload: &Workload, cluster: &'a Cluster, stints: Vec<Stint>) -> Self {
        let mut ends = vec![None; workload.jobs.len()];
        for stint in &stints {
            let (end, ran) = ends[stint.index].get_or_insert((0, 0));
            (*end, *ran) = (stint.end, *ran + stint.end - stint.start);
        }
        Self {
            cluster,
            stints,
            ends,
            on_nodes_up: vec![1.0; workload.running.len()],
            refused: Vec::new(),
        }
    }

    pub fn recorded(workload: &Workload, cluster: &'a Cluster) -> Self {
        let stints = workload.jobs.iter().enumerate().filter_map(|(index, subject)| {
            let start = subject.really_started?;
            Some(Stint { index, start, end: start + subject.request.job.duration() })
        });
        Self::new(workload, cluster, stints.collect())
    }

    /// Runs the workload through the simulator. `None` if it was told to stop.
    pub fn simulated(
        workload: &Workload,
        conditions: &Conditions<'a>,
        progress: &Progress,
    ) -> Option<Self> {
        let Conditions { cluster, settings, names, limit_percent } = *conditions;
        let mut simulator =
            Simulator::of(&Machine::Nodes(cluster.clone()), settings, names, workload.period.start);
        for usage in &workload.usage {
            let half_lives = settings
                .fair_share
                .half_life
                .bound()
                .map_or(0.0, |seconds| usage.seconds_ago / seconds as f64);
            simulator.add_usage(
                usage.account,
                usage.user,
                usage.processor_seconds * (-half_lives).exp2(),
            );
        }
        let tightened = |request: &Request| {
            let mut request = request.clone();
            if let Some(percent) = limit_percent {
                let seconds = request.job.duration() * percent / 100;
                request.job.limit = request.job.limit.min((seconds + 59) / 60 * 60);
            }
            request
        };
        workload
            .running
            .iter()
            .for_each(|(request, started)| simulator.resume(tightened(request), *started));

        // Nodes that are removed finish their jobs, but are no part of the machine any more.
        let on_nodes_up = workload.running.iter().map(|(request, _)| {
            let up = simulator
                .nodes_of(request.job.id)
                .into_iter()
                .filter(|share| !cluster.nodes[share.0 as usize].is_down);
            (up.map(|share| f64::from(share.1)).sum::<f64>() / f64::from(request.job.processors))
                .min(1.0)
        });
        let on_nodes_up = on_nodes_up.collect();

        let (mut stints, mut refused) = (Vec::new(), Vec::new());
        let mut is_told = vec![false; workload.jobs.len()];
        let outcome = simulator.play(
            workload.jobs.iter().map(|subject| tightened(&subject.request)),
            |told| {
                let index = told.map_or_else(|(index, _)| index, |stint| stint.index);
                if !std::mem::replace(&mut is_told[index], true) {
                    progress.jobs_done.fetch_add(1, Ordering::Relaxed);
                }
                work_priority::give_way_to_holds();
                stints.extend(told.ok());
                refused.extend(told.err());
                match progress.must_stop.load(Ordering::Relaxed) {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                }
            },
        );
        outcome.is_continue().then(|| Self {
            on_nodes_up,
            refused,
            ..Self::new(workload, cluster, stints)
        })
    }

    /// Explains, for each counted job that never ran, why it did not.
    pub fn stranded(&self, workload: &Workload) -> impl Iterator<Item = String> {
        let jobs = workload.jobs.iter().enumerate();
        let stranded = jobs
            .filter(|(index, subject)| subject.waits_from.is_some() && self.ends[*index].is_none());
        stranded.map(|(index, subject)| {
            match self.refused.binary_search_by_key(&index, |refusal| refusal.0) {
                Ok(place) => self.refused[place].1.to_string(),
                Err(_) => format!(
                    "Job {} is held, or waits for a job or a reservation that never lets it start.",
                    subject.request.job.id
                ),
            }
        })
    }

    /// Until when the job would have waited, had it then run in one piece. `None` if it never ran.
    pub fn waited_until(&self, index: usize) -> Option<i64> {
        self.ends[index].map(|(end, ran)| end - ran)
    }
}
