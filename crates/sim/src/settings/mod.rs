//! A scheduling policy in full, as its TOML file has it. Where a count or a length of time is a
//! bound, 0 means that there is none.

mod file;
mod seconds;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::file::{BadSettings, NAMES};
pub use self::seconds::Seconds;
use crate::Policy;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub scheduler: Policy,
    /// A job that needs longer runs as several, one after the other.
    pub max_time: Seconds,
    pub main: Main,
    pub backfill: Backfill,
    pub priority: Priority,
    pub fair_share: FairShare,
    pub per_user: Limits,
    pub per_account: Limits,
    pub qos: BTreeMap<String, Qos>,
    pub accounts: BTreeMap<String, Account>,
}

/// The pass in strict order of priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Main {
    /// Whether submissions and ends cause a pass, or only the interval does.
    pub on_events: bool,
    /// How many jobs such a pass looks at.
    pub depth: u32,
    /// A submission causes no pass sooner than this after the one before.
    pub submit_delay: Seconds,
    /// Whether an end waits as a submission does. It does in Slurm unless there is an `Epilog`.
    pub delays_ends: bool,
    pub interval: Seconds,
    pub interval_depth: u32,
    /// Whether a job that is too low for a reservation stops its partition too.
    pub stops_at_unreserved: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Backfill {
    pub enabled: bool,
    /// From the end of one pass to the beginning of the next.
    pub interval: Seconds,
    /// A pass sees the queue of its beginning, and starts jobs at its end.
    pub duration: Seconds,
    pub depth: u32,
    pub depth_per_user: u32,
    /// For each pair of user and account.
    pub depth_per_association: u32,
    pub depth_per_partition: u32,
    /// No reservation starts further ahead.
    pub window: Seconds,
    pub resolution: Seconds,
    /// Running jobs that end this close together are taken to end with the last of them. The span
    /// doubles as the plan looks further ahead.
    pub end_grouping: Seconds,
    /// Only a job of higher priority gets a reservation.
    pub reserve_above: u32,
    pub plan: Plan,
}

/// What becomes of the planned starts between passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Plan {
    /// They are forgotten.
    Rebuild,
    /// They stay. The gap that an early end leaves goes to jobs that can start in it at once.
    Keep,
    /// Each moves earlier where that delays no other.
    Compress,
}

/// A job's priority is a sum. Each weight is multiplied by a factor from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Priority {
    /// What a job enters with, unless its QOS says.
    pub base: u32,
    /// What it gains with each minute of its age, without end.
    pub per_minute: u32,
    pub age: u32,
    pub max_age: Seconds,
    pub size: u32,
    pub favor_small: bool,
    pub qos: u32,
    pub partition: u32,
    pub fair_share: u32,
    /// How often priorities are worked out again.
    pub period: Seconds,
    /// How many of a user's jobs age at a time.
    pub ageing_jobs: u32,
    /// The same in node-hours, which replaces `ageing_jobs`. The user's first job always ages.
    pub ageing_node_hours: u32,
    /// A user's jobs of one shape age together, and count as one.
    pub blocks: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FairShare {
    /// The time after which past usage counts half.
    pub half_life: Seconds,
    /// Slurm's Fair Tree, which ranks users, instead of its classic formula.
    pub tree: bool,
    pub groups: BTreeMap<String, Group>,
}

/// Multiplies the base shares of these users and accounts, and of the account of its own name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    pub shares: u32,
    #[serde(default)]
    pub users: Vec<String>,
    #[serde(default)]
    pub accounts: Vec<String>,
}

