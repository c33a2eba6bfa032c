//! A made-up centre and a year of its jobs. The same size and seed give the same centre.

use std::io::{self, Write};
use std::ops::Range;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

pub const CLUSTER: &str = "big";
pub const DAY: i64 = 86_400;
pub const CORES_PER_NODE: i64 = 128;
/// Each partition and its node count at full size. `legacy` closed after the year's first month.
pub const PARTITIONS: [(&str, usize); 5] =
    [("standard", 3000), ("gpu", 700), ("debug", 100), ("highmem", 100), ("legacy", 100)];
const NAMES: [&str; 8] = ["relax", "train", "md", "cfd", "align", "reco", "sweep", "post"];
/// A longer burst is one array.
const MOST_SEPARATE_JOBS: i64 = 20;

pub struct Centre {
    size: f64,
    /// The users of each project, the busiest first. The first one leads it.
    pub members: Vec<Vec<usize>>,
    /// Running sums of the projects' shares of all jobs.
    shares: Vec<f64>,
}

/// Jobs that someone submits together.
pub struct Burst {
    pub project: usize,
    pub user: usize,
    pub partition: &'static str,
    pub name: &'static str,
    pub jobs: i64,
    pub cores: i64,
    pub gpus: i64,
    pub limit_minutes: i64,
}

pub struct Job<'a> {
    pub burst: &'a Burst,
    id: i64,
    first_id: i64,
    submit: i64,
    start: i64,
    pub elapsed: i64,
    state: &'static str,
}

/// A name that is scrambled, so that sorting by name does not sort projects by size.
pub fn project_name(index: usize) -> String {
    format!("project{:05}", (index + 1) * 61_803 % 100_000)
}

pub fn user_name(index: usize) -> String {
    format!("user{index:05}")
}

impl Burst {
    pub fn nodes(&self) -> i64 {
        (self.cores + CORES_PER_NODE - 1) / CORES_PER_NODE
    }

    pub fn billing(&self) -> i64 {
        if self.gpus > 0 { self.gpus } else { self.cores }
    }
}

impl Centre {
    /// Projects' jobs follow Zipf's law, and their members a milder one.
    pub fn new(size: f64) -> Self {
        let mut centre = Self { size, members: Vec::new(), shares: Vec::new() };
        let (mut users, mut total) = ((0..centre.scaled(10_000)).cycle(), 0.0);
        for rank in 1..=centre.scaled(2_000) {
            let count = 2 + (300.0 * (size / rank as f64).powf(0.65)) as usize;
            centre.members.push(users.by_ref().take(count).collect());
            total += 1.0 / (rank + 1) as f64;
            centre.shares.push(total);
        }
        centre
    }

    pub fn scaled(&self, at_full_size: usize) -> usize {
        ((at_full_size as f64 * self.size).round() as usize).max(1)
    }

    /// The busiest project that has no more members than this.
    pub fn project_of(&self, members: usize) -> usize {
        self.members.iter().position(|users| users.len() <= members).unwrap_or(0)
    }

    pub fn burst(&self, random: &mut ChaCha8Rng, has_legacy: bool) -> Burst {
        let share = random.random_range(0.0..self.shares[self.shares.len() - 1]);
        let project = self.shares.partition_point(|sum| *sum < share);
        let members = &self.members[project];
        let user = members[((members.len() + 1) as f64).powf(random.random()) as usize - 1];
        let jobs = (3.0 / random.random_range(1e-4..1.0_f64).powf(0.85)) as i64 - 2;
        let partition = match random.random_range(0..200) {
            0 => "highmem",
            1..10 if has_legacy => "legacy",
            10..30 => "debug",
            30..70 => "gpu",
            _ => "standard",
        };
        let doublings = match partition {
            _ if jobs > MOST_SEPARATE_JOBS => 3,
            "standard" => 12,
            _ => 7,
        };
        let cores = 1 << random.random_range(0..=doublings);
        Burst {
            project,
            user,
            partition,
            name: NAMES[(user + random.random_range(0..2)) % NAMES.len()],
            jobs,
            cores,
            gpus: if partition == "gpu" { (cores / 32).max(1) } else { 0 },
            limit_minutes: if partition == "debug" { 30 } else { 30 << random.random_range(0..6) },
        }
    }

    /// Jobs with these ids, which are submitted and end within `period`.
    pub fn jobs(
        &self,
        seed: u64,
        ids: Range<i64>,
        period: Range<i64>,
        mut take: impl FnMut(&Job) -> io::Result<()>,
    ) -> io::Result<()> {
        let (random, mut first_id) = (&mut ChaCha8Rng::seed_from_u64(seed), ids.start);
        while first_id < ids.end {
            let age = (period.end - period.start) * (first_id - ids.start) / (ids.end - ids.start);
            let (burst, submit) = (self.burst(random, age < 30 * DAY), period.start + age);
            let (wait, limit) = (40_000_f64.powf(random.random()) as i64, burst.limit_minutes * 60);
            let usual = (limit as f64 * random.random::<f64>().powi(2) * 0.8) as i64;
            for id in first_id..ids.end.min(first_id + burst.jobs) {
                let (state, elapsed) = match random.random_range(0..10_000) {
                    0..3 => ("NODE_FAIL", usual / 2),
                    3..100 => ("OUT_OF_MEMORY", usual / 3),
                    100..400 => ("TIMEOUT", limit),
                    400..800 => ("CANCELLED", usual / 2),
                    800..1600 => ("FAILED", random.random_range(1..120)),
                    _ => ("COMPLETED", usual + random.random_range(1..=usual / 5 + 1)),
                };
                let start = (submit + wait + (id - first_id) * 7).min(period.end);
                let elapsed = elapsed.min(period.end - start);
                take(&Job { burst: &burst, id, first_id, submit, start, elapsed, state })?;
            }
            first_id += burst.jobs;
        }
        Ok(())
    }
}

impl Job<'_> {
    /// The columns that the manual asks for, with a plain delimiter.
    pub const HEADER: &'static str = "JobID|JobIDRaw|Cluster|User|Account|Partition|QOS|\
        Reservation|State|ExitCode|Submit|Start|End|ElapsedRaw|TimelimitRaw|ReqTRES|AllocTRES|\
        NodeList|AdminComment|JobName";

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let Self { burst, id, first_id, submit, start, elapsed, state } = *self;
        let Burst { partition, name, cores, gpus, limit_minutes, .. } = *burst;
        let label = match burst.jobs > MOST_SEPARATE_JOBS {
            true => format!("{first_id}_{}", id - first_id),
            false => id.to_string(),
        };
        let (user, account) = (user_name(burst.user), project_name(burst.project));
        let (end, exit, nodes) = (start + elapsed, i32::from(state == "FAILED"), burst.nodes());
        let gres = if gpus > 0 { format!("gres/gpu={gpus},") } else { String::new() };
        let tres = format!(
            "billing={},cpu={cores},{gres}mem={}G,node={nodes}",
            burst.billing(),
            cores * 2
        );
        let node = id % 2900;
        writeln!(
            out,
            "{label}|{id}|{CLUSTER}|{user}|{account}|{partition}|normal||{state}|{exit}:0|{submit}|\
            {start}|{end}|{elapsed}|{limit_minutes}|{tres}|{tres}|nid[{node:04}-{:04}]||{name}",
            node + nodes - 1
        )
    }
}
