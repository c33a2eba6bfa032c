//! The jobs that are submitted to the simulator, and why one may never run.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Job {
    pub id: u64,
    pub submit: i64,
    pub processors: u32,
    /// The time asked for, which is all that the scheduler knows.
    pub limit: i64,
    /// The time the job would take if its limit did not stop it.
    pub runtime: i64,
}

impl Job {
    /// How long the job occupies its processors.
    pub fn duration(&self) -> i64 {
        self.runtime.min(self.limit).max(0)
    }
}

/// A job with all else that a scheduler may be told of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub job: Job,
    /// These three are numbers that `Names` gave.
    pub user: u32,
    pub account: u32,
    pub qos: u32,
    /// An index of the machine's partitions.
    pub partition: u32,
    /// The job is divided evenly among this many nodes. With 0 it takes cores wherever they are.
    pub nodes: u32,
    /// GPUs and memory are totals for the whole job.
    pub gpus: u32,
    pub memory_mib: u64,
    /// It shares its nodes with no other job.
    pub is_exclusive: bool,
    /// While it waits, nothing else starts.
    pub is_urgent: bool,
    /// An index of the machine's reservations.
    pub reservation: Option<u32>,
    /// Boxed, since few jobs have any.
    pub conditions: Option<Box<Conditions>>,
}

impl From<Job> for Request {
    fn from(job: Job) -> Self {
        Self { job, ..Self::default() }
    }
}

impl Request {
    pub fn conditions_mut(&mut self) -> &mut Conditions {
        self.conditions.get_or_insert_default()
    }
}

/// What keeps a job out of the queue. It does not age meanwhile.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conditions {
    /// The job is held until `Simulator::release`.
    pub is_held: bool,
    pub not_before: Option<i64>,
    pub after: Vec<Dependency>,
    pub array: Option<Array>,
}

/// A dependency on the job with this id, or on all tasks of that array. An id that the simulator
/// does not know counts as ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependency {
    Started(u64),
    Ended(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Array {
    pub id: u64,
    /// The most tasks that run at once.
    pub throttle: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("Job {id} can never run: {obstacle}")]
pub struct CannotRun {
    pub id: u64,
    pub obstacle: Obstacle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error(
        "it needs {needed} processors and the machine has {available}. \
         Make the job smaller or the machine larger."
    )]
    Processors { needed: u32, available: u32 },
    #[error("the nodes that it may use, and that are up, cannot hold it. Make the job smaller.")]
    Nodes,
    #[error("the machine has no such partition or reservation.")]
    Nowhere,
    #[error("its partition or QOS allows {most} seconds. Shorten its time limit.")]
    TimeLimit { most: i64 },
    #[error("by itself it is over a limit of its user, account or QOS. Make the job smaller.")]
    Limit,
}
