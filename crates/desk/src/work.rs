//! One transaction on tickets, with the steps that every change is made of.

use chrono::{DateTime, Utc};
use purser_domain::UserId;
use purser_domain::ticket::{TicketDetails, TicketFacts, TicketState};
use purser_platform::messages::Message;
use purser_platform::portal::Tx;
use purser_platform::vault::Vault;
use purser_platform::{Error, Portal, Result};
use sqlx::types::Json;

use crate::access::Reader;
use crate::hours::DeskSettings;
use crate::ticket::Ticket;

/// Limits for one ticket, which bound the cost of reading it. The desk can always add more.
const MAX_MESSAGES: i64 = 1000;
const MAX_BYTES: i64 = 10 << 20;

pub(crate) struct Work {
    pub tx: Tx,
    pub now: DateTime<Utc>,
    pub desk: DeskSettings,
    pub vault: Vault,
    /// False while handling automatic mail: then people are told in the portal only.
    pub sends_mail: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Draft<'a> {
    pub author: Option<UserId>,
    /// The From of a mail that nothing vouches for.
    pub address: Option<&'a str>,
    pub by_staff: bool,
    pub by_mail: bool,
    pub internal: bool,
    /// A line of the ticket's history, in place of a body.
    pub event: Option<&'a Message>,
    pub body: &'a str,
    pub quoted: Option<&'a str>,
    pub details: Option<&'a TicketDetails>,
    pub facts: Option<&'a TicketFacts>,
    pub retry_key: Option<&'a str>,
}

impl Work {
    pub async fn begin(portal: &Portal) -> Result<Self> {
        Self::within(portal, portal.db.begin().await?).await
    }

    pub async fn within(portal: &Portal, mut tx: Tx) -> Result<Self> {
        let desk = DeskSettings::read(&mut tx).await?;
        Ok(Self { desk, now: portal.now(), sends_mail: true, vault: portal.vault.clone(), tx })
    }

    /// Takes a named lock, which is held until this transaction ends.
    pub async fn take_turn(&mut self, name: &str) -> Result<()> {
        let lock = sqlx::query!("select from pg_advisory_xact_lock(hashtextextended($1, 0))", name);
        lock.execute(&mut *self.tx).await?;
        Ok(())
    }

    /// Locks tickets in id order, so that two changes of several tickets cannot deadlock.
    pub async fn lock_all(&mut self, ids: &[i64]) -> Result<()> {
        let lock = sqlx::query!(
            "select from tickets
            where id = any(array(select coalesce(merged_into, id) from tickets where id = any($1)))
            order by id for no key update",
            ids
        );
        lock.execute(&mut *self.tx).await?;
        Ok(())
    }

    /// Locks and loads the ticket with this number, or the one that it was merged into.
    pub async fn lock(&mut self, mut id: i64) -> Result<Ticket> {
        loop {
            self.lock_all(&[id]).await?;
            let ticket = Ticket::load(&mut self.tx, id).await?;
            match ticket.merged_into {
                Some(next) => id = next,
                None => return Ok(ticket),
            }
        }
    }

    pub async fn lock_for(&mut self, reader: &Reader, id: i64) -> Result<Ticket> {
        Some(self.lock(id).await?)
            .filter(|ticket| reader.reads(ticket))
            .ok_or(Error::NotFound("ticket"))
    }

