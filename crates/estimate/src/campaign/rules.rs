//! What a site lets one user queue and run.

use purser_domain::snapshot::{Properties, QueuedJob, Snapshot};
use purser_domain::tres;

use super::Standing;

/// Slurm's defaults for `MaxJobCount` and `MaxArraySize`.
const MOST_JOBS: u64 = 10_000;
const ARRAY_SIZE: u64 = 1001;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rules {
    /// Jobs that run or wait.
    pub submitted: u64,
    pub running: Option<u64>,
    /// Waiting jobs that gain priority. The others hold no place in the queue.
    pub ageing: Option<u64>,
    pub cores: Option<u64>,
    pub array_size: u64,
    pub least_nodes: u64,
    pub most_nodes: Option<u64>,
    /// The fewest tasks side by side that make a job of `least_nodes`.
    pub least_workers: u32,
    pub standing: Option<Standing>,
}

impl Rules {
    /// Reads the limits of the job's association, account, QOS and partition.
    pub fn of(snapshot: &Snapshot, job: &QueuedJob) -> Self {
        let partition = snapshot
            .partitions
            .iter()
            .flatten()
            .find(|state| state.name == job.partition)
            .map(|state| &state.properties);
        let names = [job.qos.as_ref(), partition.and_then(|properties| properties.get("QoS"))];
        let qos = snapshot
            .qos
            .iter()
            .flatten()
            .filter(|qos| names.contains(&Some(&qos.name)))
            .map(|qos| &qos.properties);
        let own = snapshot.associations().iter().filter(|association| {
            association.account == job.account
                && association.user.as_ref().is_none_or(|user| *user == job.user)
                && association.partition.as_ref().is_none_or(|name| *name == job.partition)
        });
        let all: Vec<&Properties> = own
            .map(|association| &association.properties)
            .chain(qos)
            .chain(partition)
            .chain(&snapshot.settings)
            .collect();
        let values = |names: &'static [&str]| {
            all.iter()
                .flat_map(move |properties| names.iter().filter_map(|name| properties.get(*name)))
        };
        let least = |names| values(names).filter_map(|text| text.parse().ok()).min();
        let counts = |names, wanted: &'static str| {
            values(names).filter_map(move |list| {
                let (_, count) = tres::entries(list).flatten().find(|(name, _)| *name == wanted)?;
                tres::nearest_count(count)?.try_into().ok()
            })
        };
        Self {
            submitted: least(&[
                "MaxSubmit",
                "MaxSubmitPU",
                "MaxSubmitPA",
                "GrpSubmit",
                "MaxJobCount",
            ])
            .unwrap_or(MOST_JOBS),
            running: least(&["MaxJobs", "MaxJobsPU", "MaxJobsPA", "GrpJobs"]),
            ageing: least(&[
                "MaxJobsAccrue",
                "MaxJobsAccruePU",
                "MaxJobsAccruePA",
                "GrpJobsAccrue",
            ]),
            cores: counts(&["GrpTRES", "MaxTRESPU", "MaxTRESPA"], "cpu").min(),
            array_size: least(&["MaxArraySize"]).unwrap_or(ARRAY_SIZE),
            least_nodes: counts(&["MinTRES"], "node")
                .chain(least(&["MinNodes"]))
                .max()
                .unwrap_or(1)
                .max(1),
            most_nodes: counts(&["MaxTRES", "MaxTRESPU", "GrpTRES"], "node")
                .chain(least(&["MaxNodes"]))
                .min(),
            least_workers: 1,
            standing: Standing::of(snapshot, job),
        }
    }

    /// Scales the limits for a simulation in which each job stands for `jobs` real ones.
    pub(super) fn for_bundles_of(&self, jobs: u64) -> Self {
        let [running, ageing] = [self.running, self.ageing].map(|limit| Some(limit? / jobs));
        Self { submitted: self.submitted / jobs, running, ageing, ..*self }
    }
}
