//! Sorts jobs, and finds them by part of a name. No index serves that among ten million, so it looks
//! only at the newest that match the other filters.

use purser_domain::text_enum;
use purser_platform::paging::{Page, Paging};
use purser_platform::{Portal, Result};

use super::jobs::{Filter, Job};

pub const MOST_SORTED: i64 = 20_000;

text_enum! {
    pub enum JobOrder {
        Job = "job",
        User = "user",
        Project = "project",
        Partition = "partition",
        State = "state",
        Started = "started",
        Elapsed = "elapsed",
        /// What it holds while it runs, and else its debit.
        Cost = "cost",
    }
}

purser_domain::text_schema!(JobOrder);

pub struct Found {
    pub jobs: Page<Job>,
    /// Whether older jobs were left out of the sorting or the search.
    pub is_partial: bool,
}

/// The ids of one page of these runs. Ties go to the newer run.
pub(super) async fn page_of(
    portal: &Portal,
    ids: &[i64],
    filter: &Filter,
    paging: &Paging,
) -> Result<Vec<i64>> {
    // `offset 0` has the runs fetched once, by id. Without it the planner may fetch them for each user.
    let ids = sqlx::query_scalar!(
        r#"select r.id as "id!" from (select * from runs where id = any($1) offset 0) r
        join users u on u.id = user_id join projects p on p.id = project_id join partitions t on t.id = partition_id,
        lateral (select
            case $3 when 'user' then u.name when 'project' then p.name when 'partition' then t.name
                when 'state' then case when denied then 'REFUSED' else state end end as word,
            case $3 when 'job' then job_id when 'started' then date_part('epoch', started_at)::bigint
                when 'cost' then case when held > 0 then held else charged - refunded end
                when 'elapsed' then (select max((segment -> 'elapsed')::bigint) from jsonb_array_elements(segments) segment)
            end as number) key
        where $2::text is null
            or strpos(lower(concat_ws(' ', job_id, label, r.name, u.name, p.name)), lower($2)) > 0
        order by case when $4 then word end desc, word,
            case when $4 then -number else number end, started_at desc, r.id desc
        limit $5 offset $6"#,
        ids,
        filter.q.as_deref().map(str::trim),
        filter.sort.map(JobOrder::as_str),
        filter.descending,
        paging.rows_to_fetch(),
        paging.offset()?
    );
    Ok(ids.fetch_all(&portal.db).await?)
}
