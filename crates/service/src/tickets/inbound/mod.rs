//! Mail to the desk. A From proves nothing, so it gives no right: only a pass makes a mail count as
//! a user's, and answers go to stored addresses alone.

mod flat;
mod forwards;
mod html;
mod origin;
mod parse;
mod quotes;
mod text;

use chrono::Duration;
use purser_domain::ticket::{TicketCategory, TicketFacts};
use purser_domain::{UserId, text_enum};
use schemars::JsonSchema;
use serde::Serialize;

use super::access::{self, Reader};
use super::diagnosis;
use super::passes::Signer;
use super::ticket::Ticket;
use super::work::{Draft, Work};
use crate::{Actor, Error, Portal, Power, Result};
use origin::Origin;
use parse::Mail;

pub const MAX_MAIL_BYTES: usize = 50 * 1024 * 1024;
/// Beyond this, a sender's mail is kept and causes no mail: it may be a robot that does not say so.
const MAILS_AN_HOUR: i64 = 10;
const SAME_TEXT_WITHIN: Duration = Duration::days(3);

text_enum! {
    pub enum MailOutcome {
        Opened = "opened",
        Added = "added",
        /// The desk has it already.
        Duplicate = "duplicate",
        /// An automatic reply to no ticket, or the portal's own letter.
        Ignored = "ignored",
    }
}

purser_domain::text_schema!(MailOutcome);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct MailReceipt {
    pub outcome: MailOutcome,
    pub ticket: Option<i64>,
}

/// The ticket that a mail answers, and its writer where a pass vouches for them.
struct Thread {
    ticket: i64,
    writer: Option<Reader>,
}

/// `recipient` is the envelope's, where the mail server tells it. Safe to repeat.
pub async fn receive(
    portal: &Portal,
    actor: &Actor,
    raw: &[u8],
    recipient: Option<&str>,
) -> Result<MailReceipt> {
    Reader::staff(portal, actor).await?;
    if raw.len() > MAX_MAIL_BYTES {
        return Err(Error::invalid(
            "",
            "The mail is larger than 50 MiB. Send it without the large files",
        ));
    }
    let mut mail = Mail::parse(raw, recipient)?;
    let mut thread = thread_of(portal, &mail).await?;
    let mut cover = None;
    let forwarder = mail.sender.clone();
    if thread.is_none()
        && owner_of(portal, &forwarder).await?.is_some_and(|it| it.can(Power::Advise))
    {
        cover = mail.unwrap_forward();
        // What an enclosed mail says of its sender is the forwarder's word.
        thread = thread_of(portal, &mail).await?.map(|it| Thread { writer: None, ..it });
    }
    if mail.origin == Origin::Ourselves || (mail.origin == Origin::AutoReply && thread.is_none()) {
        return Ok(MailReceipt { outcome: MailOutcome::Ignored, ticket: None });
    }
    let receipt = file(portal, mail, thread, cover.is_some()).await?;
    if let Some((id, cover)) = receipt.ticket.zip(cover.filter(|it| !it.trim().is_empty())) {
        note_cover(portal, id, &forwarder, &cover).await?;
    }
    Ok(receipt)
}

/// Whose verified address it is, if one person's alone.
async fn owner_of(portal: &Portal, address: &str) -> Result<Option<Actor>> {
    let ids = sqlx::query_scalar!(
        "select id from users where lower(email) = $1 and email_verified and not retired",
        address
    );
    match ids.fetch_all(&portal.db).await?[..] {
        [id] => access::person_by_id(portal, id.into()).await,
        _ => Ok(None),
    }
}

async fn thread_of(portal: &Portal, mail: &Mail) -> Result<Option<Thread>> {
    let signer = Signer::read(&mut *portal.db.acquire().await?).await?;
    let mut passed_on = None;
    for pass in &mail.passes {
        let address = sqlx::query_scalar!(
            "select case when $2 = 0 then (select address from tickets where id = $1)
                else (select lower(email) from users where id = $2 and email_verified) end",
            pass.ticket,
            pass.user.0
        );
        let address = address.fetch_one(&portal.db).await?;
        let Some(address) = address.filter(|it| signer.accepts(pass, it)) else { continue };
        if pass.user == UserId(0) {
            passed_on.get_or_insert(pass.ticket);
            continue;
        }
        let Some(holder) = access::person_by_id(portal, pass.user).await? else { continue };
        let holder = Reader::of(portal, &holder).await?;
        match Ticket::find(&mut *portal.db.acquire().await?, &holder, pass.ticket).await {
            Err(Error::NotFound(_)) => continue,
            found => found?,
        };
        if address == mail.sender {
            return Ok(Some(Thread { ticket: pass.ticket, writer: Some(holder) }));
        }
        passed_on.get_or_insert(pass.ticket);
    }
    // Someone who adds to their own mail has no pass yet.
    let own = sqlx::query_scalar!(
        "select ticket_id from desk_mail join ticket_messages m on m.id = message_id
        where mail_id = any($1) and sender = $2 order by m.id desc limit 1",
        &mail.references,
        mail.sender
    );
    let ticket = passed_on.or(own.fetch_optional(&portal.db).await?);
    Ok(ticket.map(|ticket| Thread { ticket, writer: None }))
}

