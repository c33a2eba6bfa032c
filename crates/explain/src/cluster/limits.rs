//! Checks a job against the limits of its QOS and accounts, and tells how much of each is in use.

use purser_domain::amount::{counted, grouped};
use purser_domain::duration::slurm_limit;
use purser_domain::snapshot::{Properties, QueuedJob};
use purser_domain::tres;
use purser_domain::why::Cause;
use purser_slurm::script::values::{TimeLimit, time_limit};

use super::{Cluster, Job, Shape};
use crate::catalogue::limits::{Limit, Measure, Scope};
use crate::clue::Clue;
use crate::format::{capitalized, code, list, memory, time};

/// `sacctmgr`'s columns. Without a measure, the value is a list of TRES.
const COLUMNS: [(&str, Scope, Option<Measure>); 20] = [
    ("MaxWall", Scope::PerJob, Some(Measure::Time)),
    ("MaxTRES", Scope::PerJob, None),
    ("MaxTRESPerNode", Scope::PerNode, None),
    ("MaxTRESMins", Scope::MinutesPerJob, None),
    ("MinTRES", Scope::LeastPerJob, None),
    ("MaxSubmit", Scope::PerUser, Some(Measure::QueuedJobs)),
    ("MaxSubmitPU", Scope::PerUser, Some(Measure::QueuedJobs)),
    ("MaxSubmitPA", Scope::PerAccount, Some(Measure::QueuedJobs)),
    ("GrpSubmit", Scope::Group, Some(Measure::QueuedJobs)),
    ("MaxJobs", Scope::PerUser, Some(Measure::RunningJobs)),
    ("MaxJobsPU", Scope::PerUser, Some(Measure::RunningJobs)),
    ("MaxJobsPA", Scope::PerAccount, Some(Measure::RunningJobs)),
    ("GrpJobs", Scope::Group, Some(Measure::RunningJobs)),
    ("MaxTRESPU", Scope::PerUser, None),
    ("MaxTRESPA", Scope::PerAccount, None),
    ("GrpTRES", Scope::Group, None),
    ("GrpTRESRunMins", Scope::RunningMinutes, None),
    ("MaxTRESRunMinsPU", Scope::RunningMinutesPerUser, None),
    ("MaxTRESRunMinsPA", Scope::RunningMinutesPerAccount, None),
    ("GrpTRESMins", Scope::Budget, None),
];
const TRES: [(&str, Measure); 5] = [
    ("cpu", Measure::Cpus),
    ("mem", Measure::Memory),
    ("node", Measure::Nodes),
    ("gres/gpu", Measure::Gres),
    ("billing", Measure::Billing),
];

#[derive(Clone, Copy)]
pub struct Cap<'a> {
    pub limit: Limit,
    /// The name of the QOS or account.
    owner: &'a str,
    amount: i64,
}

fn caps_in<'a>(owner: &'a str, is_of_qos: bool, properties: &'a Properties) -> Vec<Cap<'a>> {
    let mut caps = Vec::new();
    for (column, scope, measure) in COLUMNS {
        let Some(value) = properties.get(column) else { continue };
        let amounts: Vec<(Measure, Option<i64>)> = match (measure, time_limit(value)) {
            (Some(Measure::Time), Some(TimeLimit::Minutes(minutes))) => {
                vec![(Measure::Time, Some(minutes))]
            }
            (Some(measure), _) => vec![(measure, tres::count(value))],
            (None, _) => (tres::entries(value).flatten())
                .filter_map(|(name, amount)| {
                    let amount =
                        if name == "mem" { tres::mebibytes(amount) } else { tres::count(amount) };
                    Some((TRES.iter().find(|known| known.0 == name)?.1, amount))
                })
                .collect(),
        };
        let cap = |(measure, amount): (_, Option<i64>)| {
            Some(Cap { limit: Limit { is_of_qos, measure, scope }, owner, amount: amount? })
        };
        caps.extend(amounts.into_iter().filter_map(cap));
    }
    caps
}

