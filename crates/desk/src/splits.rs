//! Moves messages to a ticket of their own, which belongs to those who wrote them.

use purser_domain::UserId;
use purser_domain::ticket::MAX_SUBJECT_CHARS;
use purser_platform::checks::Checks;
use purser_platform::messages::history;
use purser_platform::{Actor, Portal, Power, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::access;
use crate::access::Reader;
use crate::ticket::Ticket;
use crate::work::Work;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct TicketSplit {
    /// Of the new ticket.
    pub subject: String,
    /// The ids of those that move there.
    pub messages: Vec<i64>,
    /// A user name. By default, whoever wrote the first of them.
    pub requester: Option<String>,
}

/// Splits messages off into a new ticket, and returns its number.
pub async fn split(portal: &Portal, actor: &Actor, id: i64, split: &TicketSplit) -> Result<i64> {
    let reader = Reader::of(portal, actor).await?;
    reader.require_work_on(&Ticket::find(&mut *portal.db.acquire().await?, &reader, id).await?)?;
    let chosen = match &split.requester {
        Some(name) => Some(access::requester(portal, name).await?.id),
        None => None,
    };
    let mut work = Work::begin(portal).await?;
    let mut old = work.lock_for(&reader, id).await?;
    reader.require_work_on(&old)?;
    let subject = crate::one_line(&split.subject);
    let mut new = work.create(&subject, old.requester, old.address.as_deref()).await?;
    let moved = sqlx::query!(
        "update ticket_messages set ticket_id = $2 where ticket_id = $1 and id = any($3) and not is_event",
        old.id,
        new.id,
        &split.messages
    );
    moved.execute(&mut *work.tx).await?;
    let [moved, left] = [work.public_messages(&new).await?, work.public_messages(&old).await?];
    Checks::default()
        .written("subject", &subject, "Enter the new ticket's subject", MAX_SUBJECT_CHARS)
        .that(!moved.is_empty(), "messages", "Choose at least one message that is no internal note")
        .that(!left.is_empty(), "messages", "Leave at least one message that is no internal note")
        .finish()?;

    (new.askers, new.copies) = (old.askers.clone(), old.copies.clone());
    (new.project, new.shared, new.priority) = (old.project, old.shared, old.priority);
    work.give_to_writers(&old, &mut new, chosen).await?;
    let (from, to) = (old.id, new.id);
    work.tell(&mut old, reader.id, &history::split_to(to)).await?;
    let event = work.tell(&mut new, reader.id, &history::split_from(from)).await?;
    work.save(&old).await?;
    work.save(&new).await?;
    work.spread(&new, event).await?;
    work.commit().await?;
    Ok(to)
}

impl Work {
    pub(crate) async fn public_messages(&mut self, ticket: &Ticket) -> Result<Vec<i64>> {
        let ids = sqlx::query_scalar!(
            "select id from ticket_messages where ticket_id = $1 and not internal and not is_event",
            ticket.id
        );
        Ok(ids.fetch_all(&mut *self.tx).await?)
    }

    /// Narrows the readers of `new` to its writers, unless all who asked in `old` are among them.
    async fn give_to_writers(
        &mut self,
        old: &Ticket,
        new: &mut Ticket,
        chosen: Option<UserId>,
    ) -> Result<()> {
        // A consultant may have written a first message on someone's behalf, and a From counts only
        // for those who read the ticket anyway.
        let rows = sqlx::query!(
            r#"select address, (select min(u.id) from users u
                where case when author_id is null
                    then u.id = any($2) and email_verified and lower(email) = address
                    else u.id = author_id and (u.id = any($2) or not exists (
                        select from user_roles where user_id = u.id and role = any($3))) end)
                as "user: UserId"
            from ticket_messages
            where ticket_id = $1 and not internal and not by_staff order by id"#,
            new.id,
            &old.people() as _,
            &Power::Advise.roles() as _
        );
        let rows = rows.fetch_all(&mut *self.tx).await?;
        let mut writers =
            Vec::from_iter(chosen.into_iter().chain(rows.iter().filter_map(|row| row.user)));
        let mut guest =
            old.address.clone().filter(|_| rows.iter().any(|row| row.address == old.address));
        if let Some(address) = &old.address
            && let Some(user) = self.filed_under(old, address).await?
        {
            // They are one person.
            writers.extend(guest.as_ref().map(|_| user));
            guest = writers.contains(&user).then(|| address.clone());
        }
        let is_all = old.askers.iter().all(|user| writers.contains(user)) && guest == old.address;
        if writers.is_empty() && guest.is_none() {
            return Ok(());
        }
        if !is_all {
            new.askers.retain(|user| writers.contains(user));
            (new.copies, new.address, new.shared) = (Vec::new(), guest, false);
        }
        new.requester = writers.first().copied();
        new.askers.extend(new.requester.filter(|user| !new.askers.contains(user)));
        new.copies.extend(writers);
        new.copies.sort_unstable();
        new.copies.dedup();
        new.settle_people();
        let membership = sqlx::query!(
            "select from memberships where project_id = $1 and user_id = any($2) limit 1",
            new.project as _,
            &new.askers as _
        );
        let is_theirs = new.shared || membership.fetch_optional(&mut *self.tx).await?.is_some();
        new.project = new.project.filter(|_| is_theirs);
        Ok(())
    }
}
