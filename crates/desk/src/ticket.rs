//! A ticket's row, and the clock that measures the desk's time on it.

use chrono::{DateTime, Utc};
use purser_domain::ticket::{TicketCategory, TicketPriority, TicketState};
use purser_domain::why::Cause;
use purser_domain::{ProjectId, UserId};
use purser_platform::{Error, Power, Result};
use sqlx::PgConnection;

use crate::access::Reader;
use crate::hours::DeskSettings;
use crate::stored;

#[derive(Clone)]
pub(crate) struct Ticket {
    pub id: i64,
    pub subject: String,
    pub requester: Option<UserId>,
    pub address: Option<String>,
    pub askers: Vec<UserId>,
    pub copies: Vec<UserId>,
    pub project: Option<ProjectId>,
    pub shared: bool,
    pub state: TicketState,
    pub priority: TicketPriority,
    pub category: TicketCategory,
    pub cause: Option<Cause>,
    pub assignee: Option<UserId>,
    pub tags: Vec<String>,
    pub merged_into: Option<i64>,
    pub updated_at: DateTime<Utc>,
    pub resolved_at: Option<DateTime<Utc>>,
    pub worked_seconds: i64,
    pub running_since: Option<DateTime<Utc>>,
    pub owed_from: Option<i64>,
    pub first_response_seconds: Option<i64>,
}

impl Ticket {
    /// Loads the ticket with this very number, even if it was merged into another.
    pub async fn load(db: &mut PgConnection, id: i64) -> Result<Self> {
        let row = sqlx::query!(
            r#"select subject, requester_id as "requester: UserId", address,
                askers as "askers: Vec<UserId>", copies as "copies: Vec<UserId>",
                project_id as "project: ProjectId", shared, state, priority, category, cause,
                -- An assignment may have crossed with the loss of a role.
                (select id from users join user_roles on user_id = id
                    where id = assignee_id and not retired and role = any($2) limit 1)
                    as "assignee?: UserId",
                tags, merged_into, updated_at, resolved_at,
                worked_seconds, running_since, owed_from, first_response_seconds
            from tickets where id = $1"#,
            id,
            &Power::Advise.roles() as _
        );
        let row = row.fetch_optional(db).await?.ok_or(Error::NotFound("ticket"))?;
        Ok(Self {
            id,
            subject: row.subject,
            requester: row.requester,
            address: row.address,
            askers: row.askers,
            copies: row.copies,
            project: row.project,
            shared: row.shared,
            state: stored(&row.state)?,
            priority: stored(&row.priority)?,
            category: stored(&row.category)?,
            cause: row.cause.and_then(|cause| cause.parse().ok()),
            assignee: row.assignee,
            tags: row.tags,
            merged_into: row.merged_into,
            updated_at: row.updated_at,
            resolved_at: row.resolved_at,
            worked_seconds: row.worked_seconds,
            running_since: row.running_since,
            owed_from: row.owed_from,
            first_response_seconds: row.first_response_seconds,
        })
    }

    /// Loads a ticket, following its merges to the one that now holds its messages.
    pub async fn current(db: &mut PgConnection, id: i64) -> Result<Self> {
        let mut ticket = Self::load(db, id).await?;
        while let Some(next) = ticket.merged_into {
            ticket = Self::load(db, next).await?;
        }
        Ok(ticket)
    }

    pub async fn find(db: &mut PgConnection, reader: &Reader, id: i64) -> Result<Self> {
        let ticket = Self::current(db, id).await?;
        if reader.reads(&ticket) { Ok(ticket) } else { Err(Error::NotFound("ticket")) }
    }

    pub fn path(&self) -> String {
        format!("/tickets/{}", self.id)
    }

    pub fn is_spam(&self) -> bool {
        self.tags.iter().any(|tag| tag == crate::SPAM)
    }

    pub fn clear_spam(&mut self) {
        self.tags.retain(|tag| tag != crate::SPAM);
    }

    /// Lists the users who asked the ticket or are in copy.
    pub fn people(&self) -> Vec<UserId> {
        [&self.askers[..], &self.copies[..]].concat()
    }

    /// The project whose members read it.
    pub fn shared_with(&self) -> Option<ProjectId> {
        self.project.filter(|_| self.shared)
    }

    /// Makes the requester, copies and assignee consistent after the askers have changed.
    pub fn settle_people(&mut self) {
        self.requester = self
            .requester
            .filter(|user| self.askers.contains(user))
            .or(self.askers.first().copied());
        self.copies.retain(|user| !self.askers.contains(user));
        self.assignee = self.assignee.filter(|user| !self.askers.contains(user));
    }

    /// Counts the working seconds for which the ticket has been open.
    pub fn worked(&self, desk: &DeskSettings, now: DateTime<Utc>) -> i64 {
        self.worked_seconds + self.running_since.map_or(0, |since| desk.between(since, now))
    }

    pub fn enter(&mut self, state: TicketState, desk: &DeskSettings, now: DateTime<Utc>) {
        if state == self.state {
            return;
        }
        if state != TicketState::Resolved {
            self.clear_spam();
        }
        self.worked_seconds = self.worked(desk, now);
        self.running_since = (state == TicketState::Open).then_some(now);
        self.resolved_at = (state == TicketState::Resolved).then_some(now);
        self.owed_from = self.owed_from.filter(|_| state != TicketState::Resolved);
        (self.state, self.updated_at) = (state, now);
    }

    /// Returns the earlier of the response and resolution deadlines, while the ticket is open.
    fn due_at(&self, desk: &DeskSettings) -> Option<DateTime<Utc>> {
        let resolution = desk.resolution_hours.seconds(self.priority);
        let response =
            self.owed_from.map(|since| since + desk.response_hours.seconds(self.priority));
        let left = response.unwrap_or(resolution).min(resolution) - self.worked_seconds;
        Some(desk.after(self.running_since?, left))
    }

    pub async fn save(&self, db: &mut PgConnection, desk: &DeskSettings) -> Result<()> {
        let update = sqlx::query!(
            "update tickets set subject = $2, address = $3, askers = $4, copies = $5,
                project_id = $6, shared = $7, state = $8, priority = $9, category = $10,
                cause = $11, assignee_id = $12, tags = $13, merged_into = $14, updated_at = $15,
                resolved_at = $16, worked_seconds = $17, running_since = $18, owed_from = $19,
                first_response_seconds = $20, due_at = $21, requester_id = $22
            where id = $1",
            self.id,
            self.subject,
            self.address,
            &self.askers as _,
            &self.copies as _,
            self.project as _,
            self.shared,
            self.state.as_str(),
            self.priority.as_str(),
            self.category.as_str(),
            self.cause.map(Cause::as_str),
            self.assignee as _,
            &self.tags,
            self.merged_into,
            self.updated_at,
            self.resolved_at,
            self.worked_seconds,
            self.running_since,
            self.owed_from,
            self.first_response_seconds,
            self.due_at(desk),
            self.requester as _
        );
        update.execute(db).await?;
        Ok(())
    }
}
