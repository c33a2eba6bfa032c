//! Decides who may read a ticket, and who may read its internal notes.

use purser_domain::{ProjectId, UserId};
use purser_platform::{Actor, Error, Portal, Power, Result};

use crate::ticket::Ticket;

pub(crate) struct Reader {
    pub id: UserId,
    pub is_staff: bool,
    pub projects: Vec<ProjectId>,
}

impl Reader {
    pub async fn of(portal: &Portal, actor: &Actor) -> Result<Self> {
        if !actor.is_person() {
            return Err(Error::Forbidden("Tickets are for people. Use your own account."));
        }
        if let Some(name) = &actor.run_by {
            // Tickets are no accounting records, so they lie beyond an auditor's own scope.
            let real = person(portal, name).await?;
            if !real.is_some_and(|user| user.can(Power::Advise)) {
                return Err(Error::Forbidden("An auditor who runs as a user reads no tickets."));
            }
        }
        let projects = actor.visible_projects(true).unwrap_or_default().to_vec();
        Ok(Self { id: actor.id, is_staff: actor.can(Power::Advise), projects })
    }

    pub async fn staff(portal: &Portal, actor: &Actor) -> Result<Self> {
        if !actor.can(Power::Advise) {
            return Err(Error::Forbidden("Only the help desk or a manager can do this."));
        }
        Self::of(portal, actor).await
    }

    pub fn asked(&self, ticket: &Ticket) -> bool {
        ticket.askers.contains(&self.id)
    }

    /// On a ticket of their own, a consultant is a user like any other.
    pub fn works_on(&self, ticket: &Ticket) -> bool {
        self.is_staff && !self.asked(ticket)
    }

    pub fn reads(&self, ticket: &Ticket) -> bool {
        let is_shared =
            ticket.shared_with().is_some_and(|project| self.projects.contains(&project));
        self.is_staff || self.asked(ticket) || ticket.copies.contains(&self.id) || is_shared
    }

    pub fn require_work_on(&self, ticket: &Ticket) -> Result<()> {
        match self.works_on(ticket) {
            true => Ok(()),
            false => Err(Error::Forbidden(
                "Only the help desk or a manager can do this, and not on a ticket of their own.",
            )),
        }
    }
}

/// Finds a user by name, unless they are disabled or not a person.
pub(crate) async fn person(portal: &Portal, name: &str) -> Result<Option<Actor>> {
    let id =
        sqlx::query_scalar!("select id from users where id = (select user_named($1))", name.trim());
    match id.fetch_optional(&portal.db).await? {
        Some(id) => person_by_id(portal, id.into()).await,
        None => Ok(None),
    }
}

pub(crate) async fn person_by_id(portal: &Portal, id: UserId) -> Result<Option<Actor>> {
    match Actor::load(&portal.db, id).await {
        Err(Error::NotSignedIn) => Ok(None),
        actor => Ok(Some(actor?).filter(Actor::is_person)),
    }
}

/// Finds the person with this verified address, if exactly one has it.
pub(crate) async fn owner_of(portal: &Portal, address: &str) -> Result<Option<Actor>> {
    let ids = sqlx::query_scalar!(
        "select id from users where lower(email) = $1 and email_verified and not retired",
        address
    );
    match ids.fetch_all(&portal.db).await?[..] {
        [id] => person_by_id(portal, id.into()).await,
        _ => Ok(None),
    }
}

pub(crate) async fn requester(portal: &Portal, name: &str) -> Result<Actor> {
    let unknown =
        || Error::invalid("requester", format!("Nobody is called {name:?}. Check the name"));
    person(portal, name).await?.ok_or_else(unknown)
}

const MAX_COPIES: usize = 20;

pub(crate) async fn in_copy(portal: &Portal, names: &[String]) -> Result<Vec<UserId>> {
    if names.len() > MAX_COPIES {
        let remedy = format!("Name at most {MAX_COPIES} people, or share it with the project");
        return Err(Error::invalid("copies", remedy));
    }
    let mut ids = Vec::new();
    for name in names {
        let unknown = || format!("Nobody is called {name:?}. Give names as on the cluster");
        let found = person(portal, name).await?;
        ids.push(found.ok_or_else(|| Error::invalid("copies", unknown()))?.id);
    }
    ids.sort_unstable();
    ids.dedup();
    Ok(ids)
}
