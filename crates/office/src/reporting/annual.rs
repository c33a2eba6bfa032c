//! The centre's figures for one period, beside those of a year before.

use chrono::Months;
use purser_domain::{Minutes, Money, Resource};
use purser_platform::days::{Days, Period};
use purser_platform::{Actor, Portal, Power, Result, turns};
use schemars::JsonSchema;
use serde::Serialize;

use super::usage::{self, Grouping, Measure, Question, UsageReport};
use super::utilization::{self, PartitionLoad};
use super::waits::{self, Waits};
use super::{Coverage, Scope};
use crate::outputs::grants::{self, ResearchGrant};
use crate::outputs::publications::{self, Publication};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AnnualReport {
    #[serde(flatten)]
    pub coverage: Coverage,
    /// The same days, as many whole years earlier as keeps the two apart.
    pub earlier: Period,
    /// Whether the portal's records reach back to the month in which `earlier` begins. If not, its figures are too low.
    pub is_comparable: bool,
    /// Those who ran a job, and the projects in which they did.
    pub people: Growth<i64>,
    pub projects: Growth<i64>,
    pub usage: Vec<UnitUsage>,
    pub partitions: Vec<PartitionLoad>,
    pub waits: Option<Waits>,
    /// Those that ran on any of its days.
    pub grants: Vec<ResearchGrant>,
    pub publications: Vec<Publication>,
    /// The bills of the closed months that begin in it, by currency.
    pub income: Vec<Income>,
    pub help_desk: HelpDeskFigures,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Growth<T> {
    pub now: T,
    pub earlier: T,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct UnitUsage {
    pub unit: Resource,
    pub amount: Growth<Minutes>,
    pub by_month: UsageReport,
    /// Empty if no usage has one.
    pub by_organisation: Vec<GroupGrowth>,
    pub by_field: Vec<GroupGrowth>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GroupGrowth {
    pub name: Option<String>,
    pub has_parts: bool,
    pub amount: Growth<Minutes>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Income {
    pub currency: String,
    #[schemars(with = "String")]
    pub total: Money,
    pub closed_months: i64,
}

/// Of the tickets that were opened in the period.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct HelpDeskFigures {
    pub opened: i64,
    pub resolved: i64,
    /// In the desk's working hours.
    pub median_first_response_seconds: Option<i64>,
}

fn days_of(period: Period) -> Days {
    Days { from: Some(period.from), to: Some(period.to) }
}

fn earlier_than(period: Period) -> Period {
    let years = Months::new(12 * (period.to.years_since(period.from).unwrap_or(0) + 1));
    let floor = chrono::DateTime::UNIX_EPOCH.date_naive();
    let last = (period.to + chrono::Days::new(1) - years) - chrono::Days::new(1);
    Period { from: (period.from - years).max(floor), to: last.max(period.from - years).max(floor) }
}

fn growth([now, earlier]: [UsageReport; 2]) -> Vec<GroupGrowth> {
    let mut groups = Vec::from_iter(now.groups.into_iter().map(|group| GroupGrowth {
        name: group.name,
        has_parts: group.has_parts,
        amount: Growth { now: group.amount, earlier: Minutes::ZERO },
    }));
    for group in earlier.groups {
        match groups.iter_mut().find(|known| known.name == group.name) {
            Some(known) => known.amount.earlier = group.amount,
            None => groups.push(GroupGrowth {
                name: group.name,
                has_parts: group.has_parts,
                amount: Growth { now: Minutes::ZERO, earlier: group.amount },
            }),
        }
    }
    if groups.iter().any(|group| group.name.is_some()) { groups } else { Vec::new() }
}

pub async fn report(portal: &Portal, actor: &Actor, days: Days) -> Result<AnnualReport> {
    actor.require(Power::ReadAllProjects)?;
    let _turn = turns::for_questions(portal, actor).await?;
    let waits = waits::report(portal, actor, &Scope { days, ..Scope::default() }).await?;
    let (period, earlier) = (waits.coverage.period, earlier_than(waits.coverage.period));
    let people =
        served(both(portal, actor, [period, earlier], Grouping::User, Measure::Cores).await?);
    let projects =
        served(both(portal, actor, [period, earlier], Grouping::Project, Measure::Cores).await?);
    let (rules, mut usage) = (portal.rules().await?, Vec::new());
    for unit in rules.charged_units() {
        let read = |by| both(portal, actor, [period, earlier], by, Measure::Charge(unit));
        let [by_month, before] = read(Grouping::Month).await?;
        let amount = Growth { now: by_month.amount, earlier: before.amount };
        if amount != Growth::default() {
            let (by_organisation, by_field) =
                (growth(read(Grouping::Organisation).await?), growth(read(Grouping::Field).await?));
            usage.push(UnitUsage { unit, amount, by_month, by_organisation, by_field });
        }
    }
    let machine = utilization::Question { days: days_of(period), cluster: None, partition: None };
    let partitions = utilization::report(portal, actor, &machine).await?.partitions;

    let db = &mut *portal.db.acquire().await?;
    let first_used =
        sqlx::query_scalar!("select min(day) from daily_usage").fetch_one(&mut *db).await?;
    let is_comparable = first_used.is_some_and(|day| super::month_of(day) <= earlier.from);
    let mut grants = grants::read(db, None).await?;
    grants.retain(|grant| grant.starts_on <= period.to && grant.ends_on >= period.from);
    let mut publications = publications::distinct(publications::read(db, None).await?);
    publications.retain(|paper| (period.from..=period.to).contains(&paper.counts_on()));
    let income = sqlx::query!(
        r#"select currency, sum(total)::bigint as "total!",
            (select count(*) from closed_months where month between $1 and $2) as "months!"
        from bills where month between $1 and $2 group by 1 order by 1"#,
        period.from,
        period.to
    );
    let income = income.fetch_all(&mut *db).await?.into_iter();
    let income = income
        .map(|row| Income {
            total: Money { currency: row.currency.clone(), minor: row.total },
            currency: row.currency,
            closed_months: row.months,
        })
        .collect();
    let help_desk = sqlx::query_as!(
        HelpDeskFigures,
        r#"select count(*) as "opened!", count(resolved_at) as "resolved!",
            percentile_disc(0.5) within group (order by first_response_seconds)::bigint as median_first_response_seconds
        from tickets where merged_into is null and 'spam' <> all(tags) and created_at >= $1 and created_at < $2"#,
        rules.calendar.midnight(period.from),
        rules.calendar.end_of(period.to)
    );
    let help_desk = help_desk.fetch_one(db).await?;
    Ok(AnnualReport {
        coverage: waits.coverage,
        earlier,
        is_comparable,
        people,
        projects,
        usage,
        partitions,
        waits: waits.all,
        grants,
        publications,
        income,
        help_desk,
    })
}

async fn both(
    portal: &Portal,
    actor: &Actor,
    periods: [Period; 2],
    by: Grouping,
    measure: Measure,
) -> Result<[UsageReport; 2]> {
    let [now, earlier] = periods.map(|period| Question {
        by,
        measure,
        scope: Scope { days: days_of(period), ..Scope::default() },
        ..Question::default()
    });
    Ok([usage::report(portal, actor, &now).await?, usage::report(portal, actor, &earlier).await?])
}

fn served(reports: [UsageReport; 2]) -> Growth<i64> {
    let [now, earlier] =
        reports.map(|report| report.groups.iter().filter(|group| group.jobs > 0).count() as i64);
    Growth { now, earlier }
}
