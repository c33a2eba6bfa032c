//! Runs, filtered and paged in SQL, newest first.

use chrono::{DateTime, NaiveDate, Utc};
use purser_domain::run::{RunFacts, Segment};
use purser_domain::{AllocationId, JobState, Minutes, Resource, RunId, Standing};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::Days;
use crate::paging::{Page, Paging};
use crate::{Actor, Portal, Result};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Filter {
    pub project: Option<String>,
    pub user: Option<String>,
    pub allocation: Option<AllocationId>,
    pub partition: Option<String>,
    pub resource: Option<Resource>,
    pub state: Option<JobState>,
    pub standing: Option<Standing>,
    /// A raw id, an id as Slurm prints it, or the id of an array.
    pub job: Option<String>,
    /// The days on which runs started.
    pub from: Option<NaiveDate>,
    pub to: Option<NaiveDate>,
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
    let jobs = select(portal, actor, None, filter, paging).await?;
    Ok(paging.by_position(jobs, |job| (job.started_at, job.id.0)))
}

pub(super) async fn select(
    portal: &Portal,
    actor: &Actor,
    id: Option<RunId>,
    filter: &Filter,
    paging: &Paging,
) -> Result<Vec<Job>> {
    let days = Days { from: filter.from, to: filter.to }.check()?;
    let (before, before_id) = paging.position()?;
    let job = filter.job.as_deref().map(str::trim);
    let raw_id = job.and_then(|job| job.parse::<i64>().ok());
    // Names become ids first, so that the planner can weigh one index against another.
    let named = sqlx::query!(
        "select (select id from users where name = $1) as user,
            (select id from projects where name = lower($2)) as project,
            (select project_id from allocations where id = $3) as allocated,
            array(select id from partitions
                where ($4::text is null or name = $4) and ($5::text is null or resource = $5))
                as partitions",
        filter.user.as_deref().map(str::trim),
        filter.project.as_deref().map(str::trim),
        filter.allocation as _,
        filter.partition,
        filter.resource.map(Resource::as_str)
    )
    .fetch_one(&portal.db)
    .await?;
    let project = named.project.or(named.allocated);
    let is_unknown = (filter.user.is_some() && named.user.is_none())
        || (filter.project.is_some() && named.project.is_none())
        || (filter.allocation.is_some() && named.allocated.is_none());
    if is_unknown {
        return Ok(Vec::new());
    }
    let partitions =
        named.partitions.filter(|_| filter.partition.is_some() || filter.resource.is_some());

    let rows = sqlx::query!(
        r#"select r.id as "id!", c.name as cluster, job_id as "job_id!", label, r.name,
            u.name as user, p.name as project, t.name as partition,
            t.resource as "resource: Resource", state as "state!: JobState", denied as "denied!",
            started_at as "started_at!", segments as "segments!: Json<Vec<Segment>>",
            standing as "standing!: Standing", allocation_id as "allocation: AllocationId",
            held as "held!", charged - refunded as "debit!"
        from (
            select * from runs
            where ($1::int[] is null or project_id = any($1)) and ($2::bigint is null or id = $2)
                and ($3::int is null or project_id = $3) and ($4::int is null or user_id = $4)
                and ($5::int is null or allocation_id = $5)
                and ($6::int[] is null or partition_id = any($6))
                and ($7::text is null or state = $7) and ($8::text is null or standing = $8)
                and ($9::text is null or job_id = $10 or label = $9
                    or starts_with(label, $11) or starts_with(label, $12))
                and ($13::date is null or started_at >= $13)
                and ($14::date is null or started_at < $14 + 1)
                and ($15::timestamptz is null or (started_at, id) < ($15, $16))
                and (project_id <> all($18) or user_id = $19)
            order by started_at desc, id desc limit $17) r
        join clusters c on c.id = r.cluster_id join users u on u.id = r.user_id
        join projects p on p.id = r.project_id join partitions t on t.id = r.partition_id
        order by started_at desc, r.id desc"#,
        actor.visible_projects(false) as _,
        id as _,
        project,
        named.user,
        filter.allocation as _,
        partitions.as_deref(),
        filter.state.map(JobState::as_str),
        filter.standing.map(Standing::as_str),
        job,
        raw_id,
        raw_id.map(|id| format!("{id}_")),
        raw_id.map(|id| format!("{id}+")),
        days.from,
        days.to,
        before,
        before_id,
        paging.rows_to_fetch(),
        actor.private_projects() as _,
        actor.id.0
    );
    let jobs = rows.fetch_all(&portal.db).await?.into_iter().map(|row| Job {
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
