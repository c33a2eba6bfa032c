//! Replies and internal notes.

use purser_domain::ticket::{MAX_BODY_CHARS, TicketState};
use purser_platform::checks::Checks;
use purser_platform::messages::history;
use purser_platform::{Actor, Error, Portal, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::access::Reader;
use crate::files::MAX_MAILED_BYTES;
use crate::ticket::Ticket;
use crate::work::{Draft, Work};
use crate::{canned, triage};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct NewMessage {
    /// Markdown.
    pub body: String,
    /// A note that only the desk sees.
    #[serde(default)]
    pub internal: bool,
    /// The `seen` of the ticket as it was read. If someone else has written since, the reply is
    /// stopped with `answered_meanwhile`.
    pub seen: Option<i64>,
    /// By default a consultant's reply waits on the user, and a user's reply opens the ticket.
    pub state: Option<TicketState>,
    /// Ids of uploaded files.
    #[serde(default)]
    pub attachments: Vec<i64>,
    pub retry_key: Option<String>,
}

impl NewMessage {
    fn check(&self) -> Result<()> {
        let mut checks = Checks::default();
        checks.written("body", &self.body, "Write a message", MAX_BODY_CHARS);
        checks.retry_key(self.retry_key.as_deref()).finish()
    }
}

/// Adds a reply or an internal note to a ticket, and returns the message's id.
pub async fn reply(portal: &Portal, actor: &Actor, id: i64, new: &NewMessage) -> Result<i64> {
    let reader = Reader::of(portal, actor).await?;
    let mut work = Work::begin(portal).await?;
    let ticket = work.lock_for(&reader, id).await?;
    if new.internal {
        reader.require_work_on(&ticket)?;
    }
    new.check()?;
    let message = work.answer(&reader, ticket, new).await?;
    work.commit().await?;
    Ok(message)
}

/// Sends one answer to several tickets, with `{name}` filled in. No requester sees the others.
pub async fn reply_to_all(
    portal: &Portal,
    actor: &Actor,
    ids: &[i64],
    new: &NewMessage,
) -> Result<()> {
    let reader = Reader::staff(portal, actor).await?;
    new.check()?;
    let mut work = Work::begin(portal).await?;
    for ticket in work.lock_several(&reader, ids).await? {
        let body = canned::filled_in(&mut work.tx, &new.body, actor, &ticket).await?;
        let own = NewMessage { body, ..new.clone() };
        own.check()?;
        work.answer(&reader, ticket, &own).await?;
    }
    work.commit().await
}

impl Work {
    async fn answer(
        &mut self,
        reader: &Reader,
        mut ticket: Ticket,
        new: &NewMessage,
    ) -> Result<i64> {
        let (by_staff, retry_key) = (reader.works_on(&ticket), new.retry_key.as_deref());
        let sent = (Some(ticket.id), &*new.body);
        if let Some((_, message)) = self.earlier(reader.id, retry_key, sent).await? {
            return Ok(message);
        }
        if !by_staff {
            self.require_room(&ticket).await?;
        }
        if let Some(state) = new.state {
            triage::require_right_to(state, reader, &ticket)?;
        }
        if let Some(seen) = new.seen.filter(|_| !new.internal) {
            self.require_nothing_since(seen, reader, &ticket).await?;
        }
        let (author, internal, body) = (Some(reader.id), new.internal, &*new.body);
        let draft = Draft { author, by_staff, internal, body, retry_key, ..Draft::default() };
        let message = self.post(&mut ticket, draft).await?;
        self.attach(message, reader.id, &new.attachments).await?;
        if internal {
            self.mention_note(&ticket, message, author).await?;
        } else if by_staff {
            self.require_files_to_arrive(&ticket, message).await?;
            self.answered_by(reader, &mut ticket);
        }
        if let Some(state) = new.state {
            if state == TicketState::Resolved {
                self.tell(&mut ticket, reader.id, &history::resolved()).await?;
            }
            ticket.enter(state, &self.desk, self.now);
        }
        self.save(&ticket).await?;
        self.spread(&ticket, message).await?;
        Ok(message)
    }

    /// Assigns an unassigned ticket to the consultant who answered, and waits on the user.
    pub(crate) fn answered_by(&self, consultant: &Reader, ticket: &mut Ticket) {
        ticket.assignee.get_or_insert(consultant.id);
        if ticket.state == TicketState::Open {
            ticket.enter(TicketState::Waiting, &self.desk, self.now);
        }
    }

    async fn require_files_to_arrive(&mut self, ticket: &Ticket, message: i64) -> Result<()> {
        let (_, left_out) = self.files_within(message, MAX_MAILED_BYTES).await?;
        let remedy = format!(
            "The requester has no account, and a mail carries 7 MiB of files. Leave out {}",
            left_out.join(", ")
        );
        let arrive = ticket.requester.is_some() || left_out.is_empty();
        Checks::default().that(arrive, "attachments", remedy).finish()
    }

    async fn require_nothing_since(
        &mut self,
        seen: i64,
        reader: &Reader,
        ticket: &Ticket,
    ) -> Result<()> {
        let writer = sqlx::query_scalar!(
            r#"select coalesce(u.name, address) as "name!"
            from ticket_messages m left join users u on u.id = author_id
            where ticket_id = $1 and m.id > $2 and author_id is distinct from $3 and not is_event
                and ($4 or not internal)
            order by m.id desc limit 1"#,
            ticket.id,
            seen,
            reader.id.0,
            reader.works_on(ticket)
        );
        let Some(writer) = writer.fetch_optional(&mut *self.tx).await? else { return Ok(()) };
        let message = format!(
            "Your reply is not sent: {writer} wrote on ticket {} meanwhile. Read that, then send yours again if it still fits",
            ticket.id
        );
        Err(Error::conflict("answered_meanwhile", "seen", message))
    }
}
