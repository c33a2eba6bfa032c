//! Sizes each project's allocations to its simulated year, so that they tell its story.

use chrono::{DateTime, Datelike, Duration, Months, Utc};
use purser_domain::{Minutes, Rate, Resource};
use purser_service::ledger::allocate::NewAllocation;

use super::cast::{NEW, PARTITIONS, PROJECTS, Project, Story};
use super::cluster::Happening;
use super::workload::{Workload, time};

const HOURS: purser_domain::Denomination = purser_domain::Denomination::HOURS;
/// What is left for a tight project when enforcement begins: less than its oversized job needs.
const TIGHT_MARGIN: Minutes = Minutes::from_hours(72_000);

/// For each project and resource, the allocation before the current one and then the current one.
pub fn allocations(
    workload: &Workload,
    history: &[Happening],
    now: DateTime<Utc>,
) -> Vec<NewAllocation> {
    let today = workload.began.date_naive();
    let this_month = today.with_day(1).unwrap_or(today);
    let first_day = purser_domain::Calendar::UTC.midnight(workload.first_hour.date_naive());
    let mut allocations = Vec::new();
    for (index, project) in PROJECTS.iter().enumerate() {
        let starts_at =
            purser_domain::Calendar::UTC.midnight(this_month - Months::new(project.months_in));
        let ends_at = starts_at + Months::new(12);
        for resource in [Resource::Cpu, Resource::Gpu] {
            let spent = |from, until| spent(history, index, resource, from..until);
            let (before, so_far) = (spent(first_day, starts_at), spent(starts_at, ends_at));
            let passed = (now - starts_at).num_hours().max(1) as f64
                / (ends_at - starts_at).num_hours() as f64;
            let amount = match project.story {
                Story::Unfunded | Story::Exempt => continue,
                _ if before + so_far == Minutes::ZERO => continue,
                Story::Pace(percent) => round(so_far.0 as f64 / passed * 100.0 / percent as f64),
                Story::Idle | Story::Class => round(so_far.max(before).0 as f64 * 2.5),
                Story::Tight => {
                    Minutes::from_hours(HOURS.whole(so_far + TIGHT_MARGIN) / 1000 * 1000)
                }
                Story::Spent => Minutes::from_hours(HOURS.whole(so_far) / 100 * 100),
            };
            let has_predecessor = before > Minutes::ZERO;
            if has_predecessor {
                allocations.push(award(
                    project,
                    resource,
                    first_day..starts_at,
                    round(before.0 as f64 * 1.2),
                    0,
                ));
            }
            let is_carried =
                has_predecessor && index % 3 == 0 && matches!(project.story, Story::Pace(_));
            allocations.push(award(
                project,
                resource,
                starts_at..ends_at,
                amount,
                if is_carried { 25 } else { 0 },
            ));
        }
    }
    allocations
}

fn spent(
    history: &[Happening],
    project: usize,
    resource: Resource,
    period: std::ops::Range<DateTime<Utc>>,
) -> Minutes {
    let own = history.iter().filter(|run| run.job.project == project && run.job.partition != NEW);
    let cost = |run: &Happening| {
        let partition = &PARTITIONS[run.job.partition];
        let counts = partition.resource == resource && period.contains(&time(run.started));
        let rate = Rate::billing(
            resource,
            purser_domain::Factors { partition: partition.factor, qos: run.job.qos.1 },
        );
        counts.then(|| run.report().facts.charge(time(run.started), &rate))?
    };
    own.filter_map(cost).sum()
}

/// Rounds to two significant digits of hours, as a committee would.
fn round(minutes: f64) -> Minutes {
    let hours = (minutes / 60.0).max(100.0);
    let step = 10_f64.powi(hours.log10() as i32 - 1);
    Minutes::from_hours(((hours / step).round() * step) as i64)
}

fn award(
    project: &Project,
    resource: Resource,
    period: std::ops::Range<DateTime<Utc>>,
    amount: Minutes,
    carry_over_percent: i32,
) -> NewAllocation {
    let round = (period.start - Duration::days(20)).format("%B %Y");
    NewAllocation {
        project: project.name.to_owned(),
        resource,
        category: project.category().to_owned(),
        starts_at: period.start,
        ends_at: period.end,
        partitions: Vec::new(),
        amount,
        reason: format!("Awarded in the {round} round"),
        carry_over_percent,
        fund: Default::default(),
        cutover: None,
        retry_key: Some(format!("{}-{resource}-{}", project.name, period.start.timestamp())),
    }
}
