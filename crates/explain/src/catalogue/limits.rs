//! The limits of accounts and QOS. Slurm has over a hundred reasons for them, such as
//! `QOSMaxCpuPerUserLimit`, and all follow one grammar: whose limit, of what, and over which jobs.

use purser_domain::why::Cause;

use crate::clue::{Clue, Weight};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub is_of_qos: bool,
    pub measure: Measure,
    pub scope: Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Cpus,
    Memory,
    Nodes,
    Gres,
    Billing,
    Licenses,
    Other,
    RunningJobs,
    QueuedJobs,
    Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    LeastPerJob,
    PerJob,
    PerNode,
    /// The measure times the time limit.
    MinutesPerJob,
    PerUser,
    PerAccount,
    /// All jobs of the account or QOS.
    Group,
    /// What the group's running jobs have still to run.
    RunningMinutes,
    RunningMinutesPerUser,
    RunningMinutesPerAccount,
    /// What the group may ever use.
    Budget,
}

/// Longer spellings come first.
const MEASURES: [(&str, Measure); 17] = [
    ("cpu", Measure::Cpus),
    ("memory", Measure::Memory),
    ("mem", Measure::Memory),
    ("node", Measure::Nodes),
    ("gres", Measure::Gres),
    ("billing", Measure::Billing),
    ("license", Measure::Licenses),
    ("energy", Measure::Other),
    ("bb", Measure::Other),
    ("unknown", Measure::Other),
    ("jobs", Measure::RunningJobs),
    ("job", Measure::RunningJobs),
    ("submitjobs", Measure::QueuedJobs),
    ("submitjob", Measure::QueuedJobs),
    ("submit", Measure::QueuedJobs),
    ("wallduration", Measure::Time),
    ("wall", Measure::Time),
];

const OF_MAXIMA: [(&str, Scope); 7] = [
    ("perjoblimit", Scope::PerJob),
    ("pernodelimit", Scope::PerNode),
    ("minutesperjoblimit", Scope::MinutesPerJob),
    ("peruserlimit", Scope::PerUser),
    ("peraccountlimit", Scope::PerAccount),
    ("runminsperuser", Scope::RunningMinutesPerUser),
    ("runminsperaccount", Scope::RunningMinutesPerAccount),
];
const OF_GROUPS: [(&str, Scope); 3] = [
    ("limit", Scope::Group),
    ("runminuteslimit", Scope::RunningMinutes),
    ("minuteslimit", Scope::Budget),
];

impl Scope {
    pub fn is_per_user(self) -> bool {
        matches!(self, Self::PerUser | Self::RunningMinutesPerUser)
    }

    pub fn is_per_account(self) -> bool {
        matches!(self, Self::PerAccount | Self::RunningMinutesPerAccount)
    }

    /// Whether it counts what running jobs have still to run.
    pub fn is_of_remaining_time(self) -> bool {
        matches!(
            self,
            Self::RunningMinutes | Self::RunningMinutesPerUser | Self::RunningMinutesPerAccount
        )
    }
}

impl Limit {
    /// Parses a reason's name in any letter case, even if a narrow column has cut off its end.
    pub fn named(reason: &str) -> Option<Self> {
        let reason = reason.get(..reason.len().min(60))?.to_ascii_lowercase();
        let (is_of_qos, rest) = match (reason.strip_prefix("qos"), reason.strip_prefix("assoc")) {
            (Some(rest), _) => (true, rest),
            (_, Some(rest)) => (false, rest),
            _ => (
                true,
                Some(&*reason)
                    .filter(|reason| reason.contains("peracc") || reason.contains("runminsper"))?,
            ),
        };
        let (kind, rest) = rest.split_at_checked(3)?;
        let (measure, rest) = MEASURES
            .iter()
            .find_map(|(word, measure)| Some((*measure, rest.strip_prefix(word)?)))?;
        let ending = |endings: &[(&str, Scope)]| {
            let mut matching =
                endings.iter().filter(|ending| ending.0.starts_with(rest)).map(|ending| ending.1);
            matching.next().filter(|_| rest.is_empty() || matching.next().is_none())
        };
        let scope = match (kind, measure) {
            ("min", _) => Scope::LeastPerJob,
            ("grp", Measure::Time) => Scope::Budget,
            ("grp", _) => ending(&OF_GROUPS)?,
            ("max", Measure::Time) => Scope::PerJob,
            ("max", Measure::RunningJobs | Measure::QueuedJobs) if !rest.starts_with("pera") => {
                Scope::PerUser
            }
            ("max", _) => ending(&OF_MAXIMA)?,
            _ => return None,
        };
        Some(Self { is_of_qos, measure, scope })
    }

