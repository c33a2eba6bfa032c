//! Holds whose runs have not been settled.

use purser_domain::scheduler::OpenHold;
use purser_platform::paging::{Page, Paging};
use purser_platform::{Actor, Portal, Result};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Filter {
    pub project: Option<String>,
    /// A scheduler sees all holds of its own cluster.
    pub cluster: Option<String>,
}

/// Lists the open holds, newest first.
pub async fn list(
    portal: &Portal,
    actor: &Actor,
    filter: &Filter,
    paging: &Paging,
) -> Result<Page<OpenHold>> {
    let permit = actor.permit_to_see_jobs();
    let is_scheduler =
        filter.cluster.as_ref().is_some_and(|name| actor.scheduled_cluster(name).is_some());
    let (before, before_id) = paging.position()?;
    let holds = sqlx::query_as!(
        OpenHold,
        r#"with queued as materialized (
            select cluster_id, (job -> 'job')::bigint as job_id
            from snapshots, jsonb_array_elements(content) job where part = 'queue')
        select r.id, c.name as cluster, job_id as job, coalesce(label, job_id::text) as "label!",
            started_at, u.name as user, p.name as project, t.name as partition,
            coalesce(r.unit, t.resource) as "resource!: _", allocation_id as "allocation: _", held as amount,
            (select o.name from allocations a join projects o on o.id = a.project_id where a.id = allocation_id) as payer,
            (select name from allocations where id = allocation_id) as allocation_name,
            coalesce(s.taken_at > started_at + interval '5 seconds', false)
                and (r.cluster_id, job_id) not in (select * from queued) as "has_left_queue!",
            started_at as created_at,
            coalesce((select max(booked_at) from entries where run_id = r.id), started_at)
                as "modified_at!"
        from runs r
        join clusters c on c.id = r.cluster_id join users u on u.id = user_id
        join projects p on p.id = project_id join partitions t on t.id = partition_id
        left join snapshots s on s.cluster_id = c.id and part = 'queue'
        where state = 'RUNNING' and hold_minutes is not null
            and ($1::int[] is null or project_id = any($1))
            and ($2::text is null or p.name = lower($2)) and ($3::text is null or c.name = lower($3))
            and ($4::timestamptz is null or (started_at, r.id) < ($4, $5))
            and shows_job(project_id, user_id, $7, $8)
        order by started_at desc, r.id desc limit $6"#,
        permit.projects().filter(|_| !is_scheduler) as _,
        filter.project,
        filter.cluster,
        before,
        before_id,
        paging.rows_to_fetch(),
        permit.only_own_in() as _,
        permit.reader().0
    );
    Ok(paging.by_position(holds.fetch_all(&portal.db).await?, |hold| (hold.started_at, hold.id.0)))
}
