//! Sums debits by user, in total and day by day. Jobs count on the day that they started.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chrono::NaiveDate;
use purser_domain::{AllocationId, Minutes, ProjectId, Resource, Standing, UserId};
use purser_platform::days::{Days, Period};
use purser_platform::{Actor, Portal, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::allocations::Allocation;
use crate::projects::Project;

/// Selects the usage to sum.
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
    ) -> Result<(ProjectId, Option<AllocationId>, Option<String>)> {
        let parameters = match self {
            Self::Allocation(allocation) => (allocation.project_id, Some(allocation.id), None),
            Self::Project(project, resource) => (project.id, None, Some(resource.to_string())),
        };
        // An allocation can be read by those who draw on it, and `Debits` gives them their own projects' part.
        if parameters.1.is_none() {
            actor.require_sight(parameters.0, "project")?;
        }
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
    /// What the user holds now, whatever the period.
    pub held: Minutes,
    pub cap: Option<Minutes>,
    /// The rank from 1 by all-time spending in the project, so it is the same in all its charts.
    #[serde(skip)]
    pub project_rank: i64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DayUsage {
    pub day: NaiveDate,
    /// `None` for the sum of all who were not asked for by name.
    pub user: Option<String>,
    pub jobs: i64,
    pub debit: Minutes,
}

/// A project's daily sums, read once for all that a page shows of them.
pub struct Debits {
    period: Period,
    /// Sorted by name.
    spenders: Vec<Spender>,
    /// The reader, if the project hides its members' jobs from each other.
    only_one_seen: Option<UserId>,
}

struct Spender {
    id: UserId,
    name: String,
    full_name: Option<String>,
    held: Minutes,
    cap: Option<Minutes>,
    project_rank: i64,
    first_day: Option<NaiveDate>,
    last_day: Option<NaiveDate>,
    /// The daily sums of the scope and period, a list for each column.
    days: Vec<NaiveDate>,
    jobs: Vec<i64>,
    debits: Vec<Minutes>,
}

impl Debits {
    pub async fn read(
        portal: &Portal,
        actor: &Actor,
        scope: Scope<'_>,
        days: Days,
    ) -> Result<Self> {
        let (project, allocation, resource) = scope.parameters(actor)?;
        let days = days.check()?;
        let permit = actor.permit_to_see_jobs();
        let mut projects =
            Vec::from_iter(actor.require_sight(project, "project").ok().map(|()| project));
        let is_shared = matches!(scope, Scope::Allocation(allocation) if allocation.is_shared);
        if is_shared {
            let under = sqlx::query_scalar!(
                r#"select distinct project_id as "id: ProjectId" from parent_accounts where parent_id = $1"#,
                project.0
            );
            projects.extend(
                under
                    .fetch_all(&portal.lookups)
                    .await?
                    .into_iter()
                    .filter(|id| permit.shows_everyone_in(*id)),
            );
        }
        let spenders = sqlx::query_as!(
            Spender,
            r#"with spent as (
                select user_id, row_number() over (order by sum(charged) desc, user_id) as rank,
                    min(day) filter (where is_own) as first_day, max(day) filter (where is_own) as last_day,
                    array_agg(day) filter (where counts) as days, array_agg(runs) filter (where counts) as jobs,
                    array_agg(charged - refunded) filter (where counts) as debits
                from (
                    select *, $2::int is null or allocation_id = $2 as is_own,
                        ($2 is null or allocation_id = $2)
                            and ($3::text is null or coalesce(unit = $3,
                            partition_id = any(array(select id from partitions where resource = $3))))
                            and ($4::date is null or day >= $4) and ($5::date is null or day <= $5) as counts
                    from daily_usage where project_id = any($1) offset 0) d
                group by user_id)
            select u.id as "id!", u.name as "name!", u.full_name, coalesce(m.held, 0) as "held!",
                m.cap as "cap?: Minutes", coalesce(rank, 1000000) as "project_rank!", first_day, last_day,
                coalesce(days, '{}') as "days!", coalesce(jobs, '{}') as "jobs!",
                coalesce(debits, '{}') as "debits!: Vec<Minutes>"
            from spent full join (
                select user_id, held, cap from member_totals where allocation_id = $2 and $6
                union all
                -- The totals of a shared allocation also count the projects that the reader may not see.
                select user_id, sum(held)::bigint, max(cap) from (
                    select user_id, held, null::bigint as cap from runs
                    where allocation_id = $2 and held > 0 and project_id = any($1)
                    union all
                    select -1, held, null from reservation_blocks join reservations r on r.id = reservation_id
                    where allocation_id = $2 and stage = 'booked' and project_id = any($1)
                    union all
                    select user_id, 0, cap from member_totals where allocation_id = $2 and cap is not null and $7) seen
                where not $6 group by 1) m using (user_id),
                lateral (select id, name, full_name from users where id = user_id offset 0) u
            order by u.name"#,
            &projects as _,
            allocation as _,
            resource,
            days.from,
            days.to,
            !is_shared || permit.projects().is_none(),
            projects.contains(&project)
        );
        let spenders = spenders.fetch_all(&portal.lookups).await?;
        let first = spenders.iter().filter_map(|spender| spender.first_day).min();
        let last = spenders.iter().filter_map(|spender| spender.last_day).max();
        let today = portal.today().await?;
        let whole = match scope {
            Scope::Allocation(allocation) => {
                let Period { from, to } = allocation.period();
                Period { from, to: today.max(last.unwrap_or(from)).clamp(from, to) }
            }
            Scope::Project(..) => {
                Period { from: first.unwrap_or(today), to: last.unwrap_or(today) }
            }
        };
        let only_one_seen = permit.only_own_in().contains(&project).then_some(actor.id);
        Ok(Self { period: days.or(whole), spenders, only_one_seen })
    }

    fn is_seen(&self, spender: &Spender) -> bool {
        self.only_one_seen.is_none_or(|reader| reader == spender.id)
    }

    pub fn by_user(&self) -> Usage {
        let users =
            self.spenders.iter().filter(|spender| self.is_seen(spender)).map(|spender| UserUsage {
                id: spender.id,
                user: spender.name.clone(),
                full_name: spender.full_name.clone(),
                jobs: spender.jobs.iter().sum(),
                debit: spender.debits.iter().copied().sum(),
                held: spender.held,
                cap: spender.cap,
                project_rank: spender.project_rank,
            });
        let is_of_note = |user: &UserUsage| {
            user.jobs > 0 || user.debit.max(user.held) > Minutes::ZERO || user.cap.is_some()
        };
        let mut users: Vec<UserUsage> = users.filter(is_of_note).collect();
        users.sort_by_key(|user| Reverse(user.debit));
        Usage { period: self.period, users }
    }

    /// Returns daily usage by day and name. With `only`, everyone else is summed into one row.
    pub fn by_day(&self, only: Option<&[UserId]>) -> Vec<DayUsage> {
        const OTHERS: usize = usize::MAX;
        let mut sums: BTreeMap<(NaiveDate, usize), (i64, Minutes)> = BTreeMap::new();
        for (index, spender) in self.spenders.iter().enumerate() {
            let is_named =
                self.is_seen(spender) && only.is_none_or(|only| only.contains(&spender.id));
            for ((day, jobs), debit) in spender.days.iter().zip(&spender.jobs).zip(&spender.debits)
            {
                let sum = sums.entry((*day, if is_named { index } else { OTHERS })).or_default();
                *sum = (sum.0 + jobs, sum.1 + *debit);
            }
        }
        let row = |((day, index), (jobs, debit))| {
            let spender: Option<&Spender> = self.spenders.get(index);
            DayUsage { day, user: spender.map(|spender| spender.name.clone()), jobs, debit }
        };
        sums.into_iter().map(row).collect()
    }
}

