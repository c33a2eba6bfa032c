//! Why a job may not start, in the words that reach Slurm's `AdminComment`.

use serde::Serialize;

use crate::units::NamedUnit;
use crate::{Denomination, JobState, Minutes};

const INSUFFICIENT_CREDIT: &str = "Requested allocation has insufficient balance";
const MEMBER_CAP: &str = "Your share of the allocation has insufficient balance";
const NO_ALLOCATION: &str = "No current allocation covers this account and partition";
const QOS_CLOSED: &str = "This QOS is closed to the allocation at its present use";
const MONTHLY_LIMIT: &str = "The project's monthly cost limit has insufficient balance";
const PROJECT_CLOSED: &str = "The project is closed";

text_enum! {
    pub enum RefusalCause {
        InsufficientCredit = "insufficient_credit",
        MemberCap = "member_cap",
        NoAllocation = "no_allocation",
        /// The balance would do, but its schedule keeps part of it for later.
        Ceiling = "ceiling",
        QosClosed = "qos_closed",
        MonthlyLimit = "monthly_limit",
        ProjectClosed = "project_closed",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Refusal {
    pub cause: RefusalCause,
    pub needed: Minutes,
    pub available: Minutes,
    /// The centre's own, if the amounts are parts of one.
    #[serde(skip)]
    pub unit: Option<NamedUnit>,
}

impl Refusal {
    pub fn message(&self) -> String {
        let figures = match self.unit {
            Some(unit) => {
                let [available, needed] = [self.available, self.needed]
                    .map(|amount| Denomination::Named { unit, is_exact: true }.plain(amount));
                format!("{available} < {needed} ({})", unit.label)
            }
            None => format!("{} < {}", self.available.0, self.needed.0),
        };
        match self.cause {
            RefusalCause::InsufficientCredit => {
                format!("{INSUFFICIENT_CREDIT}: {figures}")
            }
            RefusalCause::MemberCap => format!("{MEMBER_CAP}: {figures}"),
            RefusalCause::MonthlyLimit => format!("{MONTHLY_LIMIT}: {figures}"),
            RefusalCause::ProjectClosed => PROJECT_CLOSED.to_owned(),
            RefusalCause::NoAllocation => NO_ALLOCATION.to_owned(),
            RefusalCause::Ceiling => {
                format!("{INSUFFICIENT_CREDIT} until its next checkpoint: {figures}")
            }
            RefusalCause::QosClosed => QOS_CLOSED.to_owned(),
        }
    }

    /// Says in hours what the bare minutes in one of these messages mean.
    pub fn in_hours(message: &str) -> Option<String> {
        let openings = [INSUFFICIENT_CREDIT, MEMBER_CAP, MONTHLY_LIMIT];
        let rest = openings.iter().find_map(|opening| Some(message.split_once(opening)?.1))?;
        let (available, rest) = rest.lines().next()?.split_once(": ")?.1.split_once(" < ")?;
        let (needed, unit) =
            rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(rest.len()));
        let (available, needed) = (Minutes(available.parse().ok()?), Minutes(needed.parse().ok()?));
        let hours = |amount: Minutes| {
            crate::amount::decimal(
                amount.0,
                60,
                if needed.0.abs_diff(available.0) < 600 { 2 } else { 0 },
            )
        };
        // A unit of the centre's own is named after the figures.
        (!unit.contains('(')).then(|| {
            format!(
                "These figures are minutes: {} hours were available, and the job needed {}.",
                hours(available),
                hours(needed)
            )
        })
    }

    /// Whether Slurm's record shows that the run was denied. The comment outlives a denial that is
    /// lifted, so the state has to agree; and only its start counts, as a job's name can follow it.
    pub fn is_shown_by(state: JobState, admin_comment: Option<&str>) -> bool {
        let comment = admin_comment.unwrap_or_default().trim_start();
        let openings = [
            INSUFFICIENT_CREDIT,
            MEMBER_CAP,
            NO_ALLOCATION,
            QOS_CLOSED,
            MONTHLY_LIMIT,
            PROJECT_CLOSED,
        ];
        state == JobState::Cancelled && openings.iter().any(|opening| comment.starts_with(opening))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_minutes_of_a_message_are_said_in_hours() {
        let said = |figures| Refusal::in_hours(&format!("error: {INSUFFICIENT_CREDIT}: {figures}"));
        let hours = |available, needed| {
            Some(format!(
                "These figures are minutes: {available} hours were available, and the job needed {needed}."
            ))
        };
        assert_eq!(said("1958996 < 4423680"), hours("32,650", "73,728"));
        assert_eq!(said("290 < 360"), hours("4.83", "6"));
        assert_eq!([said("12 < 30 (node-hours)"), said("1 < 2.5 (GPU-days)")], [None, None]);
    }
}
