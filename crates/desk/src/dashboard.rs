//! The help desk's statistics: backlog, response times and the most frequent causes.

use chrono::{Duration, NaiveDate};
use purser_domain::ticket::TicketPriority;
use purser_domain::why::Cause;
use purser_platform::checks::Checks;
use purser_platform::days::Period;
use purser_platform::{Actor, Portal, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::hours::Targets;
use crate::queue::Backlog;
use crate::{SPAM, queue};

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
pub struct DashboardQuery {
    /// Up to today. 30 by default.
    pub days: Option<i64>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Dashboard {
    pub period: Period,
    pub backlog: Backlog,
    pub by_assignee: Vec<Workload>,
    /// Of the tickets that were opened in the period and have an answer.
    pub first_response: DeskTimes,
    /// Of those that were resolved in the period.
    pub resolution: DeskTimes,
    pub days: Vec<DeskDay>,
    /// The ten most frequent. `None` stands for tickets without a known cause.
    pub causes: Vec<CauseCount>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Workload {
    pub assignee: Option<String>,
    pub open: i64,
    pub waiting: i64,
    pub overdue: i64,
}

/// In working seconds, without the time spent waiting on the user.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct DeskTimes {
    pub tickets: i64,
    pub within_target: i64,
    pub median_seconds: Option<i64>,
    pub p90_seconds: Option<i64>,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct DeskDay {
    pub day: NaiveDate,
    pub opened: i64,
    pub resolved: i64,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct CauseCount {
    pub cause: Option<Cause>,
    pub tickets: i64,
}

pub async fn get(portal: &Portal, actor: &Actor, query: DashboardQuery) -> Result<Dashboard> {
    let desk = crate::settings::get(portal, actor).await?;
    let days = query.days.unwrap_or(30);
    Checks::default().within("days", days, 1..=3660).finish()?;
    let calendar = portal.calendar().await?;
    let today = calendar.day(portal.now());
    let period = Period { from: today - Duration::days(days - 1), to: today };
    let by_assignee = sqlx::query_as!(
        Workload,
        r#"select (select name from users where id = assignee_id) as assignee,
            count(*) filter (where state = 'open') as "open!",
            count(*) filter (where state = 'waiting') as "waiting!",
            count(*) filter (where due_at <= $1) as "overdue!"
        from tickets where state <> 'resolved' group by assignee_id order by 2 desc, 1"#,
        portal.now()
    );
    let days = sqlx::query_as!(
        DeskDay,
        r#"select (at at time zone (select centre_zone()))::date as "day!", count(*) filter (where is_opening) as "opened!",
            count(*) filter (where not is_opening) as "resolved!"
        from tickets, lateral (values (created_at, true), (resolved_at, false)) step (at, is_opening)
        where merged_into is null and $2 <> all(tags) and updated_at >= $1 and at >= $1
        group by 1 order by 1"#,
        calendar.midnight(period.from),
        SPAM
    );
    let causes = sqlx::query!(
        r#"select cause, count(*) as "tickets!" from tickets
        where merged_into is null and $2 <> all(tags) and created_at >= $1
        group by 1 order by 2 desc, 1 limit 10"#,
        calendar.midnight(period.from),
        SPAM
    );
    let causes = causes.fetch_all(&portal.db).await?.into_iter();
    let causes = causes.map(|row| CauseCount {
        cause: row.cause.and_then(|cause| cause.parse().ok()),
        tickets: row.tickets,
    });
    Ok(Dashboard {
        period,
        causes: causes.collect(),
        backlog: queue::backlog(portal, actor).await?,
        by_assignee: by_assignee.fetch_all(&portal.db).await?,
        first_response: times(portal, period, desk.response_hours, false).await?,
        resolution: times(portal, period, desk.resolution_hours, true).await?,
        days: days.fetch_all(&portal.db).await?,
    })
}

async fn times(
    portal: &Portal,
    period: Period,
    targets: Targets,
    to_resolve: bool,
) -> Result<DeskTimes> {
    let (priorities, seconds): (Vec<&str>, Vec<i64>) = TicketPriority::ALL
        .iter()
        .map(|priority| (priority.as_str(), targets.seconds(*priority)))
        .unzip();
    let times = sqlx::query_as!(
        DeskTimes,
        r#"select count(taken) as "tickets!", count(*) filter (where taken <= target) as "within_target!",
            percentile_disc(0.5) within group (order by taken) as median_seconds,
            percentile_disc(0.9) within group (order by taken) as p90_seconds
        from tickets join unnest($3::text[], $4::bigint[]) aim (priority, target) using (priority),
            lateral (select case when $2 then worked_seconds else first_response_seconds end as taken) t
        where merged_into is null and $5 <> all(tags) and updated_at >= $1
            and case when $2 then resolved_at else created_at end >= $1"#,
        portal.calendar().await?.midnight(period.from),
        to_resolve,
        &priorities as _,
        &seconds,
        SPAM
    );
    Ok(times.fetch_one(&portal.db).await?)
}
