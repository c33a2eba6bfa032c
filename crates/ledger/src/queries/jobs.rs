//! Runs, filtered and paged in SQL, newest first.

use chrono::{DateTime, NaiveDate, Utc};
use purser_domain::run::{RunFacts, Segment};
use purser_domain::{AllocationId, JobState, Minutes, ProjectId, Resource, RunId, Standing};
use purser_platform::days::Days;
use purser_platform::paging::{Page, Paging};
use purser_platform::{Actor, Error, JobPermit, Portal, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::sorted_jobs::{self, Found, JobOrder, MOST_SORTED};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Filter {
    pub project: Option<String>,
    pub user: Option<String>,
    pub allocation: Option<AllocationId>,
    pub partition: Option<String>,
    pub resource: Option<Resource>,
    pub state: Option<JobState>,
    /// Only runs that were refused. Their state is `CANCELLED`, as in Slurm.
    pub denied: bool,
    pub standing: Option<Standing>,
    /// A raw id, an id as Slurm prints it, or the id of an array.
    pub job: Option<String>,
    /// The id of an array, a heterogeneous job or a workflow's run, as `/job-groups` gives it.
    pub group: Option<RunId>,
    /// Only runs that belong to no group.
    #[serde(skip)]
    pub is_alone: bool,
    /// The days on which runs started.
    pub from: Option<NaiveDate>,
    pub to: Option<NaiveDate>,
    /// Part of an id, or of the name of a job, a user or a project. Like `sort`, it takes at most
    /// 20,000 jobs, so narrow the list by the other filters.
    pub q: Option<String>,
    pub sort: Option<JobOrder>,
    pub descending: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Job {
    pub id: RunId,
    pub cluster: String,
    /// The raw job id.
    pub job: i64,
    /// The id as Slurm prints it.
    pub label: String,
    pub name: Option<String>,
    pub user: String,
    pub project: String,
    pub partition: String,
    pub resource: Resource,
    pub state: JobState,
    pub denied: bool,
    pub started_at: DateTime<Utc>,
    pub elapsed_seconds: Option<i64>,
    pub standing: Standing,
    pub allocation: Option<AllocationId>,
    pub held: Minutes,
    /// Its cost net of refunds, also where no allocation bears it yet.
    pub debit: Minutes,
}

pub async fn list(
    portal: &Portal,
    actor: &Actor,
    filter: &Filter,
    paging: &Paging,
) -> Result<Page<Job>> {
    let found = list_or_newest(portal, actor, filter, paging).await?;
    let field = if filter.q.is_some() { "q" } else { "sort" };
    let remedy = format!(
        "Over {MOST_SORTED} jobs match. To sort or search them, narrow the list, as by its days"
    );
    if found.is_partial { Err(Error::invalid(field, remedy)) } else { Ok(found.jobs) }
}

/// Like `list`, but sorts and searches the newest jobs where there are too many.
pub async fn list_or_newest(
    portal: &Portal,
    actor: &Actor,
    filter: &Filter,
    paging: &Paging,
) -> Result<Found> {
    if filter.q.is_some() || filter.sort.is_some() {
        let mut ids =
            newest(portal, actor.permit_to_see_jobs(), None, filter, (None, None), MOST_SORTED + 1)
                .await?;
        let is_partial = ids.split_off(ids.len().min(MOST_SORTED as usize)).len() == 1;
        let ids = sorted_jobs::page_of(portal, &ids, filter, paging).await?;
        return Ok(Found { jobs: paging.by_offset(load(portal, &ids).await?)?, is_partial });
    }
    let only_own =
        Filter { user: Some(actor.name.clone()), state: filter.state, ..Filter::default() };
    let jobs = match *filter == only_own && paging.cursor.is_none() {
        true => own(portal, actor, filter.state, paging).await?,
        false => select(portal, actor.permit_to_see_jobs(), None, filter, paging).await?,
    };
    Ok(Found {
        jobs: paging.by_position(jobs, |job| (job.started_at, job.id.0)),
        is_partial: false,
    })
}

/// Loads the actor's newest jobs for the home page, without the cost of planning the full search.
async fn own(
    portal: &Portal,
    actor: &Actor,
    state: Option<JobState>,
    paging: &Paging,
) -> Result<Vec<Job>> {
    let ids = sqlx::query_scalar!(
        "select id from runs
        where user_id = $1 and coalesce(project_id = any($2), true) and coalesce(state = $4, true)
        order by started_at desc, id desc limit $3",
        actor.id.0,
        actor.visible_projects(false) as _,
        paging.rows_to_fetch(),
        state.map(JobState::as_str)
    );
    load(portal, &ids.fetch_all(&portal.lookups).await?).await
}

/// For a list that merges these runs with other lines.
pub async fn one_more_than_a_page(
    portal: &Portal,
    actor: &Actor,
    filter: &Filter,
    paging: &Paging,
) -> Result<Vec<Job>> {
    select(portal, actor.permit_to_see_jobs(), None, filter, paging).await
}

/// Loads those of these runs that the actor may see.
pub async fn by_ids(portal: &Portal, actor: &Actor, ids: &[i64]) -> Result<Vec<Job>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let permit = actor.permit_to_see_jobs();
    let shown = sqlx::query_scalar!(
        "select id from runs where id = any($1) and ($2::int[] is null or project_id = any($2))
            and shows_job(project_id, user_id, $3, $4)",
        ids,
        permit.projects() as _,
        permit.only_own_in() as _,
        permit.reader().0
    );
    load(portal, &shown.fetch_all(&portal.lookups).await?).await
}

pub(super) async fn select(
    portal: &Portal,
    permit: JobPermit<'_>,
    id: Option<RunId>,
    filter: &Filter,
    paging: &Paging,
) -> Result<Vec<Job>> {
    load(
        portal,
        &newest(portal, permit, id, filter, paging.position()?, paging.rows_to_fetch()).await?,
    )
    .await
}

async fn newest(
    portal: &Portal,
    permit: JobPermit<'_>,
    id: Option<RunId>,
    filter: &Filter,
    (before, before_id): (Option<DateTime<Utc>>, Option<i64>),
    most: i64,
) -> Result<Vec<i64>> {
    let days = Days { from: filter.from, to: filter.to }.check()?;
    let job = filter.job.as_deref().map(str::trim);
    let raw_id = job.and_then(|job| job.parse::<i64>().ok());
    let rules = portal.rules().await?;
    let names_units =
        filter.resource.is_some() && !(rules.rates.is_empty() && rules.units.0.is_empty());
    let named = sqlx::query!(
        r#"select present_user($1) as user,
            (select present_project($2)) as "project: ProjectId",
            array(select project_id from allocations where id = $3 union
                select c.project_id from allocations a join parent_accounts c on parent_id = a.project_id
                where a.id = $3) as "allocated!: Vec<ProjectId>",
            array(select id from partitions
                where ($4::text is null or name = $4) and ($5::text is null or resource = $5 or $6))
                as "partitions!""#,
        filter.user.as_deref().map(str::trim),
        filter.project.as_deref().map(str::trim),
        filter.allocation as _,
        filter.partition,
        filter.resource.map(String::from),
        names_units
    )
    .fetch_one(&portal.lookups)
    .await?;
    let (project, visible, mut spenders) = (named.project, permit.projects(), named.allocated);
    spenders.retain(|id| visible.is_none_or(|visible| visible.contains(id)));
    let is_unknown = (filter.user.is_some() && named.user.is_none())
        || (filter.project.is_some() && named.project.is_none())
        || (filter.allocation.is_some() && spenders.is_empty())
        || project.zip(visible).is_some_and(|(project, visible)| !visible.contains(&project));
    if is_unknown {
        return Ok(Vec::new());
    }
    let projects = project
        .as_ref()
        .map(std::slice::from_ref)
        .or(filter.allocation.map(|_| &spenders[..]))
        .or(visible);
    let by_partition = filter.partition.is_some() || filter.resource.is_some();
    // Left to itself, the planner walks all runs from the newest whenever it expects an early
    // match. It then reads millions for a project that is idle, or a state that never occurs.
    let index = match (named.user, projects) {
        _ if id.is_some() || job.is_some() => "job",
        _ if filter.group.is_some() => "group",
        _ if filter.denied => "start",
        (Some(_), _) => "user",
        (_, Some(_)) => "project",
        _ if by_partition || filter.state.is_some() || filter.standing.is_some() => "kind",
        _ => "start",
    };

    let ids = sqlx::query_scalar!(
        r#"with allowed as not materialized (
            select * from runs
            where ($2 = 'project' or $3::int[] is null or project_id = any($3))
                and ($2 = 'user' or $4::int is null or user_id = $4)
                and ($5::int is null or allocation_id = $5) and (not $23 or denied)
                and ($2 = 'kind' or ((not $6 or partition_id = any($7))
                    and ($8::text is null or state = $8) and ($9::text is null or standing = $9)))
                and ($24::text is null
                    or coalesce(unit, (select resource from partitions where id = partition_id)) = $24)
                and ($10::timestamptz is null or started_at >= $10)
                and ($11::timestamptz is null or started_at < $11)
                and ($12::timestamptz is null or (started_at, id) < ($12, $13))
                and (not $25 or group_key is null)
                and ($26::bigint is null or $2 = 'group' or exists (
                    select from group_of_run($26) g where (g.user_id, g.key) = (runs.user_id, group_key)
                        and started_at >= g.first_start and started_at < g.next_start))
                and shows_job(project_id, user_id, $14, $15))
        select id as "id!" from (
            (select started_at, id from allowed where $2 = 'job' and (id = $16 or job_id = $17
                or label = $18 or starts_with(label, $19) or starts_with(label, $20)) offset 0)
            union all
            (select started_at, id from allowed where $2 = 'user' and user_id = (select $4)
                order by 1 desc, 2 desc limit $1)
            union all
            select r.* from unnest($3) project, lateral (
                select started_at, id from allowed where project_id = project
                order by 1 desc, 2 desc limit $1) r
            where $2 = 'project'
            union all
            select r.* from unnest($7::int[]) p, unnest($21::text[]) s, unnest($22::text[]) g, lateral (
                select started_at, id from allowed where (partition_id, state, standing) = (p, s, g)
                order by 1 desc, 2 desc limit $1) r
            where $2 = 'kind'
            union all
            select r.* from group_of_run($26) g, lateral (
                select started_at, id from allowed
                where (user_id, group_key, project_id, cluster_id) = (g.user_id, g.key, g.project_id, g.cluster_id)
                    and started_at >= g.first_start and started_at < g.next_start
                order by 1 desc, 2 desc limit $1) r
            where $2 = 'group'
            union all
            (select started_at, id from allowed where $2 = 'start' order by 1 desc, 2 desc limit $1)
        ) newest order by started_at desc, id desc limit $1"#,
        most,
        index,
        projects as _,
        named.user,
        filter.allocation as _,
        by_partition,
        &named.partitions,
        filter.state.map(JobState::as_str),
        filter.standing.map(Standing::as_str),
        days.from.map(|day| rules.calendar.midnight(day)),
        days.to.map(|day| rules.calendar.end_of(day)),
        before,
        before_id,
        permit.only_own_in() as _,
        permit.reader().0,
        id as _,
        raw_id,
        job,
        raw_id.map(|id| format!("{id}_")),
        raw_id.map(|id| format!("{id}+")),
        &one_or_all(&filter.state, JobState::ALL),
        &one_or_all(&filter.standing, Standing::ALL),
        filter.denied,
        filter.resource.filter(|_| names_units).map(String::from),
        filter.is_alone,
        filter.group as _
    );
    Ok(ids.fetch_all(&portal.db).await?)
}

