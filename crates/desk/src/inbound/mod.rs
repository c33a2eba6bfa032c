//! Turns incoming mail into tickets and replies. A From header proves nothing: only a reply token
//! makes a mail count as a user's, and answers go only to stored addresses.

mod flat;
mod forwards;
pub mod html;
mod limits;
mod origin;
mod parse;
mod quotes;
mod text;
mod thread;

use chrono::Duration;
use origin::Origin;
use parse::{Cover, Mail};
use purser_domain::text_enum;
use purser_domain::ticket::{MAX_BODY_CHARS, TicketCategory, TicketFacts};
use purser_platform::messages::{Message, history};
use purser_platform::{Actor, Error, Portal, Result, turns};
use schemars::JsonSchema;
use serde::Serialize;
use thread::Thread;

use crate::access::Reader;
use crate::ticket::Ticket;
use crate::work::{Draft, Work};
use crate::{access, diagnosis};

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

/// How a mail reached the desk.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Direct,
    /// Forwarded by a consultant.
    Forwarded,
    /// Forwarded, but not known to be from the ticket's own people, who must not read it.
    ForTheDesk,
}

/// Files one mail, and is safe to repeat. `recipient` is the envelope's, if the server gives it.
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
    let turn = turns::for_mail(portal, actor).await?;
    let (raw, recipient) = (raw.to_vec(), recipient.map(str::to_owned));
    let parse =
        move || Mail::parse(&raw, recipient.as_deref()).map(|mail| (mail.is_forward(), mail));
    let (is_forward, mut mail) = turn.run(parse).await??;
    drop(turn);
    let mut thread = Thread::of(portal, &mail).await?;
    let sender = thread::reader_at(portal, &mail.sender).await?;
    let is_from_desk = match &thread {
        // A consultant may write from an address that the portal does not know.
        Some(thread) => thread.has_desks_token || !thread.includes(portal, &mail.sender).await?,
        None => sender.is_some_and(|user| user.is_staff),
    };
    let (mut cover, mut way) = (None, Way::Direct);
    // A bounce encloses a mail too.
    if is_forward && is_from_desk && !matches!(mail.origin, Origin::AutoReply | Origin::Ourselves) {
        let turn = turns::for_mail(portal, actor).await?;
        (cover, mail) = turn.run(move || (mail.unwrap_forward(), mail)).await?;
        if thread.is_none() {
            thread = Thread::of(portal, &mail).await?;
        }
        way = match &thread {
            None => Way::Forwarded,
            Some(thread) if cover.is_some() && thread.includes(portal, &mail.sender).await? => {
                Way::Forwarded
            }
            Some(_) => Way::ForTheDesk,
        };
        // Only the forwarder vouches for the sender of a forwarded mail.
        thread = thread
            .map(|thread| Thread { writer: thread.writer.filter(|_| cover.is_none()), ..thread });
    }
    let is_ignored =
        mail.origin == Origin::Ourselves || (mail.origin == Origin::AutoReply && thread.is_none());
    let answered = thread.as_ref().map(|thread| thread.ticket.id);
    let mut receipt = match is_ignored {
        true => MailReceipt { outcome: MailOutcome::Ignored, ticket: None },
        false => file(portal, actor, mail, thread, way).await?,
    };
    let cover = cover.filter(|cover| !cover.text.trim().is_empty() || !cover.files.is_empty());
    if let Some((id, cover)) = receipt.ticket.or(answered).zip(cover) {
        note_cover(portal, id, &cover).await?;
        if is_ignored {
            receipt = MailReceipt { outcome: MailOutcome::Added, ticket: Some(id) };
        }
    }
    Ok(receipt)
}

