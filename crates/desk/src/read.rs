//! One ticket with its conversation. This is the only query that shows messages.

use chrono::{DateTime, Utc};
use purser_domain::ticket::{TicketDetails, TicketFacts};
use purser_platform::messages::Message;
use purser_platform::paging::Paging;
use purser_platform::{Actor, Error, Portal, Result};
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::types::Json;

use crate::access::Reader;
use crate::files::Attachment;
use crate::queue;
use crate::queue::{TicketFilter, TicketSummary};
use crate::ticket::Ticket;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TicketRecord {
    #[serde(flatten)]
    pub summary: TicketSummary,
    /// The requester, and those of the tickets that were merged into it.
    pub askers: Vec<String>,
    /// The one of them who takes part by mail.
    pub guest: Option<String>,
    pub copies: Vec<String>,
    pub shared: bool,
    /// Oldest first. Internal notes are there for the desk only.
    pub messages: Vec<TicketMessage>,
    /// Its history: what was changed, and by whom. The last 1,000 lines.
    pub events: Vec<TicketMessage>,
    /// To send with a reply.
    pub seen: i64,
    /// For the desk: the ticket that was last merged into it, while that can be undone.
    pub last_merged: Option<i64>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TicketMessage {
    pub id: i64,
    /// A user name, or the From of a mail.
    pub author: String,
    pub author_full_name: Option<String>,
    /// False for a mail whose sender no signed-in user stands behind.
    pub confirmed: bool,
    pub by_staff: bool,
    /// Then the body is plain text, and otherwise Markdown.
    pub by_mail: bool,
    pub internal: bool,
    pub body: String,
    /// The earlier mail that it repeated.
    pub quoted: Option<String>,
    pub details: Option<TicketDetails>,
    pub facts: Option<TicketFacts>,
    pub attachments: Vec<Attachment>,
    pub created_at: DateTime<Utc>,
}

/// Reads a ticket. The number of a merged ticket leads to the one that it was merged into.
pub async fn get(portal: &Portal, actor: &Actor, id: i64) -> Result<TicketRecord> {
    let reader = Reader::of(portal, actor).await?;
    let mut tx = portal.db.begin_with("begin isolation level repeatable read read only").await?;
    // One snapshot: a merge in between could bring notes on a ticket of the reader's own.
    let ticket = Ticket::find(&mut tx, &reader, id).await?;
    let rows = sqlx::query!(
        r#"select m.id, coalesce(u.name, address) as "author!", author_id is not null as "confirmed!",
            full_name, by_staff, by_mail, internal, is_event, body, quoted, created_at,
            event as "event: Message",
            details as "details: Json<TicketDetails>", facts as "facts: Json<TicketFacts>",
            (select jsonb_agg(jsonb_build_object('id', id, 'name', name, 'bytes', length(content))
                order by id) from ticket_files where message_id = m.id)
                as "attachments: Json<Vec<Attachment>>"
        from ticket_messages m left join users u on u.id = author_id
        where ticket_id = $1 and ($2 or not internal) and (not is_event or m.id > coalesce((
            select id from ticket_messages where ticket_id = $1 and is_event and ($2 or not internal)
            order by id desc offset 1000 limit 1), 0))
        order by m.id"#,
        ticket.id,
        reader.works_on(&ticket)
    );
    let rows = rows.fetch_all(&mut *tx).await?;
    let names = sqlx::query!(
        r#"select array(select name from users where id = any($1) order by name) as "askers!",
            array(select name from users where id = any($2) order by name) as "copies!",
            (select ticket_id from ticket_merges where into_id = $3 and $4
                order by event_id desc limit 1) as last_merged"#,
        &ticket.askers as _,
        &ticket.copies as _,
        ticket.id,
        reader.works_on(&ticket)
    );
    let mut names = names.fetch_one(&mut *tx).await?;
    tx.commit().await?;
    names.askers.extend(ticket.address.clone());

    let (ids, all) = ([ticket.id], TicketFilter::default());
    let summary = queue::select(portal, &reader, Some(&ids), &all, &Paging::default()).await?.pop();
    let mut record = TicketRecord {
        summary: summary.ok_or(Error::NotFound("ticket"))?,
        askers: names.askers,
        guest: ticket.address,
        copies: names.copies,
        shared: ticket.shared,
        messages: Vec::new(),
        events: Vec::new(),
        seen: rows.last().map_or(0, |row| row.id),
        last_merged: names.last_merged,
    };
    for row in rows {
        let list = if row.is_event { &mut record.events } else { &mut record.messages };
        list.push(TicketMessage {
            id: row.id,
            author: row.author,
            author_full_name: row.full_name,
            confirmed: row.confirmed,
            by_staff: row.by_staff,
            by_mail: row.by_mail,
            internal: row.internal,
            body: row.event.map_or(row.body, String::from),
            quoted: row.quoted,
            details: row.details.map(|json| json.0),
            facts: row.facts.map(|json| json.0),
            attachments: row.attachments.map(|json| json.0).unwrap_or_default(),
            created_at: row.created_at,
        });
    }
    Ok(record)
}
