//! Changes a ticket, or many at once: its state, its readers, and what the desk sorts by.

use purser_domain::ticket::{MAX_SUBJECT_CHARS, TicketCategory, TicketPriority, TicketState};
use purser_domain::why::Cause;
use purser_domain::{ProjectId, UserId};
use purser_platform::checks::Checks;
use purser_platform::messages::{Message, history};
use purser_platform::{Actor, Error, Portal, Power, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::access::Reader;
use crate::ticket::Ticket;
use crate::work::Work;
use crate::{access, one_line, open};

const MAX_AT_ONCE: usize = 200;
const MAX_TAGS: usize = 20;

/// What is left out stays as it is. The requester may change the first five.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TicketChange {
    pub state: Option<TicketState>,
    pub subject: Option<String>,
    /// All user names.
    pub copies: Option<Vec<String>>,
    pub project: Option<String>,
    pub shared: Option<bool>,
    /// A consultant's name, or an empty text for nobody.
    pub assignee: Option<String>,
    pub priority: Option<TicketPriority>,
    pub category: Option<TicketCategory>,
    /// One of the explainer's causes, or an empty text for none.
    pub cause: Option<String>,
    /// All of them.
    pub tags: Option<Vec<String>>,
    pub add_tag: Option<String>,
    /// The user who sent a ticket from an unknown address, and can then read it. Or one of several
    /// who asked.
    pub requester: Option<String>,
    /// Someone who asked or is in copy, and is to lose the ticket: a user name, or the address of
    /// someone without an account.
    pub remove_reader: Option<String>,
}

/// The users and the project that a change names, looked up.
#[derive(Default)]
struct Resolved {
    copies: Option<Vec<UserId>>,
    project: Option<ProjectId>,
    assignee: Option<Actor>,
    requester: Option<Actor>,
}

pub async fn change(portal: &Portal, actor: &Actor, id: i64, change: &TicketChange) -> Result<()> {
    let reader = Reader::of(portal, actor).await?;
    let seen = Ticket::find(&mut *portal.db.acquire().await?, &reader, id).await?;
    change.require_right(&reader, &seen)?;
    let mut resolved = change.resolve(portal).await?;
    if let Some(name) = &change.project {
        let requester = access::person_by_id(portal, seen.requester.unwrap_or(UserId(0))).await?;
        let requester = requester.unwrap_or_else(Actor::system);
        resolved.project = Some(open::own_project(portal, &requester, name).await?);
    }
    let mut work = Work::begin(portal).await?;
    let ticket = work.lock_for(&reader, id).await?;
    change.require_right(&reader, &ticket)?;
    work.apply(&reader, ticket, change, &resolved).await?;
    work.commit().await
}

/// Applies one change to several tickets: to all of them, or to none.
pub async fn change_all(
    portal: &Portal,
    actor: &Actor,
    ids: &[i64],
    change: &TicketChange,
) -> Result<()> {
    let reader = Reader::staff(portal, actor).await?;
    let one_by_one = "Change the subject and the readers of one ticket at a time";
    Checks::default().that(!change.edits_subject_or_readers(), "change", one_by_one).finish()?;
    let resolved = change.resolve(portal).await?;
    let mut work = Work::begin(portal).await?;
    for ticket in work.lock_several(&reader, ids).await? {
        work.apply(&reader, ticket, change, &resolved).await?;
    }
    work.commit().await
}

/// Names the people to whom a ticket can be assigned.
pub async fn consultants(portal: &Portal, actor: &Actor) -> Result<Vec<String>> {
    Reader::staff(portal, actor).await?;
    let names = sqlx::query_scalar!(
        "select name from users
        where not retired and id in (select user_id from user_roles where role = any($1))
        order by name",
        &Power::Advise.roles() as _
    );
    Ok(names.fetch_all(&portal.db).await?)
}

pub(crate) fn require_right_to(state: TicketState, reader: &Reader, ticket: &Ticket) -> Result<()> {
    match state {
        TicketState::Open => Ok(()),
        TicketState::Resolved if reader.asked(ticket) => Ok(()),
        _ => reader.require_work_on(ticket),
    }
}