async fn file(
    portal: &Portal,
    actor: &Actor,
    mut mail: Mail,
    thread: Option<Thread>,
    way: Way,
) -> Result<MailReceipt> {
    let known = match &thread {
        Some(thread) => Some(thread.known(portal).await?),
        None => None,
    };
    let read = move || {
        let (fingerprint, (body, quoted)) = (mail.fingerprint(), mail.fit(known.as_ref()));
        let findings = if known.is_none() { diagnosis::of_stranger(&body) } else { Vec::new() };
        (mail, fingerprint, body, quoted, findings)
    };
    let (mail, fingerprint, body, quoted, findings) =
        turns::for_mail(portal, actor).await?.run(read).await?;
    let requester = access::owner_of(portal, &mail.sender).await?.map(|user| user.id);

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
        thread.is_none() || way != Way::Direct,
        work.now
    );
    let earlier = earlier.fetch_one(&mut *work.tx).await?;
    if earlier.ticket.is_some() {
        return Ok(MailReceipt { outcome: MailOutcome::Duplicate, ticket: earlier.ticket });
    }
    let (mut ticket, outcome) = match &thread {
        Some(thread) => (work.lock(thread.ticket.id).await?, MailOutcome::Added),
        None => {
            let guest = requester.is_none().then_some(&*mail.sender);
            let mut ticket = work.create(&mail.title(), requester, guest).await?;
            ticket.cause = findings.first().map(|finding| finding.cause);
            ticket.category = ticket.cause.map_or(TicketCategory::Other, TicketCategory::of);
            (ticket, MailOutcome::Opened)
        }
    };
    // An automatic answer changes nothing, but the desk should know that the user is away.
    let writer = thread.and_then(|thread| thread.writer);
    let is_automatic = match mail.origin {
        Origin::AutoReply => outcome == MailOutcome::Added,
        Origin::Program => writer.as_ref().is_some_and(|user| user.works_on(&ticket)),
        _ => false,
    };
    let writer = writer.filter(|_| !is_automatic);
    let by_staff = writer.as_ref().is_some_and(|user| user.works_on(&ticket));
    if !by_staff {
        work.require_room(&ticket).await?;
    }
    let facts = TicketFacts { findings, groups: Vec::new() };
    let draft = Draft {
        author: writer.as_ref().map(|user| user.id),
        address: writer.is_none().then_some(&mail.sender),
        by_staff,
        by_mail: true,
        internal: is_automatic || way == Way::ForTheDesk,
        body: &body,
        quoted: quoted.as_deref(),
        facts: Some(&facts).filter(|facts| !facts.findings.is_empty()),
        ..Draft::default()
    };
    let message = work.post(&mut ticket, draft).await?;
    let owner = draft.author.or(requester).or(work.filed_under(&ticket, &mail.sender).await?);
    for file in &mail.files {
        work.attach_mailed(&ticket, (message, owner), file).await?;
    }
    if let Some(consultant) = writer.as_ref().filter(|_| by_staff && !draft.internal) {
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
        _ if draft.internal => {
            work.mention_note(&ticket, message, owner.or(Some(Actor::system().id))).await?
        }
        _ => work.spread(&ticket, message).await?,
    }
    work.commit().await?;
    Ok(MailReceipt { outcome, ticket: Some(ticket.id) })
}

async fn greet(work: &mut Work, ticket: &mut Ticket, message: i64, mail: &Mail) -> Result<()> {
    let desk = work.desk.address.clone().unwrap_or_default().to_lowercase();
    let others =
        Vec::from_iter(mail.copies.iter().map(String::as_str).filter(|copy| *copy != desk));
    if !others.is_empty() {
        let event = Some(&history::copies_unanswered(Message::list(others)));
        let address = Some(&*mail.sender);
        let event = Draft { address, internal: true, event, ..Draft::default() };
        work.post(ticket, event).await?;
    }
    if mail.origin == Origin::Person {
        work.acknowledge(ticket, message).await?;
    }
    work.announce(ticket, message).await
}

/// Saves what a consultant wrote above a forwarded mail as an internal note.
async fn note_cover(portal: &Portal, id: i64, cover: &Cover) -> Result<()> {
    let text = Some(cover.text.trim()).filter(|text| !text.is_empty()).unwrap_or("(no text)");
    let body: String = text.chars().take(MAX_BODY_CHARS).collect();
    let owner = access::owner_of(portal, &cover.sender).await?.map(|user| user.id);
    let mut work = Work::begin(portal).await?;
    let mut ticket = work.lock(id).await?;
    let repeat = sqlx::query!(
        "select id from ticket_messages where ticket_id = $1 and address = $2 and body = $3",
        ticket.id,
        cover.sender,
        body
    );
    if repeat.fetch_optional(&mut *work.tx).await?.is_none() {
        work.require_room(&ticket).await?;
        let note = Draft {
            address: Some(&cover.sender),
            by_mail: true,
            internal: true,
            body: &body,
            ..Draft::default()
        };
        let note = work.post(&mut ticket, note).await?;
        for file in &cover.files {
            work.attach_mailed(&ticket, (note, owner), file).await?;
        }
        work.save(&ticket).await?;
        work.mention_note(&ticket, note, owner.or(Some(Actor::system().id))).await?;
    }
    work.commit().await
}