/// The most that may run at once. Here 0 allows nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub jobs: Option<u64>,
    pub processors: Option<u64>,
    pub nodes: Option<u64>,
    pub gpus: Option<u64>,
    pub memory_mib: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Qos {
    /// Divided by the highest of any QOS, this is the factor for `Priority::qos`.
    pub priority: u32,
    /// Replaces `Priority::base`.
    pub base: Option<u32>,
    /// A job that asks for longer is refused.
    pub max_time: Seconds,
    /// Where its jobs run, if the machine has such a partition.
    pub partition: Option<String>,
    /// The QOS whose jobs must make room for its own.
    pub preempts: Vec<String>,
    /// Its jobs are cancelled when preempted, and do not begin again.
    pub cancel_when_preempted: bool,
    /// Its jobs run this long before they can be preempted.
    pub preempt_after: Seconds,
    pub total: Limits,
    pub per_job: Limits,
    pub per_user: Limits,
    pub per_account: Limits,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Account {
    /// 1 by default.
    pub shares: Option<u32>,
    pub total: Limits,
    pub users: BTreeMap<String, Member>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Member {
    pub shares: Option<u32>,
    pub total: Limits,
}

/// Slurm's own defaults, of which the other schedulers use only what concerns priority.
impl From<Policy> for Settings {
    fn from(scheduler: Policy) -> Self {
        let is_slurm = scheduler == Policy::Slurm;
        Self {
            scheduler,
            max_time: Seconds(0),
            main: Main {
                on_events: true,
                depth: 100,
                submit_delay: Seconds(0),
                delays_ends: true,
                interval: Seconds(60),
                interval_depth: 0,
                stops_at_unreserved: true,
            },
            backfill: Backfill {
                enabled: true,
                interval: Seconds(30),
                duration: Seconds(0),
                depth: if is_slurm { 500 } else { 0 },
                depth_per_user: 0,
                depth_per_association: 0,
                depth_per_partition: 0,
                window: Seconds::days(1),
                resolution: Seconds(60),
                end_grouping: Seconds(30),
                reserve_above: 0,
                plan: Plan::Rebuild,
            },
            priority: Priority {
                max_age: Seconds::days(7),
                period: Seconds(300),
                ..Priority::default()
            },
            fair_share: FairShare {
                half_life: Seconds::days(7),
                tree: true,
                groups: BTreeMap::new(),
            },
            per_user: Limits::default(),
            per_account: Limits::default(),
            qos: BTreeMap::new(),
            accounts: BTreeMap::new(),
        }
    }
}

impl Settings {
    /// Applies this policy to a site, keeping the site's accounts and limits, and any QOS that it
    /// does not name. A plain scheduler takes the site's other settings too.
    pub fn at(mut self, site: &Self) -> Self {
        if self == self.scheduler.into() {
            let backfill =
                if self.scheduler == Policy::Slurm { site.backfill } else { self.backfill };
            return Self { scheduler: self.scheduler, backfill, ..site.clone() };
        }
        for (name, qos) in &site.qos {
            let own = self.qos.entry(name.clone()).or_insert_with(|| qos.clone());
            own.max_time = own.max_time.bound().map_or(qos.max_time, Seconds);
            let limits =
                [&mut own.total, &mut own.per_job, &mut own.per_user, &mut own.per_account];
            for (own, usual) in
                limits.into_iter().zip([qos.total, qos.per_job, qos.per_user, qos.per_account])
            {
                if *own == Limits::default() {
                    *own = usual;
                }
            }
        }
        for (name, account) in &site.accounts {
            self.accounts.entry(name.clone()).or_insert_with(|| account.clone());
        }
        self
    }

    /// Makes passes run only at this interval, and never because a job arrives or ends.
    pub fn at_intervals(mut self, interval: Seconds) -> Self {
        (self.main.on_events, self.main.interval, self.backfill.interval) =
            (false, interval, interval);
        self
    }

    /// Whether a job's user, account or QOS can affect the schedule.
    pub fn tells_owners_apart(&self) -> bool {
        let (priority, backfill) = (self.priority, self.backfill);
        self.has_limits()
            || !self.qos.is_empty()
            || priority.blocks
            || [priority.fair_share, priority.ageing_jobs, priority.ageing_node_hours] != [0; 3]
            || [backfill.depth_per_user, backfill.depth_per_association] != [0; 2]
    }

    pub(crate) fn has_limits(&self) -> bool {
        let of_qos = self.qos.values().flat_map(|qos| [qos.total, qos.per_user, qos.per_account]);
        let of_accounts = self.accounts.values().flat_map(|account| {
            account.users.values().map(|user| user.total).chain([account.total])
        });
        let mut all = of_qos.chain(of_accounts).chain([self.per_user, self.per_account]);
        all.any(|limits| limits != Limits::default())
    }

    /// Whether the queue is always in the order of submission.
    pub(crate) fn is_first_come(&self) -> bool {
        let Priority { per_minute, age, size, qos, partition, fair_share, .. } = self.priority;
        [per_minute, age, size, qos, partition, fair_share] == [0; 6] && self.qos.is_empty()
    }
}
