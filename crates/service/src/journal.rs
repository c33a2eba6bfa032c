//! Acts that leave no entry in the ledger, and each request made as another user.

use chrono::{DateTime, Utc};
use purser_domain::UserId;
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::PgConnection;

use crate::paging::{Page, Paging};
use crate::{Actor, Portal, Power, Result};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct JournalEntry {
    pub id: i64,
    pub happened_at: DateTime<Utc>,
    pub actor: String,
    /// The user in whose place they acted.
    pub as_user: Option<String>,
    pub action: String,
}

pub(crate) async fn note(
    db: &mut PgConnection,
    now: DateTime<Utc>,
    (actor, as_user): (UserId, Option<UserId>),
    action: &str,
) -> Result<()> {
    let insert = sqlx::query!(
        "insert into journal (happened_at, actor_id, as_user_id, action) values ($1, $2, $3, left($4, 2000))",
        now,
        actor.0,
        as_user as _,
        action
    );
    insert.execute(db).await?;
    Ok(())
}

/// Newest first.
pub async fn list(portal: &Portal, actor: &Actor, paging: &Paging) -> Result<Page<JournalEntry>> {
    actor.require(Power::Audit)?;
    let (before, before_id) = paging.position()?;
    let entries = sqlx::query_as!(
        JournalEntry,
        r#"select j.id, happened_at, a.name as actor, u.name as "as_user?", action
        from journal j join users a on a.id = actor_id left join users u on u.id = as_user_id
        where $1::timestamptz is null or (happened_at, j.id) < ($1, $2)
        order by happened_at desc, j.id desc limit $3"#,
        before,
        before_id,
        paging.rows_to_fetch()
    );
    Ok(paging.by_position(entries.fetch_all(&portal.db).await?, |it| (it.happened_at, it.id)))
}