async fn file(
    portal: &Portal,
    mut mail: Mail,
    thread: Option<Thread>,
    is_forwarded: bool,
) -> Result<MailReceipt> {
    let fingerprint = mail.fingerprint();
    let (body, quoted) = mail.fit();
    let requester = owner_of(portal, &mail.sender).await?.map(|it| it.id);
    let findings = match thread {
        None => diagnosis::of_stranger(body.clone()).await?,
        Some(_) => Vec::new(),
    };

    let mut work = Work::begin(portal).await?;
    work.take_turn(&format!("desk mail {}", mail.sender)).await?;
    let earlier = sqlx::query!(
        r#"select (select ticket_id from desk_mail join ticket_messages m on m.id = message_id
                where mail_id = $1 or ($5 and sender = $2 and fingerprint = $3 and received_at > $4)
                limit 1) as ticket,
            (select count(*) from desk_mail
                where sender = $2 and received_at > $6::timestamptz - interval '1 hour') as "recent!""#,
        mail.id,
        mail.sender,
        fingerprint,
        work.now - SAME_TEXT_WITHIN,
        thread.is_none() || is_forwarded,
        work.now
    );
    let earlier = earlier.fetch_one(&mut *work.tx).await?;
    if earlier.ticket.is_some() {
        return Ok(MailReceipt { outcome: MailOutcome::Duplicate, ticket: earlier.ticket });
    }
    let (mut ticket, outcome) = match &thread {
        Some(thread) => (work.lock(thread.ticket).await?, MailOutcome::Added),
        None => {
            let guest = requester.is_none().then_some(&*mail.sender);
            let mut ticket = work.create(&mail.title(), requester, guest).await?;
            ticket.cause = findings.first().map(|it| it.cause);
            ticket.category = ticket.cause.map_or(TicketCategory::Other, TicketCategory::of);
            (ticket, MailOutcome::Opened)
        }
    };
    // An automatic answer changes nothing, but the desk should know that the user is away.
    let writer = thread.and_then(|it| it.writer);
    let is_automatic = match mail.origin {
        Origin::AutoReply => outcome == MailOutcome::Added,
        Origin::Program => writer.as_ref().is_some_and(|it| it.works_on(&ticket)),
        _ => false,
    };
    let writer = writer.filter(|_| !is_automatic);
    let facts = TicketFacts { findings, groups: Vec::new() };
    let draft = Draft {
        author: writer.as_ref().map(|it| it.id),
        address: writer.is_none().then_some(&mail.sender),
        by_staff: writer.as_ref().is_some_and(|it| it.works_on(&ticket)),
        by_mail: true,
        internal: is_automatic,
        body: &body,
        quoted: quoted.as_deref(),
        facts: Some(&facts).filter(|it| !it.findings.is_empty()),
        ..Draft::default()
    };
    let message = work.post(&mut ticket, draft).await?;
    for file in &mail.files {
        work.attach_mailed(&ticket, message, file).await?;
    }
    if let Some(consultant) = writer.as_ref().filter(|_| draft.by_staff) {
        work.answered_by(consultant, &mut ticket);
    }
    let remember = sqlx::query!(
        "insert into desk_mail values ($1, $2, $3, $4, $5) on conflict do nothing",
        mail.id,
        message,
        mail.sender,
        fingerprint,
        work.now
    );
    remember.execute(&mut *work.tx).await?;
    work.save(&ticket).await?;
    work.sends_mail = matches!(mail.origin, Origin::Person | Origin::List)
        && (earlier.recent < MAILS_AN_HOUR || draft.by_staff);
    match outcome {
        MailOutcome::Opened => greet(&mut work, &mut ticket, message, &mail).await?,
        _ if is_automatic => work.mention_note(&ticket, message, None).await?,
        _ => work.spread(&ticket, message).await?,
    }
    work.commit().await?;
    Ok(MailReceipt { outcome, ticket: Some(ticket.id) })
}

async fn greet(work: &mut Work, ticket: &mut Ticket, message: i64, mail: &Mail) -> Result<()> {
    let desk = work.desk.address.clone().unwrap_or_default().to_lowercase();
    let others = Vec::from_iter(mail.copies.iter().map(String::as_str).filter(|it| *it != desk));
    if !others.is_empty() {
        let body = &format!("Had in copy, who get no answer: {}", others.join(", "));
        let address = Some(&*mail.sender);
        let event = Draft { address, internal: true, is_event: true, body, ..Draft::default() };
        work.post(ticket, event).await?;
    }
    if mail.origin == Origin::Person {
        work.acknowledge(ticket, message).await?;
    }
    work.announce(ticket, message).await
}

/// What a consultant wrote above a mail that they forwarded is meant for the desk.
async fn note_cover(portal: &Portal, id: i64, forwarder: &str, cover: &str) -> Result<()> {
    let body: String = cover.trim().chars().take(purser_domain::ticket::MAX_BODY_CHARS).collect();
    let mut work = Work::begin(portal).await?;
    let mut ticket = work.lock(id).await?;
    let repeat = sqlx::query!(
        "select id from ticket_messages where ticket_id = $1 and address = $2 and body = $3",
        ticket.id,
        forwarder,
        body
    );
    if repeat.fetch_optional(&mut *work.tx).await?.is_none() {
        let note = Draft {
            address: Some(forwarder),
            by_mail: true,
            internal: true,
            body: &body,
            ..Draft::default()
        };
        work.post(&mut ticket, note).await?;
        work.save(&ticket).await?;
    }
    work.commit().await
}
