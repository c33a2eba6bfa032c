//! Who spent it: debits by user, in total and day by day. Jobs count on the day that they started.

use chrono::NaiveDate;
use purser_domain::{AllocationId, Minutes, ProjectId, Resource, Standing, UserId};
use schemars::JsonSchema;
use serde::Serialize;

use super::allocations::Allocation;
use super::{Days, Period};
use crate::projects::Project;
use crate::{Actor, Portal, Result};

/// Whose usage.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Allocation(&'a Allocation),
    /// All of a project's use of one resource, booked or not.
    Project(&'a Project, Resource),
}

impl Scope<'_> {
    fn parameters(
        self,
        actor: &Actor,
    ) -> Result<(ProjectId, Option<AllocationId>, Option<&'static str>)> {
        let parameters = match self {
            Self::Allocation(it) => (it.project_id, Some(it.id), None),
            Self::Project(it, resource) => (it.id, None, Some(resource.as_str())),
        };
        actor.require_sight(parameters.0, "project")?;
        Ok(parameters)
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Usage {
    pub period: Period,
    /// The largest debit first.
    pub users: Vec<UserUsage>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct UserUsage {
    #[serde(skip)]
    pub id: UserId,
    pub user: String,
    pub full_name: Option<String>,
    pub jobs: i64,
    /// Net of refunds.
    pub debit: Minutes,
    /// Now, whatever the period.
    pub held: Minutes,
    pub cap: Option<Minutes>,
    /// From 1, by all that the user ever spent in the project: the same in each of its charts.
    #[serde(skip)]
    pub project_rank: i64,
}

pub async fn by_user(
    portal: &Portal,
    actor: &Actor,
    scope: Scope<'_>,
    days: Days,
) -> Result<Usage> {
    let (project, allocation, resource) = scope.parameters(actor)?;
    let today = portal.now().date_naive();
    let span = sqlx::query!(
        "select min(day) as first, max(day) as last from daily_usage
        where project_id = $1 and ($2::int is null or allocation_id = $2)",
        project.0,
        allocation as _
    )
    .fetch_one(&portal.lookups)
    .await?;
    let whole = match scope {
        Scope::Allocation(it) => {
            let Period { from, to } = it.period();
            Period { from, to: today.max(span.last.unwrap_or(from)).clamp(from, to) }
        }
        Scope::Project(..) => {
            Period { from: span.first.unwrap_or(today), to: span.last.unwrap_or(today) }
        }
    };
    let period = days.check()?.or(whole);
    let users = sqlx::query_as!(
        UserUsage,
        r#"with spent as (
            select user_id, sum(runs) filter (where counts) as jobs,
                sum(charged - refunded) filter (where counts) as debit,
                row_number() over (order by sum(charged) desc, user_id) as rank
            from daily_usage join partitions t on t.id = partition_id,
                lateral (select ($2::int is null or allocation_id = $2)
                    and ($3::text is null or resource = $3) and day between $4 and $5 as counts) c
            where project_id = $1 group by user_id)
        select u.id as "id!", u.name as "user!", u.full_name, coalesce(jobs, 0)::bigint as "jobs!",
            coalesce(s.debit, 0)::bigint as "debit!", coalesce(m.held, 0) as "held!",
            m.cap as "cap?: Minutes", coalesce(rank, 1000000) as "project_rank!"
        from spent s
        full join (select * from member_totals where allocation_id = $2) m using (user_id)
        join users u on u.id = user_id
        where (jobs > 0 or s.debit > 0 or m.held > 0 or m.cap is not null)
            and ($1 <> all($6) or u.id = $7)
        order by 5 desc, u.name"#,
        project.0,
        allocation as _,
        resource,
        period.from,
        period.to,
        actor.private_projects() as _,
        actor.id.0
    );
    Ok(Usage { period, users: users.fetch_all(&portal.lookups).await? })
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DayUsage {
    pub day: NaiveDate,
    /// `None` for the sum of all who were not asked for by name.
    pub user: Option<String>,
    pub jobs: i64,
    pub debit: Minutes,
}

/// In order of day. With `only`, everyone else is summed into one row a day.
pub async fn by_day(
    portal: &Portal,
    actor: &Actor,
    scope: Scope<'_>,
    days: Days,
    only: Option<&[UserId]>,
) -> Result<Vec<DayUsage>> {
    let (project, allocation, resource) = scope.parameters(actor)?;
    let days = days.check()?;
    let own = [actor.id];
    let only = if actor.private_projects().contains(&project) { Some(&own[..]) } else { only };
    let rows = sqlx::query_as!(
        DayUsage,
        r#"select day, u.name as "user?", sum(runs)::bigint as "jobs!",
            sum(charged - refunded)::bigint as "debit!"
        from daily_usage join partitions t on t.id = partition_id
        left join users u on u.id = user_id and ($6::int[] is null or u.id = any($6))
        where project_id = $1 and ($2::int is null or allocation_id = $2)
            and ($3::text is null or resource = $3)
            and ($4::date is null or day >= $4) and ($5::date is null or day <= $5)
        group by 1, 2 order by 1, 2"#,
        project.0,
        allocation as _,
        resource,
        days.from,
        days.to,
        only as _
    );
    Ok(rows.fetch_all(&portal.lookups).await?)
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Share {
    pub resource: Resource,
    pub standing: Standing,
    pub jobs: i64,
    pub amount: Minutes,
    pub first_day: NaiveDate,
    pub last_day: NaiveDate,
}

/// All of a project's usage, by resource and by whether it is booked.
pub async fn by_standing(portal: &Portal, actor: &Actor, project: &Project) -> Result<Vec<Share>> {
    actor.require_sight(project.id, "project")?;
    let shares = sqlx::query_as!(
        Share,
        r#"select resource as "resource: _", standing as "standing: _", sum(runs)::bigint as "jobs!",
            sum(charged - refunded)::bigint as "amount!",
            min(day) as "first_day!", max(day) as "last_day!"
        from daily_usage join partitions t on t.id = partition_id
        where project_id = $1 group by 1, 2 order by 1, 2"#,
        project.id.0
    );
    Ok(shares.fetch_all(&portal.lookups).await?)
}