impl TicketChange {
    fn edits_subject_or_readers(&self) -> bool {
        self.subject.is_some()
            || self.copies.is_some()
            || self.project.is_some()
            || self.shared.is_some()
            || self.requester.is_some()
            || self.remove_reader.is_some()
    }

    fn require_right(&self, reader: &Reader, ticket: &Ticket) -> Result<()> {
        let sorts = self.priority.is_some() || self.category.is_some() || self.cause.is_some();
        let tags = self.tags.is_some() || self.add_tag.is_some();
        let people = [&self.assignee, &self.requester, &self.remove_reader];
        if sorts || tags || people.iter().any(|name| name.is_some()) {
            reader.require_work_on(ticket)?;
        }
        if self.edits_subject_or_readers() && !reader.is_staff && !reader.asked(ticket) {
            return Err(Error::Forbidden("Only its requester or the help desk can change this."));
        }
        self.state.map_or(Ok(()), |state| require_right_to(state, reader, ticket))
    }

    async fn resolve(&self, portal: &Portal) -> Result<Resolved> {
        let mut checks = Checks::default();
        if let Some(subject) = &self.subject {
            checks.written("subject", &one_line(subject), "Enter a subject", MAX_SUBJECT_CHARS);
        }
        let is_tag = |tag: &String| {
            (1..=40).contains(&tag.chars().count())
                && tag.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
        };
        let are_tags = self.tags.iter().flatten().chain(&self.add_tag).all(is_tag);
        let is_cause = |cause: &String| cause.is_empty() || cause.parse::<Cause>().is_ok();
        checks
            .that(
                are_tags,
                "tags",
                "Give each tag as one word of at most 40 letters, digits and dashes",
            )
            .that(
                self.cause.as_ref().is_none_or(is_cause),
                "cause",
                "Choose one of the explainer's causes",
            )
            .finish()?;
        let mut resolved = Resolved::default();
        if let Some(names) = &self.copies {
            resolved.copies = Some(access::in_copy(portal, names).await?);
        }
        if let Some(name) = self.assignee.as_deref().filter(|name| !name.is_empty()) {
            let found = access::person(portal, name).await?.filter(|user| user.can(Power::Advise));
            let remedy =
                || Error::invalid("assignee", "Choose someone of the help desk, or a manager");
            resolved.assignee = Some(found.ok_or_else(remedy)?);
        }
        if let Some(name) = &self.requester {
            resolved.requester = Some(access::requester(portal, name).await?);
        }
        Ok(resolved)
    }
}

impl Work {
    pub(crate) async fn lock_several(
        &mut self,
        reader: &Reader,
        ids: &[i64],
    ) -> Result<Vec<Ticket>> {
        let remedy = format!("Choose 1 to {MAX_AT_ONCE} tickets");
        Checks::default().that((1..=MAX_AT_ONCE).contains(&ids.len()), "ids", remedy).finish()?;
        self.lock_all(ids).await?;
        let mut tickets: Vec<Ticket> = Vec::new();
        for id in ids {
            let ticket = self.lock_for(reader, *id).await?;
            reader.require_work_on(&ticket)?;
            if tickets.iter().all(|other| other.id != ticket.id) {
                tickets.push(ticket);
            }
        }
        Ok(tickets)
    }

