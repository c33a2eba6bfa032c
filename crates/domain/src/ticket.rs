//! What someone tells the help desk, and what the portal adds to it.

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};

use crate::why::{Cause, Finding};
use crate::{FailureId, RunId};

pub const MAX_SUBJECT_CHARS: usize = 200;
/// The longest message, article, error text, script or environment.
pub const MAX_BODY_CHARS: usize = 50_000;
pub const MAX_FILE_BYTES: usize = 10 * 1024 * 1024;
pub const MAX_FILES: usize = 10;

text_enum! {
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    pub enum TicketState {
        /// It is the desk's turn.
        Open = "open",
        /// It is the user's turn, and the desk's clock stands still.
        Waiting = "waiting",
        Resolved = "resolved",
    }
}

text_enum! {
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    pub enum TicketPriority {
        Urgent = "urgent",
        High = "high",
        Normal = "normal",
        Low = "low",
    }
}

text_enum! {
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    pub enum TicketCategory {
        Submission = "submission",
        Queue = "queue",
        Credit = "credit",
        Failure = "failure",
        Software = "software",
        Storage = "storage",
        Machine = "machine",
        Access = "access",
        Other = "other",
    }
}

impl TicketCategory {
    pub fn of(cause: Cause) -> Self {
        use Cause::*;
        match cause {
            AllocationExhausted | MemberCap | NoAllocation => Self::Credit,
            InvalidAccount | InvalidQos | InvalidReservation => Self::Access,
            WaitingTurn | RunningLimit | JobHeld | DependencyUnsatisfiable | Deadline => {
                Self::Queue
            }
            ControllerUnreachable | Maintenance | NodesUnavailable | NodeFailure | LaunchFailed => {
                Self::Machine
            }
            CommandNotFound | NotExecutable | EnvironmentSetup => Self::Software,
            DiskQuota | OutputPath => Self::Storage,
            GoodPractice => Self::Other,
            _ if cause.arises_in_a_run() => Self::Failure,
            _ => Self::Submission,
        }
    }
}

/// What a consultant would otherwise have to ask for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct TicketDetails {
    pub machine: Option<String>,
    /// Ids as Slurm prints them. The facts of the first five are attached.
    pub jobs: Option<String>,
    pub error: Option<String>,
    pub script: Option<String>,
    /// Modules and variables.
    pub environment: Option<String>,
    /// Whether it ever worked, and when.
    pub worked: Option<String>,
    pub tried: Option<String>,
    /// Whether production work is affected.
    pub production: Option<bool>,
    /// How many are affected.
    pub people: Option<i64>,
    pub deadline: Option<NaiveDate>,
    /// Whom they have spoken to already.
    pub consultant: Option<String>,
}

impl TicketDetails {
    /// Derives a priority from the impact and the deadline.
    pub fn priority(&self, today: NaiveDate) -> TicketPriority {
        let (people, stops_work) = (self.people.unwrap_or(1), self.production == Some(true));
        let days = self.deadline.map_or(i64::MAX, |day| (day - today).num_days());
        if people >= 20 || (stops_work && (people >= 5 || days <= 1)) {
            TicketPriority::Urgent
        } else if stops_work || people >= 5 || days <= 3 {
            TicketPriority::High
        } else if self.production == Some(false) && people == 1 && days > 30 {
            TicketPriority::Low
        } else {
            TicketPriority::Normal
        }
    }

    pub fn still_helpful(&self) -> Vec<&'static str> {
        let wanted = [
            (self.jobs.is_none(), "The ids of the jobs"),
            (self.error.is_none(), "The exact error text"),
            (self.script.is_none(), "The job script"),
            (self.environment.is_none(), "The modules that were loaded"),
            (self.worked.is_none(), "Whether it ever worked, and when"),
            (self.tried.is_none(), "What you have tried"),
            (self.production.is_none(), "Whether production work is affected"),
        ];
        wanted.into_iter().filter(|hint| hint.0).map(|hint| hint.1).collect()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct NewTicket {
    /// Required, as is `body`.
    pub subject: String,
    /// Markdown.
    pub body: String,
    pub details: TicketDetails,
    /// A run whose facts are attached.
    pub run: Option<RunId>,
    /// A refusal whose facts are attached.
    pub refusal: Option<FailureId>,
    /// A reservation whose facts are attached.
    pub reservation: Option<crate::ReservationId>,
    /// By default the job's, or one's only project.
    pub project: Option<String>,
    /// Whether the project's members can read and answer it.
    pub shared: bool,
    /// User names.
    pub copies: Vec<String>,
    /// Ids of uploaded files.
    pub attachments: Vec<i64>,
    /// For a consultant who opens it in someone else's name.
    pub requester: Option<String>,
    pub retry_key: Option<String>,
}

/// What the portal knew when a ticket was opened.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TicketFacts {
    pub groups: Vec<FactGroup>,
    /// The explainer's, likeliest first.
    pub findings: Vec<Finding>,
}