fn one_or_all<T: ToString>(one: &Option<T>, all: &[T]) -> Vec<String> {
    one.as_ref().map_or(all, std::slice::from_ref).iter().map(T::to_string).collect()
}

async fn load(portal: &Portal, ids: &[i64]) -> Result<Vec<Job>> {
    let rows = sqlx::query!(
        r#"select id, job_id, label, name, state as "state: JobState", denied, started_at,
            (select name from clusters where id = r.cluster_id) as "cluster!",
            (select name from users where id = r.user_id) as "user!",
            (select name from projects where id = r.project_id) as "project!",
            (select name from partitions where id = r.partition_id) as "partition!",
            coalesce(unit, (select resource from partitions where id = r.partition_id)) as "resource!: Resource",
            segments as "segments: Json<Vec<Segment>>", standing as "standing: Standing",
            allocation_id as "allocation: AllocationId", held, charged - refunded as "debit!"
        from runs r where id = any($1) order by array_position($1, id)"#,
        ids
    );
    let jobs = rows.fetch_all(&portal.lookups).await?.into_iter().map(|row| Job {
        id: row.id.into(),
        cluster: row.cluster,
        job: row.job_id,
        label: row.label.unwrap_or_else(|| row.job_id.to_string()),
        name: row.name,
        user: row.user,
        project: row.project,
        partition: row.partition,
        resource: row.resource,
        state: row.state,
        denied: row.denied,
        started_at: row.started_at,
        elapsed_seconds: RunFacts { segments: row.segments.0, ..RunFacts::default() }.elapsed(),
        standing: row.standing,
        allocation: row.allocation,
        held: row.held.into(),
        debit: row.debit.into(),
    });
    Ok(jobs.collect())
}
