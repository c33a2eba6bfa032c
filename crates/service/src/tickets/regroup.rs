//! Merges two tickets, or splits one. Messages move as they are, so a note stays a note.

use purser_domain::ticket::{MAX_SUBJECT_CHARS, TicketState};
use schemars::JsonSchema;
use serde::Deserialize;

use super::access::Reader;
use super::ticket::Ticket;
use super::work::Work;
use crate::checks::Checks;
use crate::{Actor, Error, Portal, Result};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct TicketMerge {
    /// The ticket that stays.
    pub into: i64,
    /// Needed where different people read the two: all of them will read all of it.
    #[serde(default)]
    pub join_readers: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct TicketSplit {
    /// Of the new ticket.
    pub subject: String,
    /// The ids of those that move there.
    pub messages: Vec<i64>,
}

pub async fn merge(portal: &Portal, actor: &Actor, id: i64, merge: &TicketMerge) -> Result<()> {
    let reader = Reader::of(portal, actor).await?;
    let mut work = Work::begin(portal).await?;
    reader.require_work_on(&Ticket::find(&mut work.tx, &reader, id).await?)?;
    let another = || Error::invalid("into", "Give the number of another ticket");
    let both = match work.lock_several(&reader, &[id, merge.into]).await {
        Err(Error::NotFound(_)) => return Err(another()),
        both => both?,
    };
    let [mut old, mut kept] = <[Ticket; 2]>::try_from(both).map_err(|_| another())?;
    if old.address.is_some() && kept.address.is_some() && old.address != kept.address {
        let message =
            "Both come from different people without an account. Answer them together instead";
        return Err(Error::conflict("different_guests", "into", message.to_owned()));
    }
    if readers(&old) != readers(&kept) && !merge.join_readers {
        let message = "Different people read these tickets. Confirm that they may read each other's messages, or answer them together instead";
        return Err(Error::conflict("different_readers", "join_readers", message.to_owned()));
    }

    let moved = sqlx::query!(
        "with earlier as (update tickets set merged_into = $2 where merged_into = $1)
        update ticket_messages set ticket_id = $2 where ticket_id = $1",
        old.id,
        kept.id
    );
    moved.execute(&mut *work.tx).await?;
    absorb(&mut kept, &old);
    if old.state < kept.state {
        kept.enter(old.state, &work.desk, work.now);
    }
    if old.owed_from.is_some() {
        let worked = kept.worked(&work.desk, work.now);
        kept.owed_from.get_or_insert(worked);
    }
    let text = format!("Merged ticket {}, \"{}\", into this one", old.id, old.subject);
    work.tell(&mut kept, reader.id, &text).await?;
    old.enter(TicketState::Resolved, &work.desk, work.now);
    old.merged_into = Some(kept.id);
    work.save(&old).await?;
    work.save(&kept).await?;
    work.commit().await
}

fn readers(it: &Ticket) -> impl PartialEq + use<> {
    let mut people = [&it.askers[..], &it.copies[..]].concat();
    people.sort_unstable();
    (people, it.address.clone(), it.project.filter(|_| it.shared))
}

fn absorb(kept: &mut Ticket, old: &Ticket) {
    fn join<T: Ord + Clone>(all: &mut Vec<T>, more: &[T]) {
        all.extend_from_slice(more);
        all.sort_unstable();
        all.dedup();
    }
    join(&mut kept.askers, &old.askers);
    join(&mut kept.copies, &old.copies);
    if !old.is_spam() {
        join(&mut kept.tags, &old.tags);
    }
    kept.copies.retain(|it| !kept.askers.contains(it));
    kept.address = kept.address.take().or(old.address.clone());
    kept.assignee = kept.assignee.or(old.assignee).filter(|it| !kept.askers.contains(it));
    kept.priority = kept.priority.min(old.priority);
    kept.cause = kept.cause.or(old.cause);
}

/// Gives the new ticket's number. It has the same readers.
pub async fn split(portal: &Portal, actor: &Actor, id: i64, split: &TicketSplit) -> Result<i64> {
    let reader = Reader::of(portal, actor).await?;
    let mut work = Work::begin(portal).await?;
    let mut old = work.lock_for(&reader, id).await?;
    reader.require_work_on(&old)?;
    let public = sqlx::query_scalar!(
        "select id from ticket_messages where ticket_id = $1 and not internal and not is_event",
        old.id
    );
    let public = public.fetch_all(&mut *work.tx).await?;
    let moving = public.iter().filter(|it| split.messages.contains(it)).count();
    Checks::default()
        .written(
            "subject",
            &super::one_line(&split.subject),
            "Enter the new ticket's subject",
            MAX_SUBJECT_CHARS,
        )
        .that(moving > 0, "messages", "Choose at least one message that is no internal note")
        .that(
            moving < public.len(),
            "messages",
            "Leave at least one message that is no internal note",
        )
        .finish()?;

    let mut new = work.create(&split.subject, old.requester, old.address.as_deref()).await?;
    (new.askers, new.copies) = (old.askers.clone(), old.copies.clone());
    (new.project, new.shared, new.priority) = (old.project, old.shared, old.priority);
    let moved = sqlx::query!(
        "update ticket_messages set ticket_id = $2 where ticket_id = $1 and id = any($3) and not is_event",
        old.id,
        new.id,
        &split.messages
    );
    moved.execute(&mut *work.tx).await?;
    let (from, to) = (old.id, new.id);
    work.tell(&mut old, reader.id, &format!("Moved a part to ticket {to}")).await?;
    let event = work.tell(&mut new, reader.id, &format!("Split this from ticket {from}")).await?;
    work.save(&old).await?;
    work.save(&new).await?;
    work.spread(&new, event).await?;
    work.commit().await?;
    Ok(to)
}
