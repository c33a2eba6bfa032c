//! Reusable replies to questions that the help desk often gets.

use purser_domain::ticket::{MAX_BODY_CHARS, MAX_SUBJECT_CHARS};
use purser_platform::checks::Checks;
use purser_platform::{Actor, Portal, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use crate::access::Reader;
use crate::ticket::Ticket;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CannedReply {
    pub id: i64,
    pub title: String,
    pub body: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct NewCannedReply {
    /// One with the same title is replaced.
    pub title: String,
    /// `{name}` is the requester, `{me}` the consultant and `{ticket}` the number.
    pub body: String,
}

/// Lists the canned replies. Given a ticket, it fills in their placeholders.
pub async fn list(portal: &Portal, actor: &Actor, ticket: Option<i64>) -> Result<Vec<CannedReply>> {
    let reader = Reader::staff(portal, actor).await?;
    let db = &mut *portal.db.acquire().await?;
    let all =
        sqlx::query_as!(CannedReply, "select id, title, body from canned_replies order by title");
    let mut all = all.fetch_all(&mut *db).await?;
    if let Some(id) = ticket {
        let ticket = Ticket::find(db, &reader, id).await?;
        for reply in &mut all {
            reply.body = filled_in(db, &reply.body, actor, &ticket).await?;
        }
    }
    Ok(all)
}

pub(crate) async fn filled_in(
    db: &mut PgConnection,
    text: &str,
    me: &Actor,
    ticket: &Ticket,
) -> Result<String> {
    let name = sqlx::query_scalar!(
        r#"select coalesce(full_name, name) as "name!" from users where id = $1"#,
        ticket.requester as _
    );
    let name = name.fetch_optional(db).await?.or(ticket.address.clone()).unwrap_or_default();
    let text = text.replace("{me}", me.full_name.as_ref().unwrap_or(&me.name));
    Ok(text.replace("{ticket}", &ticket.id.to_string()).replace("{name}", &name))
}

pub async fn save(portal: &Portal, actor: &Actor, new: &NewCannedReply) -> Result<i64> {
    Reader::staff(portal, actor).await?;
    let title = crate::one_line(&new.title);
    Checks::default()
        .written("title", &title, "Enter a title", MAX_SUBJECT_CHARS)
        .written("body", &new.body, "Write the reply", MAX_BODY_CHARS)
        .finish()?;
    let upsert = sqlx::query_scalar!(
        "insert into canned_replies (title, body) values ($1, $2)
        on conflict (title) do update set body = $2 returning id",
        title,
        new.body
    );
    Ok(upsert.fetch_one(&portal.db).await?)
}

pub async fn delete(portal: &Portal, actor: &Actor, id: i64) -> Result<()> {
    Reader::staff(portal, actor).await?;
    sqlx::query!("delete from canned_replies where id = $1", id).execute(&portal.db).await?;
    Ok(())
}
