//! The made-up cluster: a simulator for each partition, and a scheduler that asks the ledger
//! before each start, as the real hook does.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use chrono::{DateTime, Duration, Utc};
use purser_domain::snapshot::{QueuedJob, Snapshot};
use purser_service::clusters::snapshots;
use purser_service::ledger::report::{Outcome, RunReport, report_runs};
use purser_service::tasks::{Task, failure};
use purser_service::{Actor, Portal};
use purser_sim::{Event, Policy, Simulator};

use super::cast::{CLUSTER, PARTITIONS, SCHEDULER};
use super::workload::{Job, Workload};

const TICK: std::time::Duration = std::time::Duration::from_secs(5);
/// Catching up takes hour-long steps, or longer ones where it would need more than this many.
const MOST_STEPS: i32 = 150;

pub struct Cluster {
    pub(super) workload: Workload,
    partitions: Vec<Simulator>,
    /// The jobs that are submitted, or about to be, and have not ended.
    jobs: HashMap<u64, Job>,
    now: DateTime<Utc>,
    next_hour: u64,
    /// Starts and ends that the ledger has not answered yet.
    unreported: Vec<Happening>,
}

pub(super) struct Happening {
    pub job: Job,
    pub started: i64,
    /// `None` for the start.
    pub ended: Option<i64>,
}

impl Happening {
    pub fn report(&self) -> RunReport {
        self.ended
            .map_or_else(|| self.job.start(self.started), |ended| self.job.end(self.started, ended))
    }
}

impl Cluster {
    pub(super) fn empty(workload: Workload, now: DateTime<Utc>) -> Self {
        let simulator = |units| Simulator::new(units as u32, Policy::Easy, now.timestamp());
        Self {
            partitions: PARTITIONS.iter().map(|partition| simulator(partition.units())).collect(),
            jobs: HashMap::new(),
            next_hour: workload.hour_of(now),
            unreported: Vec::new(),
            now,
            workload,
        }
    }

    /// Rebuilds the cluster from its last snapshot.
    pub(super) async fn resume(portal: &Portal, workload: Workload) -> Result<Self> {
        let snapshot = snapshots::all(portal, &Actor::system(), CLUSTER).await?.remove("queue");
        let snapshot =
            snapshot.context("the demo has lost its queue. Delete its folder to begin anew")?;
        let mut cluster = Self::empty(workload, snapshot.taken_at);
        for queued in serde_json::from_value::<Vec<QueuedJob>>(snapshot.content)? {
            let Some(job) = cluster.workload.job(queued.job as u64) else { continue };
            let simulator = &mut cluster.partitions[job.partition];
            match queued.started_at {
                Some(started) => simulator.resume(job.sim, started.timestamp()),
                None => simulator.submit(job.sim)?,
            }
            cluster.jobs.insert(job.sim.id, job);
        }
        Ok(cluster)
    }

    /// What happens up to `until`, in order of time. The ledger is not asked.
    pub(super) fn simulate(&mut self, until: DateTime<Utc>) -> Result<Vec<Happening>> {
        while self.next_hour <= self.workload.hour_of(until) {
            let submitted = self.workload.submitted_in(self.next_hour);
            for job in submitted.into_iter().filter(|job| job.sim.submit > self.now.timestamp()) {
                self.partitions[job.partition].submit(job.sim)?;
                self.jobs.insert(job.sim.id, job);
            }
            self.next_hour += 1;
        }
        let mut happenings = Vec::new();
        for simulator in &mut self.partitions {
            while let Some(event) = simulator.next_event(until.timestamp()) {
                let (job, started, ended) = match event {
                    Event::Started { job, at } => (self.jobs.get(&job.id).cloned(), at, None),
                    Event::Ended { job, started, at } => {
                        (self.jobs.remove(&job.id), started, Some(at))
                    }
                };
                happenings.extend(job.map(|job| Happening { job, started, ended }));
            }
        }
        happenings.sort_by_key(|event| event.ended.unwrap_or(event.started));
        self.now = self.now.max(until);
        Ok(happenings)
    }

    /// Asks for the holds of the jobs that started before the ledger was enforced.
    pub(super) fn begin_enforcing(&mut self) {
        let running = self.partitions.iter().flat_map(Simulator::running);
        let starts = running.map(|(job, started)| Happening {
            job: self.jobs[&job.id].clone(),
            started,
            ended: None,
        });
        self.unreported = starts.collect();
        // However long the queue is, the member has a refusal to look at.
        let (job, started) = (self.workload.oversized(self.now), self.now.timestamp());
        self.unreported.extend(job.map(|job| Happening { job, started, ended: None }));
    }

    pub(super) async fn run_until(&mut self, portal: &Portal, until: DateTime<Utc>) -> Result<()> {
        let scheduler = &super::actor(portal, SCHEDULER).await?;
        let step = Duration::hours(1).max((until - self.now) / MOST_STEPS);
        while self.now < until {
            let happenings =
                self.simulate(until.min(self.now + Duration::seconds(step.num_seconds())))?;
            self.unreported.extend(happenings);
            self.report(&portal.at(self.now), scheduler).await?;
        }
        Ok(snapshots::record(portal, scheduler, CLUSTER, self.snapshot()).await?)
    }

    async fn report(&mut self, portal: &Portal, scheduler: &Actor) -> Result<()> {
        let reports = self.unreported.iter().map(Happening::report).collect();
        let outcomes = report_runs(portal, scheduler, CLUSTER, reports).await?;
        let mut denials = Vec::new();
        for (Happening { job, started, .. }, outcome) in self.unreported.drain(..).zip(outcomes) {
            if let Outcome::Refused(_) = outcome {
                self.partitions[job.partition].cancel(job.sim.id);
                self.jobs.remove(&job.sim.id);
                denials.push(job.denial(started));
            }
        }
        Ok(report_runs(portal, scheduler, CLUSTER, denials).await.map(drop)?)
    }

    fn snapshot(&self) -> Snapshot {
        let mut queue = Vec::new();
        for (simulator, partition) in self.partitions.iter().zip(&PARTITIONS) {
            let planned = super::estimates::planned_starts(simulator, partition.units() as u32);
            let queued = |id, started| self.jobs[&id].queued(started, self.now);
            queue.extend(simulator.running().map(|(job, started)| queued(job.id, Some(started))));
            queue.extend(simulator.queued().enumerate().map(|(place, job)| {
                let reason = if place == 0 { "Resources" } else { "Priority" };
                let expected_start = planned.get(&job.id).copied().map(super::workload::time);
                QueuedJob {
                    reason: Some(reason.to_owned()),
                    expected_start,
                    ..queued(job.id, None)
                }
            }));
        }
        let nodes = Some(super::why::nodes(&queue).into());
        queue.extend(super::why::stuck_jobs(&self.workload));
        Snapshot { taken_at: self.now, queue: Some(queue.into()), nodes, ..Snapshot::default() }
    }

    pub fn into_task(self) -> Task {
        let cluster = Arc::new(tokio::sync::Mutex::new(self));
        let task = Task::new("The demo's cluster", move |portal| {
            let cluster = cluster.clone();
            Box::pin(async move {
                let outcome = cluster.lock().await.run_until(portal, portal.now()).await;
                let outcome = outcome.and(super::reservations::follow(portal).await);
                outcome.map_err(|error| failure(format!("{error:#}")))
            })
        });
        task.paced(TICK, std::time::Duration::from_hours(1))
    }
}
