//! Turns the jobs in a snapshot's queue into the simulator's requests.

use std::collections::HashMap;

use purser_domain::snapshot::QueuedJob;
use purser_slurm::dependency;

use super::Site;
use super::hardware::count;
use crate::machine::Partition;
use crate::{Array, Conditions, Dependency, Job, Request};

/// What Slurm shows for a job without a limit.
const NO_LIMIT: i64 = 365 * 86_400;

/// A job of the queue, which is taken to run to its limit.
#[derive(Clone, Debug)]
pub struct Queued {
    pub request: Request,
    pub started: Option<i64>,
}

/// `Request::nodes` for a job that Slurm lists with this many. Its listings do not say whether the
/// job asked for them. Most that have several and no GPUs asked only for cores, unless the cores
/// fill the nodes.
pub fn nodes_for(nodes: i64, cpus: i64, gpus: i64, cores_per_node: u32) -> u32 {
    let is_fixed = nodes == 1 || gpus > 0 || nodes.saturating_mul(cores_per_node.into()) == cpus;
    if is_fixed { count(nodes) } else { 0 }
}

/// The id of a task's array: `16` for `16_3`.
fn array_of(job: &QueuedJob) -> Option<u64> {
    job.label.as_ref()?.split_once('_')?.0.parse().ok()
}

impl Site {
    /// The partition of this name. For a list of several, one that has the nodes of all.
    pub fn partition(&mut self, names: &str) -> Option<u32> {
        if let Some(index) = self.cluster.partition(names) {
            return Some(index);
        }
        let indices = names.split(',').filter_map(|name| self.cluster.partition(name));
        let parts: Vec<&Partition> =
            indices.map(|index| &self.cluster.partitions[index as usize]).collect();
        let mut nodes: Vec<u32> = parts.iter().flat_map(|part| &part.nodes).copied().collect();
        nodes.sort_unstable();
        nodes.dedup();
        let longest = parts.iter().max_by_key(|part| part.max_time.unwrap_or(i64::MAX))?;
        let union = Partition { name: names.to_owned(), nodes, ..(*longest).clone() };
        self.cluster.partitions.push(union);
        Some(self.cluster.partitions.len() as u32 - 1)
    }

    /// The job as a request without conditions that runs to its limit, if its partition is known.
    pub fn request(&mut self, job: &QueuedJob) -> Option<Request> {
        let partition = self.partition(&job.partition)?;
        let own = &self.cluster.partitions[partition as usize];
        let cores = own.nodes.last().map_or(0, |&node| self.cluster.nodes[node as usize].cores);
        let limit =
            job.time_limit_minutes.map(|minutes| minutes.saturating_mul(60)).or(own.max_time);
        let limit = limit.unwrap_or(NO_LIMIT).clamp(60, NO_LIMIT);
        let reserved = |name| self.cluster.reservations.iter().position(|known| known.name == name);
        Some(Request {
            job: Job {
                id: job.job as u64,
                submit: job.submitted_at.timestamp(),
                processors: count(job.cpus).max(1),
                limit,
                runtime: limit,
            },
            user: self.names.users.number(&job.user),
            account: self.names.accounts.number(&job.account),
            qos: self.names.qos.number(job.qos.as_deref().unwrap_or_default()),
            partition,
            nodes: nodes_for(job.nodes, job.cpus, job.gpus, cores),
            gpus: count(job.gpus),
            memory_mib: job.memory_mib.max(0) as u64,
            reservation: job.reservation.as_deref().and_then(reserved).map(|index| index as u32),
            ..Request::default()
        })
    }

    /// Running jobs first, the largest of them first, and then the others in order of submission.
    /// Jobs of unknown partitions are left out.
    pub fn queue(&mut self, jobs: &[QueuedJob]) -> Vec<Queued> {
        let mut jobs: Vec<_> = jobs.iter().zip(conditions_of(jobs)).collect();
        jobs.sort_by_key(|(job, _)| (job.submitted_at, job.job));
        let mut queue = Vec::new();
        for (job, conditions) in jobs {
            let Some(mut request) = self.request(job) else { continue };
            request.conditions = (conditions != Conditions::default()).then(|| conditions.into());
            queue.push(Queued { request, started: job.started_at.map(|start| start.timestamp()) });
        }
        queue.sort_by_key(|queued| {
            std::cmp::Reverse(queued.started.map(|_| queued.request.job.processors))
        });
        queue
    }
}

/// The holds, dependencies and array throttle of each job, in the order given.
pub fn conditions_of(jobs: &[QueuedJob]) -> Vec<Conditions> {
    let (throttles, mut namesakes) = (throttles(jobs), HashMap::new());
    let mut order: Vec<usize> = (0..jobs.len()).collect();
    order.sort_by_key(|&index| (jobs[index].submitted_at, jobs[index].job));
    let mut all = vec![Conditions::default(); jobs.len()];
    for index in order {
        let job = &jobs[index];
        let namesake = namesakes.insert((&job.user, &job.name), job.job as u64);
        if job.started_at.is_none() {
            all[index] = conditions(job, namesake);
        }
        all[index].array =
            array_of(job).map(|id| Array { id, throttle: throttles.get(&id).copied() });
    }
    all
}

/// `squeue` shows no throttle, but while one holds tasks back it is the number of the others.
fn throttles(jobs: &[QueuedJob]) -> HashMap<u64, u32> {
    let is_throttled = |job: &&QueuedJob| job.reason.as_deref() == Some("JobArrayTaskLimit");
    let mut throttles: HashMap<u64, u32> =
        jobs.iter().filter(is_throttled).filter_map(array_of).map(|id| (id, 0)).collect();
    for id in jobs.iter().filter(|job| !is_throttled(job)).filter_map(array_of) {
        throttles.entry(id).and_modify(|count| *count += 1);
    }
    throttles
}

/// Every dependency is taken to be met in the end, and of alternatives only the first counts.
fn conditions(job: &QueuedJob, namesake: Option<u64>) -> Conditions {
    let mut alternatives = dependency::alternatives(job.dependency.as_deref().unwrap_or_default());
    let mut after = Vec::new();
    for condition in alternatives.next().into_iter().flatten() {
        let ids = condition.jobs.iter().map(|(id, _)| *id as u64);
        match condition.kind {
            "after" => after.extend(ids.map(Dependency::Started)),
            "singleton" => after.extend(namesake.map(Dependency::Ended)),
            _ => after.extend(ids.map(Dependency::Ended)),
        }
    }
    let reason = job.reason.as_deref().unwrap_or_default();
    Conditions {
        is_held: job.priority == Some(0)
            || reason.starts_with("JobHeld")
            || reason == "DependencyNeverSatisfied",
        not_before: job.eligible_at.filter(|_| reason == "BeginTime").map(|time| time.timestamp()),
        after,
        array: None,
    }
}
