//! Merges two tickets, and undoes merges. Messages move unchanged, so internal notes stay internal.

use purser_domain::ticket::{TicketPriority, TicketState};
use purser_domain::why::Cause;
use purser_domain::{ProjectId, UserId};
use purser_platform::messages::history;
use purser_platform::{Actor, Error, Portal, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use crate::access::Reader;
use crate::ticket::Ticket;
use crate::work::Work;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct TicketMerge {
    /// The ticket that stays.
    pub into: i64,
    /// Needed where different people read the two: all of them will read all of it.
    #[serde(default)]
    pub join_readers: bool,
}

/// The values from before a merge, kept so that it can be undone.
#[derive(Debug, Serialize, Deserialize)]
struct Before {
    /// This and `owed_from` are the merged ticket's. The rest are from the ticket that stays.
    state: TicketState,
    owed_from: Option<i64>,
    askers: Vec<UserId>,
    copies: Vec<UserId>,
    has_guest: bool,
    project: Option<ProjectId>,
    shared: bool,
    assignee: Option<UserId>,
    priority: TicketPriority,
    cause: Option<Cause>,
    tags: Vec<String>,
}

/// Names everyone who would read both conversations after a merge.
pub async fn readers_after(
    portal: &Portal,
    actor: &Actor,
    id: i64,
    into: i64,
) -> Result<Vec<String>> {
    let reader = Reader::of(portal, actor).await?;
    let mut work = Work::begin(portal).await?;
    let [old, mut kept] = work.lock_pair(&reader, id, into).await?;
    absorb(&mut kept, &old);
    work.names_of_readers(&kept).await
}

pub async fn merge(portal: &Portal, actor: &Actor, id: i64, merge: &TicketMerge) -> Result<()> {
    let reader = Reader::of(portal, actor).await?;
    let mut work = Work::begin(portal).await?;
    let [mut old, mut kept] = work.lock_pair(&reader, id, merge.into).await?;
    let (differ, before) = (readers(&old) != readers(&kept), Before::of(&old, &kept));
    absorb(&mut kept, &old);
    if differ && !merge.join_readers {
        let message = format!(
            "Different people read these tickets, and {} would read both. Confirm that they may, or answer the tickets together instead",
            work.names_of_readers(&kept).await?.join(", ")
        );
        return Err(Error::conflict("different_readers", "join_readers", message));
    }
    if old.state < kept.state {
        kept.enter(old.state, &work.desk, work.now);
    }
    if old.owed_from.is_some() {
        let worked = kept.worked(&work.desk, work.now);
        kept.owed_from.get_or_insert(worked);
    }
    let text = history::merged(old.id, &old.subject);
    let event = work.tell(&mut kept, reader.id, &text).await?;
    let moved = sqlx::query!(
        "with earlier as (update tickets set merged_into = $2 where merged_into = $1 returning id),
        moved as (update ticket_messages set ticket_id = $2 where ticket_id = $1 returning id)
        insert into ticket_merges (ticket_id, into_id, event_id, messages, earlier, before)
        values ($1, $2, $3, array(select id from moved), array(select id from earlier), $4)",
        old.id,
        kept.id,
        event,
        Json(before) as _
    );
    moved.execute(&mut *work.tx).await?;
    old.enter(TicketState::Resolved, &work.desk, work.now);
    old.merged_into = Some(kept.id);
    work.save(&old).await?;
    work.save(&kept).await?;
    work.commit().await
}

/// Undoes the merge of ticket `id`. It gets back its messages, and what its people wrote since.
pub async fn undo(portal: &Portal, actor: &Actor, id: i64) -> Result<()> {
    let reader = Reader::of(portal, actor).await?;
    let mut work = Work::begin(portal).await?;
    let mut kept = work.lock_for(&reader, id).await?;
    reader.require_work_on(&kept)?;
    let refusal = |message| Error::Conflict { code: "cannot_unmerge", field: None, message };
    let by_hand = "Split the ticket, and remove those who should not read it";
    let merge = sqlx::query!(
        r#"delete from ticket_merges where ticket_id = $1
        returning event_id, messages, earlier, before as "before: Json<Before>",
            (select ticket_id from ticket_merges where into_id = $2
                order by event_id desc limit 1) as last"#,
        id,
        kept.id
    );
    let merge = match merge.fetch_optional(&mut *work.tx).await? {
        None if kept.id == id => Err(format!("Ticket {id} is not merged into another")),
        Some(merge) if merge.last == Some(id) => Ok(merge),
        None => Err(format!("It is not recorded what ticket {id} held. {by_hand}")),
        Some(merge) => {
            Err(format!("First undo the later merge, of ticket {}", merge.last.unwrap_or(kept.id)))
        }
    };
    let merge = merge.map_err(refusal)?;
    let (mut old, mut gone) = (Ticket::load(&mut work.tx, id).await?, kept.people());
    merge.before.restore(&mut kept, &old);
    gone.retain(|user| !kept.askers.contains(user) && !kept.copies.contains(user));
    let moved = sqlx::query!(
        r#"with earlier as (update tickets set merged_into = $2 where id = any($3)),
        -- It names the other ticket's subject.
        hidden as (update ticket_messages set internal = true where id = $5)
        update ticket_messages set ticket_id = $2
        where ticket_id = $1 and (id = any($4) or (id > $5 and not is_event and not by_staff
            and (author_id = any($6) or address = $7
                or address in (select lower(email) from users where id = any($6) and email_verified))))
        returning id > $5 and not internal as "is_new!""#,
        kept.id,
        old.id,
        &merge.earlier,
        &merge.messages,
        merge.event_id,
        &gone as _,
        old.address.as_ref().filter(|_| old.address != kept.address)
    );
    let has_news = moved.fetch_all(&mut *work.tx).await?.iter().any(|row| row.is_new);
    let is_asked = kept.requester.is_some() || kept.address.is_some();
    if !is_asked
        || work.public_messages(&old).await?.is_empty()
        || work.public_messages(&kept).await?.is_empty()
    {
        return Err(refusal(format!(
            "One of the two has lost its messages or its requester since. {by_hand}"
        )));
    }
    old.merged_into = None;
    old.enter(if has_news { TicketState::Open } else { merge.before.state }, &work.desk, work.now);
    old.owed_from = merge.before.owed_from.or(has_news.then_some(old.worked_seconds));
    work.tell(&mut old, reader.id, &history::merge_into_undone(kept.id)).await?;
    work.tell(&mut kept, reader.id, &history::merge_of_undone(id)).await?;
    work.save(&old).await?;
    work.save(&kept).await?;
    work.withdraw_from(&gone).await?;
    work.commit().await
}

impl Work {
    /// Locks the ticket that goes and the one that stays, if one ticket can keep all their readers.
    async fn lock_pair(&mut self, reader: &Reader, id: i64, into: i64) -> Result<[Ticket; 2]> {
        reader.require_work_on(&Ticket::find(&mut self.tx, reader, id).await?)?;
        let another = || Error::invalid("into", "Give the number of another ticket");
        let both = match self.lock_several(reader, &[id, into]).await {
            Err(Error::NotFound(_)) => return Err(another()),
            both => both?,
        };
        let [old, kept] = <[Ticket; 2]>::try_from(both).map_err(|_| another())?;
        if old.address.is_some() && kept.address.is_some() && old.address != kept.address {
            let message =
                "Both come from different people without an account. Answer them together instead";
            return Err(Error::conflict("different_guests", "into", message.to_owned()));
        }
        if old.shared && kept.shared && old.project != kept.project {
            let message = "They are shared with different projects, and one would lose its ticket. Stop sharing one, or answer them together instead";
            return Err(Error::conflict("different_projects", "into", message.to_owned()));
        }
        Ok([old, kept])
    }

    async fn names_of_readers(&mut self, ticket: &Ticket) -> Result<Vec<String>> {
        let names = sqlx::query_scalar!(
            r#"select array_remove(array(select name from users where id = any($1) order by name)
                || array[$2, (select 'the members of ' || name from projects where id = $3)], null)
                as "names!""#,
            &ticket.people() as _,
            ticket.address,
            ticket.shared_with() as _
        );
        Ok(names.fetch_one(&mut *self.tx).await?)
    }
}