/// The limits on a job. The partition's QOS overrides the job's, which overrides the association.
pub fn caps<'a>(cluster: &'a Cluster, job: &'a Job<'a>) -> Vec<Cap<'a>> {
    if !cluster.enforces("limits") {
        return Vec::new();
    }
    let names = [job.partition.properties.get("QoS"), job.qos.as_ref()];
    let mut qos: Vec<_> =
        names.into_iter().flatten().filter_map(|name| Some((name, cluster.qos(name)?))).collect();
    let has_flag = |properties: &Properties, flag: &str| {
        properties.get("Flags").is_some_and(|flags| flags.contains(flag))
    };
    if qos.last().is_some_and(|qos| has_flag(qos.1, "OverPartQOS")) {
        qos.reverse();
    }
    // The limits of a relative QOS are percentages.
    let of_qos = qos
        .into_iter()
        .filter(|qos| !has_flag(qos.1, "Relative"))
        .flat_map(|(name, properties)| caps_in(name, true, properties));
    let own = cluster
        .association(job)
        .into_iter()
        .flat_map(|row| caps_in(&row.account, false, &row.properties));
    let mut caps: Vec<Cap> = Vec::new();
    // A group limit on a user's own association counts only that user's jobs.
    let own = own.map(|cap| match cap.limit.scope {
        Scope::Group => Cap { limit: Limit { scope: Scope::PerUser, ..cap.limit }, ..cap },
        _ => cap,
    });
    for cap in of_qos.chain(own) {
        if !caps.iter().any(|known| {
            (known.limit.measure, known.limit.scope) == (cap.limit.measure, cap.limit.scope)
        }) {
            caps.push(cap);
        }
    }
    let above = cluster.lineage(job.account.as_deref().unwrap_or_default()).into_iter();
    let shared = above.flat_map(|row| caps_in(&row.account, false, &row.properties));
    caps.extend(shared.filter(|cap| {
        matches!(cap.limit.scope, Scope::Group | Scope::RunningMinutes | Scope::Budget)
    }));
    caps
}

pub fn longest(cluster: &Cluster, job: &Job) -> Option<i64> {
    caps(cluster, job).iter().find(|cap| cap.limit.measure == Measure::Time).map(|cap| cap.amount)
}

/// A limit that the job breaks by itself, or that refuses it now.
pub fn broken(cluster: &Cluster, job: &Job) -> Option<Clue> {
    let caps = caps(cluster, job);
    let is_broken = |cap: &&Cap| match cap.limit.measure {
        Measure::QueuedJobs => {
            cap.asked(job) + cap.counted_jobs(cluster, job).len() as i64 > cap.amount
        }
        _ => cap.is_broken_alone(job),
    };
    caps.iter().find(is_broken).map(|cap| cap.clue(cluster, job))
}

pub fn shape_of(job: &QueuedJob) -> Shape {
    let QueuedJob { nodes, cpus, gpus, memory_mib, billing, time_limit_minutes: minutes, .. } =
        *job;
    Shape {
        nodes,
        cpus,
        gpus,
        memory_mib,
        billing,
        minutes,
        node_needs: [cpus, memory_mib, gpus].map(|total| total / nodes.max(1)),
    }
}