/// Of one job, refusal or allocation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FactGroup {
    pub title: String,
    /// The page that shows it as it is now.
    pub link: String,
    pub run: Option<RunId>,
    /// Each one's name and value.
    pub facts: Vec<(String, String)>,
    /// Those of the facts that are moments, by name.
    #[serde(default)]
    pub moments: std::collections::BTreeMap<String, chrono::DateTime<chrono::Utc>>,
}

/// What a ticket would carry, and what may make it unnecessary.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TicketPreview {
    /// One that fits the job or refusal.
    pub subject: Option<String>,
    pub machine: Option<String>,
    pub jobs: Option<String>,
    pub project: Option<String>,
    pub facts: TicketFacts,
    pub maintenance: Vec<MaintenanceWindow>,
    pub articles: Vec<Suggested>,
    /// One's own.
    pub similar_tickets: Vec<Suggested>,
    pub still_helpful: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct MaintenanceWindow {
    pub cluster: String,
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
    pub nodes: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Suggested {
    pub id: i64,
    pub title: String,
}

const LEFT_OUT: &str = "(left out)";

pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let anywhere = ["SECRET", "PASSW", "PASSPHRASE", "CREDENTIAL", "APIKEY", "COOKIE", "JWT"];
    let words = ["KEY", "PASS", "PWD", "PW", "PAT", "AUTH", "AUTHORIZATION", "WEBHOOK"];
    let is_secret = |word: &str| words.contains(&word) || word.ends_with("TOKEN");
    name != "PWD"
        && (anywhere.iter().any(|part| name.contains(part)) || name.split('_').any(is_secret))
}

/// A script or an environment without the values of variables that are named like secrets, and
/// without the logins in URLs. Lines keep their numbers and their ends.
pub fn without_secrets(text: &str) -> String {
    let clean = |line: &str| {
        let content = line.trim_end_matches(['\r', '\n']);
        let kept = match secret_start(content) {
            Some(start) => format!("{}{LEFT_OUT}", &content[..start]),
            None => content.to_owned(),
        };
        without_logins(&kept) + &line[content.len()..]
    };
    text.split_inclusive('\n').map(clean).collect()
}

/// Where the value begins in `NAME=value`, `--name=value` or `setenv NAME value`.
fn secret_start(line: &str) -> Option<usize> {
    if let Some((name, value)) =
        line.trim_start().strip_prefix("setenv ").and_then(|rest| rest.split_once(' '))
        && is_secret_name(name)
    {
        return Some(line.len() - value.len());
    }
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let name = |end: usize| line[..end].rsplit(|c| !is_in_name(c)).next().unwrap_or_default();
    line.match_indices('=').find(|(at, _)| is_secret_name(name(*at))).map(|(at, _)| at + 1)
}

fn without_logins(line: &str) -> String {
    let parts = line.split("://").enumerate().map(|(index, part)| {
        let host_end = part.find(['/', ' ']).unwrap_or(part.len());
        match part[..host_end].rfind('@').filter(|_| index > 0) {
            Some(at) if !part.starts_with(LEFT_OUT) => format!("{LEFT_OUT}{}", &part[at..]),
            _ => part.to_owned(),
        }
    });
    parts.collect::<Vec<_>>().join("://")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_the_rest_stays() {
        for (given, kept) in [
            ("export HF_TOKEN=hf_abc\r\nsrun a\r\n", "export HF_TOKEN=(left out)\r\nsrun a\r\n"),
            ("A=1 WANDB_API_KEY='x y' run", "A=1 WANDB_API_KEY=(left out)"),
            ("setenv PGPASSWORD x", "setenv PGPASSWORD (left out)"),
            ("fetch --api-key=x", "fetch --api-key=(left out)"),
            ("proxy=http://me:p@ss@host/a@b", "proxy=http://(left out)@host/a@b"),
        ] {
            assert_eq!(without_secrets(given), kept);
            assert_eq!(without_secrets(kept), kept);
        }
        let harmless = "PWD=/home\nPATH=/bin\nTOKENIZERS_PARALLELISM=0\n#SBATCH --mail-user=a@b";
        assert_eq!(without_secrets(harmless), harmless);
    }

    #[test]
    fn priority_follows_impact_and_deadline() {
        let today = NaiveDate::default();
        let priority = |production, people, days: Option<u64>| {
            let deadline = days.map(|count| today + chrono::Days::new(count));
            TicketDetails { production, people, deadline, ..Default::default() }.priority(today)
        };
        assert_eq!(priority(None, None, None), TicketPriority::Normal);
        assert_eq!(priority(Some(false), None, None), TicketPriority::Low);
        assert_eq!(priority(Some(false), None, Some(2)), TicketPriority::High);
        assert_eq!(priority(Some(true), Some(2), Some(9)), TicketPriority::High);
        assert_eq!(priority(Some(true), None, Some(1)), TicketPriority::Urgent);
        assert_eq!(priority(None, Some(40), None), TicketPriority::Urgent);
    }
}