fn readers(ticket: &Ticket) -> impl PartialEq + use<> {
    let mut people = ticket.people();
    people.sort_unstable();
    (people, ticket.address.clone(), ticket.shared_with())
}

fn join<T: Ord + Clone>(all: &mut Vec<T>, more: &[T]) {
    all.extend_from_slice(more);
    all.sort_unstable();
    all.dedup();
}

fn absorb(kept: &mut Ticket, old: &Ticket) {
    join(&mut kept.askers, &old.askers);
    join(&mut kept.copies, &old.copies);
    if !old.is_spam() {
        join(&mut kept.tags, &old.tags);
        kept.clear_spam();
    }
    if old.shared || kept.project.is_none() {
        (kept.project, kept.shared) = (old.project, old.shared);
    }
    kept.requester = kept.requester.or(old.requester);
    kept.address = kept.address.take().or(old.address.clone());
    kept.assignee = kept.assignee.or(old.assignee);
    kept.priority = kept.priority.min(old.priority);
    kept.cause = kept.cause.or(old.cause);
    kept.settle_people();
}

impl Before {
    fn of(old: &Ticket, kept: &Ticket) -> Self {
        let Ticket { askers, copies, project, shared, assignee, priority, cause, tags, .. } =
            kept.clone();
        let (state, owed_from, has_guest) = (old.state, old.owed_from, kept.address.is_some());
        Self {
            state,
            owed_from,
            askers,
            copies,
            has_guest,
            project,
            shared,
            assignee,
            priority,
            cause,
            tags,
        }
    }

    /// Takes back what came from `old`. What was changed since stays.
    fn restore(&self, kept: &mut Ticket, old: &Ticket) {
        let mut promoted = self.copies.clone();
        promoted.retain(|user| kept.askers.contains(user));
        kept.askers.retain(|user| self.askers.contains(user) || !old.askers.contains(user));
        kept.copies.retain(|user| self.copies.contains(user) || !old.copies.contains(user));
        join(&mut kept.copies, &promoted);
        kept.tags.retain(|tag| self.tags.contains(tag) || !old.tags.contains(tag));
        kept.address.take_if(|_| !self.has_guest);
        if kept.project == old.project && (old.shared || self.project.is_none()) {
            (kept.project, kept.shared) = (self.project, self.shared && kept.shared);
        }
        if kept.assignee == old.assignee {
            kept.assignee = self.assignee;
        }
        if kept.priority == old.priority {
            kept.priority = self.priority;
        }
        if kept.cause == old.cause {
            kept.cause = self.cause;
        }
        kept.settle_people();
    }
}
