//! Which consultants have a ticket open, so that two do not answer it at once.

use chrono::Duration;
use purser_platform::{Actor, Portal, Result};

use crate::access::Reader;
use crate::ticket::Ticket;

/// A visit that is not renewed for this long belonged to a server that has died.
const FORGOTTEN_AFTER: Duration = Duration::seconds(75);

/// Shows its consultant to the others until it is dropped.
pub struct Visit {
    portal: Portal,
    id: i64,
}

impl Visit {
    /// `None` for a reader who does not work on the ticket.
    pub async fn begin(portal: &Portal, actor: &Actor, ticket: i64) -> Result<Option<Self>> {
        let (reader, db) = (Reader::of(portal, actor).await?, &mut *portal.db.acquire().await?);
        let ticket = Ticket::find(db, &reader, ticket).await?;
        if !reader.works_on(&ticket) {
            return Ok(None);
        }
        let insert = sqlx::query_scalar!(
            "with forgotten as (delete from ticket_viewers where seen_at < $4)
            insert into ticket_viewers (ticket_id, user_id, seen_at) values ($1, $2, $3) returning id",
            ticket.id,
            actor.id.0,
            portal.now(),
            portal.now() - FORGOTTEN_AFTER
        );
        Ok(Some(Self { id: insert.fetch_one(db).await?, portal: portal.clone() }))
    }

    pub async fn renew(&self) -> Result<()> {
        let now = self.portal.now();
        let update =
            sqlx::query!("update ticket_viewers set seen_at = $2 where id = $1", self.id, now);
        update.execute(&self.portal.db).await?;
        Ok(())
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let (db, id) = (self.portal.db.clone(), self.id);
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                sqlx::query!("delete from ticket_viewers where id = $1", id).execute(&db).await
            });
        }
    }
}

/// The names of the other consultants who have this ticket open.
pub async fn others(portal: &Portal, actor: &Actor, ticket: i64) -> Result<Vec<String>> {
    let (reader, db) = (Reader::of(portal, actor).await?, &mut *portal.db.acquire().await?);
    let ticket = Ticket::find(db, &reader, ticket).await?;
    reader.require_work_on(&ticket)?;
    let names = sqlx::query_scalar!(
        "select distinct name from ticket_viewers join users u on u.id = user_id
        where ticket_id = $1 and user_id <> $2 and seen_at >= $3 order by name",
        ticket.id,
        actor.id.0,
        portal.now() - FORGOTTEN_AFTER
    );
    Ok(names.fetch_all(db).await?)
}