pub async fn by_user(
    portal: &Portal,
    actor: &Actor,
    scope: Scope<'_>,
    days: Days,
) -> Result<Usage> {
    Ok(Debits::read(portal, actor, scope, days).await?.by_user())
}

pub async fn by_day(
    portal: &Portal,
    actor: &Actor,
    scope: Scope<'_>,
    days: Days,
) -> Result<Vec<DayUsage>> {
    Ok(Debits::read(portal, actor, scope, days).await?.by_day(None))
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ProjectUsage {
    /// `null` for the sum of those that the caller may not see.
    pub project: Option<String>,
    pub jobs: Option<i64>,
    pub debit: Minutes,
    pub held: Minutes,
}

/// What each project's jobs have taken from an allocation, the largest debit first.
pub async fn by_project(
    portal: &Portal,
    actor: &Actor,
    allocation: &Allocation,
) -> Result<Vec<ProjectUsage>> {
    let seen = actor.visible_projects(false).filter(|seen| !seen.contains(&allocation.project_id));
    let rows = sqlx::query_as!(
        ProjectUsage,
        r#"select case when is_among(p.id, $2) then name end as project, 
            (sum(runs) filter (where is_among(p.id, $2)))::bigint as jobs, sum(debit)::bigint as "debit!", sum(held)::bigint as "held!"
        from (
            select project_id, runs, charged - refunded as debit, 0 as held from daily_usage where allocation_id = $1
            union all select project_id, 0, 0, held from runs where allocation_id = $1 and held > 0
            union all select project_id, 0, 0, held from reservation_blocks join reservations r on r.id = reservation_id
                where allocation_id = $1 and stage = 'booked') u
        join projects p on p.id = project_id
        group by 1 order by 3 desc, 1"#,
        allocation.id.0,
        seen as _
    );
    Ok(rows.fetch_all(&portal.db).await?)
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
        r#"select resource as "resource!: _", standing as "standing: _", jobs as "jobs!", amount as "amount!",
            coalesce((select day from daily_usage
                where project_id = $1 and day >= first_month and standing = s.standing
                    and partition_id = any(partitions) order by day limit 1), first_month) as "first_day!",
            coalesce((select day from daily_usage
                where project_id = $1 and day < last_month + 31 and standing = s.standing
                    and partition_id = any(partitions) order by day desc limit 1), last_month) as "last_day!"
        from (
            select coalesce(unit, resource) as resource, standing, array_agg(partition_id) as partitions, sum(runs)::bigint as jobs,
                sum(charged - refunded)::bigint as amount, min(day) as first_month, max(day) as last_month
            from monthly_usage join partitions t on t.id = partition_id
            where project_id = $1 group by 1, 2) s
        order by 1, 2"#,
        project.id.0
    );
    Ok(shares.fetch_all(&portal.lookups).await?)
}