    pub fn is_on_one_job(self) -> bool {
        matches!(
            self.scope,
            Scope::LeastPerJob | Scope::PerJob | Scope::PerNode | Scope::MinutesPerJob
        )
    }

    /// The cause to report. `is_alone` means that the job breaks the limit whatever else runs.
    pub fn cause(self, is_alone: bool) -> Cause {
        match (self.measure, self.scope) {
            (_, Scope::Budget) => Cause::AllocationExhausted,
            (Measure::Time, _) => Cause::TimeOverLimit,
            (Measure::QueuedJobs, _) => Cause::SubmitLimit,
            _ if is_alone || self.is_on_one_job() => Cause::JobSizeLimit,
            _ => Cause::RunningLimit,
        }
    }

    /// Slurm refuses a submission over a limit on running jobs only if the job alone breaks it.
    pub fn clue(self, is_refusal: bool) -> Clue {
        let owner = if self.is_of_qos { "QOS" } else { "account" };
        let what = match self.measure {
            Measure::Cpus => "CPUs",
            Measure::Memory => "memory",
            Measure::Nodes => "nodes",
            Measure::Gres => "GPUs or other generic resources",
            Measure::Billing => "billing units",
            Measure::Licenses => "licences",
            Measure::Other => "a tracked resource",
            Measure::RunningJobs => "running jobs",
            Measure::QueuedJobs => "jobs in the queue",
            Measure::Time => "time",
        };
        let whose = match self.scope {
            scope if scope.is_per_user() => "one user",
            scope if scope.is_per_account() => "one account",
            Scope::PerNode => "each node of a job",
            _ if self.is_on_one_job() => "one job",
            _ => "all its users together",
        };
        let cause = self.cause(is_refusal && self.measure != Measure::RunningJobs);
        let message = match (self.scope, cause) {
            (Scope::LeastPerJob, _) => format!("The job is below its {owner}'s minimum of {what}."),
            (Scope::Budget, _) => format!(
                "What is left of the {owner}'s budget does not cover the job's whole time limit."
            ),
            (Scope::MinutesPerJob, _) => format!(
                "The job's {what} times its time limit is more than its {owner} allows one job."
            ),
            (scope, _) if scope.is_of_remaining_time() => format!(
                "The {owner} caps {what} times remaining time for the running jobs of {whose}, and \
                 this job would pass the cap."
            ),
            (_, Cause::SubmitLimit) => format!(
                "The {owner}'s cap on {what} for {whose} is reached. Each task of an array counts."
            ),
            (_, Cause::RunningLimit) => format!(
                "The job would pass its {owner}'s cap on {what} for {whose}. That clears as jobs \
                 end, unless the job alone is over the cap."
            ),
            _ => format!("The job by itself is over its {owner}'s limit on {what} for {whose}."),
        };
        let listing = if self.is_of_qos { "sacctmgr show qos" } else { "sacctmgr show assoc" };
        let fix = format!("{} `{listing}` shows the limit.", self.remedy(cause));
        let weight = if cause == Cause::RunningLimit { Weight::Clear } else { Weight::Certain };
        let clue = Clue::new(cause, "limit", message, fix).weight(weight);
        if self.is_on_one_job() && !is_refusal { clue.never_starts() } else { clue }
    }

    pub fn remedy(self, cause: Cause) -> &'static str {
        match cause {
            _ if self.scope == Scope::LeastPerJob => {
                "Ask for at least the minimum, or use another partition or QOS."
            }
            Cause::AllocationExhausted => {
                "Ask for less time or fewer resources, use another account, or have the budget \
                 raised."
            }
            Cause::TimeOverLimit => "Ask for less `--time`, or use a QOS for longer jobs.",
            Cause::SubmitLimit => "Wait for queued jobs to end, and submit fewer at once.",
            Cause::JobSizeLimit => {
                "Ask for less in one job, or use another QOS or account. Waiting does not help."
            }
            _ => "Wait: the job starts by itself when others under the same cap have ended.",
        }
    }
}