    async fn apply(
        &mut self,
        reader: &Reader,
        mut ticket: Ticket,
        change: &TicketChange,
        resolved: &Resolved,
    ) -> Result<()> {
        let before = ticket.clone();
        ticket.subject = change.subject.as_deref().map_or(ticket.subject, one_line);
        if let Some(requester) = &resolved.requester {
            self.make_requester(reader.id, &mut ticket, requester).await?;
        }
        ticket.copies = resolved.copies.clone().unwrap_or(ticket.copies);
        ticket.copies.retain(|user| !ticket.askers.contains(user));
        ticket.project = resolved.project.or(ticket.project);
        ticket.shared = change.shared.unwrap_or(ticket.shared);
        ticket.priority = change.priority.unwrap_or(ticket.priority);
        ticket.category = change.category.unwrap_or(ticket.category);
        ticket.cause = change.cause.as_ref().map_or(ticket.cause, |cause| cause.parse().ok());
        if change.assignee.is_some() {
            ticket.assignee = resolved.assignee.as_ref().map(|user| user.id);
        }
        let tags = change.tags.as_ref().unwrap_or(&before.tags).iter().chain(&change.add_tag);
        ticket.tags = tags.map(|tag| tag.to_lowercase()).collect();
        ticket.tags.sort_unstable();
        ticket.tags.dedup();
        let is_filed = before.requester.is_none() && ticket.requester.is_some();
        let state = match change.state {
            None if ticket.is_spam() && is_filed => Some(TicketState::Open),
            None if ticket.is_spam() => Some(TicketState::Resolved),
            state => state,
        };
        if is_filed || state.is_some_and(|state| state != TicketState::Resolved) {
            ticket.clear_spam();
        }
        let is_own = ticket.assignee.is_some_and(|user| ticket.askers.contains(&user));
        Checks::default()
            .that(ticket.tags.len() <= MAX_TAGS, "tags", format!("Give at most {MAX_TAGS} tags"))
            .that(
                !ticket.shared || ticket.project.is_some(),
                "project",
                "Choose the project to share it with",
            )
            .that(!is_own, "assignee", "Choose someone other than the requester")
            .finish()?;

        self.record(reader.id, &before, &mut ticket, resolved).await?;
        if let Some(name) = &change.remove_reader {
            self.remove_reader(reader.id, &mut ticket, name.trim()).await?;
        }
        if let Some(state) = state.filter(|state| *state != ticket.state) {
            ticket.enter(state, &self.desk, self.now);
            if state == TicketState::Open && !reader.works_on(&ticket) {
                ticket.owed_from.get_or_insert(ticket.worked_seconds);
            }
            let text = match state {
                TicketState::Open => history::reopened(),
                TicketState::Waiting => history::waits_for_requester(),
                TicketState::Resolved => history::resolved(),
            };
            let event = self.tell(&mut ticket, reader.id, &text).await?;
            self.spread(&ticket, event).await?;
        }
        self.save(&ticket).await?;
        let mut gone = before.people();
        gone.retain(|user| !ticket.askers.contains(user) && !ticket.copies.contains(user));
        self.withdraw_from(&gone).await
    }

    /// Puts what has changed in the history, and tells those who are new to the ticket.
    async fn record(
        &mut self,
        by: UserId,
        before: &Ticket,
        ticket: &mut Ticket,
        resolved: &Resolved,
    ) -> Result<()> {
        if ticket.subject != before.subject {
            self.tell(ticket, by, &history::subject_changed(&before.subject)).await?;
        }
        if ticket.shared != before.shared || (ticket.shared && ticket.project != before.project) {
            let text = if ticket.shared { history::shared() } else { history::unshared() };
            self.tell(ticket, by, &text).await?;
        }
        if ticket.copies != before.copies {
            let event = self.tell(ticket, by, &history::copies_changed()).await?;
            let mut added = ticket.copies.clone();
            added.retain(|user| !before.copies.contains(user) && *user != by);
            self.introduce(ticket, &added, event, history::you_are_in_copy).await?;
        }
        if ticket.assignee != before.assignee {
            let line = resolved
                .assignee
                .as_ref()
                .map_or(history::unassigned(), |user| history::assigned(&user.name));
            let event = self.log(ticket, by, &line).await?;
            let other = Vec::from_iter(ticket.assignee.filter(|user| *user != by));
            self.introduce(ticket, &other, event, history::you_are_assigned).await?;
        }
        let cause = ticket.cause.map_or("none", Cause::as_str);
        let sorted = [
            (ticket.priority != before.priority, history::new_priority(ticket.priority)),
            (ticket.category != before.category, history::new_category(ticket.category)),
            (ticket.cause != before.cause, history::new_cause(cause)),
            (ticket.tags != before.tags, history::new_tags(ticket.tags.join(", "))),
        ];
        let sorted: Vec<Message> =
            sorted.into_iter().filter(|entry| entry.0).map(|entry| entry.1).collect();
        if !sorted.is_empty() {
            self.log(ticket, by, &history::triaged(Message::list(sorted))).await?;
        }
        Ok(())
    }
}