impl Cap<'_> {
    fn counts_minutes(&self) -> bool {
        self.limit.scope.is_of_remaining_time()
            || matches!(self.limit.scope, Scope::MinutesPerJob | Scope::Budget)
    }

    fn measure(&self, shape: &Shape) -> i64 {
        let [cpus, mib, gpus] = match self.limit.scope {
            Scope::PerNode => shape.node_needs,
            _ => [shape.cpus, shape.memory_mib, shape.gpus],
        };
        let amount = match self.limit.measure {
            Measure::Cpus => cpus,
            Measure::Memory => mib,
            Measure::Gres => gpus,
            Measure::Nodes => shape.nodes,
            Measure::Billing => shape.billing,
            Measure::Time => shape.minutes.unwrap_or(i64::MAX),
            _ => 1,
        };
        if self.counts_minutes() {
            amount.saturating_mul(shape.minutes.unwrap_or(1))
        } else {
            amount
        }
    }

    fn asked(&self, job: &Job) -> i64 {
        match self.limit.measure {
            Measure::QueuedJobs => job.request.array.map_or(1, |array| array.tasks),
            _ => self.measure(&job.shape),
        }
    }

    pub fn is_broken_alone(&self, job: &Job) -> bool {
        match self.limit.scope {
            Scope::LeastPerJob => self.asked(job) < self.amount,
            _ => self.asked(job) > self.amount,
        }
    }

    /// The jobs in the queue that count against this cap.
    fn counted_jobs<'a>(&self, cluster: &'a Cluster, job: &Job) -> Vec<&'a QueuedJob> {
        if self.limit.is_on_one_job() || self.limit.scope == Scope::Budget {
            return Vec::new();
        }
        let is_of_partition =
            job.partition.properties.get("QoS").is_some_and(|qos| qos == self.owner);
        let accounts =
            cluster.associations().iter().filter(|row| row.user.is_none() && !self.limit.is_of_qos);
        let mut below = vec![self.owner];
        for account in accounts.filter(|_| self.limit.scope != Scope::PerUser) {
            // sacctmgr lists a parent before its children.
            below.extend(
                account
                    .parent
                    .as_deref()
                    .filter(|parent| below.contains(parent))
                    .map(|_| account.account.as_str()),
            );
        }
        let counts = |other: &&QueuedJob| {
            let is_under = match self.limit.is_of_qos {
                true => {
                    other.qos.as_deref() == Some(self.owner)
                        || (is_of_partition && other.partition == job.partition.name)
                }
                false => below.contains(&other.account.as_str()),
            };
            let is_in_scope = match self.limit.scope {
                scope if scope.is_per_user() => other.user == job.user,
                scope if scope.is_per_account() => Some(&other.account) == job.account.as_ref(),
                _ => true,
            };
            is_under
                && is_in_scope
                && (other.started_at.is_some() || self.limit.measure == Measure::QueuedJobs)
        };
        cluster.queue().iter().filter(counts).collect()
    }

    fn describe(&self, amount: i64) -> String {
        let noun = match self.limit.measure {
            Measure::Time if amount == i64::MAX => return "unlimited time".to_owned(),
            Measure::Time => return time(amount),
            Measure::Memory if !self.counts_minutes() => return memory(amount),
            Measure::Memory => "MiB",
            Measure::Cpus => "CPU",
            Measure::Nodes => "node",
            Measure::Gres => "GPU",
            Measure::RunningJobs => "running job",
            Measure::QueuedJobs => "queued job",
            _ if self.counts_minutes() => "billing",
            _ => "billing unit",
        };
        if self.counts_minutes() {
            format!("{} {noun}-minutes", grouped(amount))
        } else {
            counted(amount, noun)
        }
    }

    pub fn clue(&self, cluster: &Cluster, job: &Job) -> Clue {
        let is_alone = self.is_broken_alone(job);
        let (cause, amount) = (self.limit.cause(is_alone), self.describe(self.amount));
        let owner = format!(
            "{} {}",
            if self.limit.is_of_qos { "the QOS" } else { "the account" },
            code(self.owner)
        );
        let rule = match self.limit.scope {
            Scope::LeastPerJob => format!("requires at least {amount}"),
            Scope::PerJob | Scope::MinutesPerJob => format!("allows one job {amount}"),
            Scope::PerNode => format!("allows {amount} on each node"),
            Scope::PerUser | Scope::RunningMinutesPerUser => format!("allows each user {amount}"),
            Scope::PerAccount | Scope::RunningMinutesPerAccount => {
                format!("allows each account {amount}")
            }
            Scope::Group | Scope::RunningMinutes => format!("allows {amount} in all"),
            Scope::Budget => format!("has a budget of {amount} in all"),
        };
        let asked = self.describe(self.asked(job));
        let message = match self.limit.measure {
            Measure::RunningJobs => format!("{} {rule}.", capitalized(&owner)),
            Measure::QueuedJobs => format!("This adds {asked}; {owner} {rule}."),
            _ => format!("The job asks for {asked}; {owner} {rule}."),
        };
        let fix = match self.limit.measure {
            Measure::Time => format!(
                "Ask for `--time={}` or less, or use a QOS for longer jobs.",
                slurm_limit(self.amount)
            ),
            _ => self.limit.remedy(cause).to_owned(),
        };
        let options: &[&str] = match self.limit.measure {
            Measure::Time => &["time"],
            Measure::Memory => &["mem", "mem-per-cpu"],
            Measure::Gres => &["gres", "gpus", "qos"],
            Measure::QueuedJobs => &["array"],
            _ => &["ntasks", "cpus-per-task", "nodes"],
        };
        let mut clue =
            Clue::new(cause, if is_alone { "over-limit" } else { "limit-in-use" }, message, fix)
                .at_option(job.request, options);
        clue.finding.never_starts = is_alone && cause != Cause::SubmitLimit;
        let usage = self.usage(cluster, job).filter(|_| !is_alone);
        clue.explaining(&[Cause::RunningLimit]).facts(usage)
    }

    /// How much is in use, and by which jobs.
    fn usage(&self, cluster: &Cluster, job: &Job) -> Option<String> {
        let share = |other: &QueuedJob| {
            let ran = other.started_at.map_or(0, |start| (cluster.now - start).num_minutes());
            let minutes = other.time_limit_minutes.map(|limit| (limit - ran).max(0));
            self.measure(&Shape { minutes, ..shape_of(other) })
        };
        let mut others = Some(self.counted_jobs(cluster, job)).filter(|jobs| !jobs.is_empty())?;
        others.sort_by_key(|other| std::cmp::Reverse(share(other)));
        let used = others.iter().map(|other| share(other)).fold(0, i64::saturating_add);
        let counts_jobs = matches!(self.limit.measure, Measure::RunningJobs | Measure::QueuedJobs);
        let visible =
            others.iter().filter(|other| cluster.visible_jobs.contains(&other.job)).take(5);
        let mut named: Vec<String> = visible
            .map(|other| {
                let (id, size) = (
                    other.label.clone().unwrap_or(other.job.to_string()),
                    self.describe(share(other)),
                );
                if counts_jobs {
                    format!("job {id} of {}", other.user)
                } else {
                    format!("job {id} of {} ({size})", other.user)
                }
            })
            .collect();
        named.extend(
            Some((others.len() - named.len()) as i64)
                .filter(|rest| *rest > 0)
                .map(|rest| counted(rest, "other job")),
        );
        Some(format!("In use now: {}, by {}.", self.describe(used), list(named)))
    }
}