    /// Creates an open ticket that awaits the desk's answer.
    pub async fn create(
        &mut self,
        subject: &str,
        requester: Option<UserId>,
        address: Option<&str>,
    ) -> Result<Ticket> {
        let insert = sqlx::query_scalar!(
            "insert into tickets (subject, requester_id, address, askers, created_at, updated_at,
                running_since, owed_from)
            values ($1, $2, $3, array_remove(array[$2::int], null), $4, $4, $4, 0) returning id",
            crate::one_line(subject),
            requester as _,
            address,
            self.now
        );
        let id = insert.fetch_one(&mut *self.tx).await?;
        Ticket::load(&mut self.tx, id).await
    }

    pub async fn require_room(&mut self, ticket: &Ticket) -> Result<()> {
        let is_full = sqlx::query_scalar!(
            r#"select count(*) >= $2
                or coalesce(sum(octet_length(body) + coalesce(octet_length(quoted), 0)), 0) >= $3
                as "is_full!"
            from ticket_messages where ticket_id = $1 and not is_event"#,
            ticket.id,
            MAX_MESSAGES,
            MAX_BYTES
        );
        let is_full = is_full.fetch_one(&mut *self.tx).await?;
        let remedy = format!(
            "A ticket holds 1,000 messages or 10 MiB of text, and this one is full. Open a new one, and mention ticket {}",
            ticket.id
        );
        if is_full { Err(Error::invalid("body", remedy)) } else { Ok(()) }
    }

    /// Adds a message. A user's opens the ticket, and the desk's meets the response target. Spam
    /// stays closed if the sender is unverified.
    pub async fn post(&mut self, ticket: &mut Ticket, draft: Draft<'_>) -> Result<i64> {
        let insert = sqlx::query_scalar!(
            "insert into ticket_messages (ticket_id, author_id, address, by_staff, by_mail, internal,
                is_event, body, quoted, details, facts, retry_key, created_at, event)
            values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) returning id",
            ticket.id,
            draft.author as _,
            draft.address,
            draft.by_staff,
            draft.by_mail,
            draft.internal,
            draft.event.is_some(),
            draft.body.replace("\r\n", "\n").trim_end().to_owned(),
            draft.quoted,
            draft.details.map(Json) as _,
            draft.facts.map(Json) as _,
            draft.retry_key,
            self.now,
            draft.event as _
        );
        let id = insert.fetch_one(&mut *self.tx).await?;
        if !draft.internal {
            ticket.updated_at = self.now;
        }
        if draft.by_staff && !draft.internal {
            // What the desk answers is no spam, and the answer has to go out.
            ticket.clear_spam();
        }
        if !draft.internal && draft.event.is_none() {
            let worked = ticket.worked(&self.desk, self.now);
            if draft.by_staff {
                ticket.first_response_seconds.get_or_insert(worked);
                ticket.owed_from = None;
            } else if draft.author.is_some() || !ticket.is_spam() {
                ticket.enter(TicketState::Open, &self.desk, self.now);
                ticket.owed_from.get_or_insert(worked);
            }
        }
        Ok(id)
    }

    /// Adds a line of history that the requester sees.
    pub async fn tell(&mut self, ticket: &mut Ticket, by: UserId, event: &Message) -> Result<i64> {
        let event = Draft { author: Some(by), event: Some(event), ..Draft::default() };
        self.post(ticket, event).await
    }

    /// Adds a line of history that only the desk sees.
    pub async fn log(&mut self, ticket: &mut Ticket, by: UserId, event: &Message) -> Result<i64> {
        let event = Draft { author: Some(by), event: Some(event), ..Draft::default() };
        self.post(ticket, Draft { internal: true, ..event }).await
    }

    /// Finds the ticket and message that an earlier request with this retry key made.
    pub async fn earlier(
        &mut self,
        author: UserId,
        key: Option<&str>,
        (ticket, body): (Option<i64>, &str),
    ) -> Result<Option<(i64, i64)>> {
        let Some(key) = key else { return Ok(None) };
        self.take_turn(&format!("ticket message {author} {key}")).await?;
        // A different text is no repeat: the user went back to the form and sent it again.
        let found = sqlx::query!(
            "select ticket_id, id from ticket_messages
            where author_id = $1 and retry_key = $2 and coalesce(ticket_id = $3, true) and body = $4",
            author.0,
            key,
            ticket,
            body.replace("\r\n", "\n").trim_end().to_owned()
        );
        Ok(found.fetch_optional(&mut *self.tx).await?.map(|row| (row.ticket_id, row.id)))
    }

    /// Saves the ticket and indexes its words for the search, cut to what a `tsvector` can hold.
    pub async fn save(&mut self, ticket: &Ticket) -> Result<()> {
        ticket.save(&mut self.tx, &self.desk).await?;
        self.withdraw_calls(ticket).await?;
        let index = sqlx::query!(
            "with whole as (
                select id, internal, concat_ws(' ', left(body, 20000),
                    (select string_agg(left(value, 5000), ' ') from jsonb_each_text(details)),
                    (select string_agg(name, ' ') from ticket_files where message_id = m.id)) as text
                from ticket_messages m where ticket_id = $1 and not is_event),
            texts as (
                select id, internal, in_parts(text) as text from (
                    select *, sum(length(text)) over (partition by internal order by id) as reach
                    from whole) counted
                where reach - length(text) < 100000),
            found as (
                select to_tsvector('english', left(concat_ws(' ', in_parts($2),
                        string_agg(text, ' ' order by id) filter (where not internal)), 100000)) as open,
                    to_tsvector('english', left(concat(
                        string_agg(text, ' ' order by id) filter (where internal)), 40000)) as notes
                from texts)
            update tickets set words = open, all_words = open || notes from found
            where id = $1 and (words, all_words) <> (open, open || notes)",
            ticket.id,
            ticket.subject
        );
        index.execute(&mut *self.tx).await?;
        Ok(())
    }

    pub async fn commit(self) -> Result<()> {
        Ok(self.tx.commit().await?)
    }
}
