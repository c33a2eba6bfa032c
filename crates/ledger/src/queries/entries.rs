//! The ledger itself, entry by entry, for those who check it.

use chrono::{DateTime, Utc};
use purser_domain::{AllocationId, EntryKind, Minutes, RunId};
use purser_platform::paging::{Page, Paging};
use purser_platform::{Actor, Portal, Power, Result};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Entry {
    pub id: i64,
    pub allocation: AllocationId,
    pub kind: EntryKind,
    /// The change to credit, held or debit, whichever the kind belongs to.
    pub amount: Minutes,
    pub actor: String,
    pub user: Option<String>,
    pub run: Option<RunId>,
    pub reason: String,
    pub happened_at: DateTime<Utc>,
    pub booked_at: DateTime<Utc>,
}

/// Lists the ledger's entries, newest first.
pub async fn list(portal: &Portal, actor: &Actor, paging: &Paging) -> Result<Page<Entry>> {
    let permit = actor.permit_to_see_jobs();
    if actor.funder().is_none() {
        actor.require(Power::ReadAllProjects)?;
    }
    let entries = sqlx::query_as!(
        Entry,
        r#"select e.id, allocation_id as allocation, kind as "kind: _", amount, a.name as actor,
            u.name as "user?", run_id as "run: _", reason, happened_at, booked_at
        from entries e join users a on a.id = actor_id left join users u on u.id = user_id
        where ($1::bigint is null or e.id < $1) and ($3::int[] is null
            or allocation_id in (select id from allocations where project_id = any($3)))
            and not exists (select from allocations where id = allocation_id and project_id = any($4))
        and ($3 is null or not exists (
                select from runs where id = run_id and (project_id <> all($3) or project_id = any($4))))
        order by e.id desc limit $2"#,
        paging.position()?.1,
        paging.rows_to_fetch(),
        permit.projects() as _,
        permit.only_own_in() as _
    );
    Ok(paging
        .by_position(entries.fetch_all(&portal.db).await?, |entry| (entry.booked_at, entry.id)))
}
