//! Checks whether the help desk's mail reaches its recipients.

use purser_domain::amount::grouped;
use purser_platform::messages::history;
use purser_platform::notices::Topic;
use purser_platform::{Actor, Portal, Power, Result, mail};
use sqlx::PgConnection;

use crate::access::Reader;
use crate::ticket::Ticket;
use crate::work::Work;

const MAX_SENTENCES: usize = 5;

/// Explains which requesters get no mail about a consultant's reply to these tickets, and why.
pub async fn not_mailed(portal: &Portal, actor: &Actor, ids: &[i64]) -> Result<Option<String>> {
    let (reader, is_on) = (Reader::of(portal, actor).await?, mail::is_on(portal).await?);
    let db = &mut *portal.db.acquire().await?;
    let mut tickets = Vec::new();
    for id in ids {
        tickets.push(Ticket::find(db, &reader, *id).await?);
    }
    tickets.retain(|ticket| reader.works_on(ticket));
    let mut sentences = Vec::new();
    if !is_on && !tickets.is_empty() {
        sentences.push("No mail went, because mail is switched off.".to_owned());
        let guests = tickets
            .iter()
            .filter(|ticket| ticket.askers.is_empty())
            .flat_map(|ticket| &ticket.address);
        sentences.extend(guests.map(|guest| {
            format!(
                "{guest} has no account and cannot see the reply, so reach them in another way."
            )
        }));
    }
    let people = sqlx::query!(
        r#"select name, retired, email is not null and email_verified as "has_address!",
            (select delivery from notice_preferences where user_id = id and topic = $3)
        from users u
        where id = any($1) or (retired and email_verified and lower(email) = any($2)
            and not exists (select from users
                where lower(email) = lower(u.email) and email_verified and not retired))
        order by name"#,
        &Vec::from_iter(tickets.iter().flat_map(|ticket| ticket.askers.iter().map(|user| user.0))),
        &Vec::from_iter(tickets.iter().filter_map(|ticket| ticket.address.clone())),
        Topic::Ticket.as_str()
    );
    for person in people.fetch_all(db).await? {
        let why = match person.delivery.as_deref() {
            _ if person.retired => "whose account is disabled. They cannot see the reply",
            _ if !is_on => continue,
            _ if !person.has_address => {
                "who has no verified address. They see the reply in the portal"
            }
            Some("never") => "who wants none about tickets. They see the reply in the portal",
            Some("daily") => "who hears of the reply in their daily digest",
            _ => continue,
        };
        sentences.push(format!("No mail went to {}, {why}.", person.name));
    }
    if sentences.len() > MAX_SENTENCES + 1 {
        let more = grouped(sentences.split_off(MAX_SENTENCES).len() as i64);
        sentences.push(format!("{more} more people got no mail."));
    }
    Ok(Some(sentences.join(" ")).filter(|text| !text.is_empty()))
}

/// Returns false if a queued letter's recipient has since lost access to its ticket.
pub async fn is_still_read(db: &mut PgConnection, letter: i64) -> Result<bool> {
    let is_read = sqlx::query_scalar!(
        r#"select case when user_id is not null then reads_ticket(user_id, named.id, $2)
            else (select address from tickets where id = coalesce(named.merged_into, named.id))
                is not distinct from recipient end as "is_read!"
        from outbox o join tickets named on named.id = substring(thread from '^ticket (\d+)$')::bigint
        where o.id = $1"#,
        letter,
        &Power::Advise.roles() as _
    );
    Ok(is_read.fetch_optional(db).await?.unwrap_or(true))
}

/// Warns the desk that the mail server refused a letter. Ignores a `thread` that is no ticket's.
pub async fn note_refusal(portal: &Portal, thread: Option<&str>, to: &str) -> Result<()> {
    let Some(id) = thread.and_then(|thread| thread.strip_prefix("ticket ")?.parse().ok()) else {
        return Ok(());
    };
    let mut work = Work::begin(portal).await?;
    // A warning by mail could be refused in turn.
    work.sends_mail = false;
    let mut ticket = work.lock(id).await?;
    let text = history::mail_refused(to);
    let event = work.log(&mut ticket, Actor::system().id, &text).await?;
    work.warn(&ticket, event, history::warning(text)).await?;
    work.commit().await
}
