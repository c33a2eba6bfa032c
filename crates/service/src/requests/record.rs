//! A request's row, locked for one change, and the history of its states.

use chrono::{DateTime, Utc};
use purser_domain::request::{RequestKind, RequestState};
use purser_domain::{ProjectId, RequestId, Resource, UserId};
use sqlx::types::Json;

use super::Terms;
use crate::portal::Tx;
use crate::{Actor, Error, Result};

pub(super) struct Record {
    pub id: RequestId,
    pub kind: RequestKind,
    pub state: RequestState,
    pub project: Option<ProjectId>,
    /// Of a transfer.
    pub taker: Option<ProjectId>,
    pub requester: UserId,
    pub authors: Vec<String>,
    pub terms: Json<Terms>,
    pub resource: Option<Resource>,
    pub revision: i32,
}

impl Record {
    /// A draft is its author's alone. The rest is for the project's leads and for staff.
    pub async fn lock(tx: &mut Tx, actor: &Actor, id: RequestId) -> Result<Self> {
        let overseen = actor.overseen_projects();
        let record = sqlx::query_as!(
            Self,
            r#"select id, kind as "kind: _", state as "state: _", project_id as "project: _",
                requester_id as requester, authors, terms as "terms: _", revision,
                (select id from projects where name = terms ->> 'to_project') as "taker: _",
                (select resource from allocations where id = (terms ->> 'allocation')::int)
                    as "resource: _"
            from requests
            where id = $1 and (requester_id = $2
                or (state <> 'draft' and ($3::int[] is null or project_id = any($3))))
            for no key update"#,
            id.0,
            actor.id.0,
            overseen.as_deref() as _
        );
        record.fetch_optional(&mut **tx).await?.ok_or(Error::NotFound("request"))
    }

    /// `Supplement for astro`
    pub fn title(&self) -> String {
        format!("{} for {}", self.kind.label(), self.terms.project.as_deref().unwrap_or_default())
    }

    pub fn link(&self) -> String {
        format!("/requests/{}", self.id)
    }

    pub fn in_wrong_state(&self) -> Error {
        let (code, why) = match self.state {
            RequestState::Draft => ("not_submitted", "has not been submitted"),
            RequestState::Submitted => {
                ("submitted", "waits for a decision. Withdraw it to ask anew")
            }
            RequestState::ChangesRequested => ("not_submitted", "waits for its author's changes"),
            RequestState::Approved => ("already_decided", "has already been approved"),
            RequestState::Declined => ("already_decided", "has already been declined"),
            RequestState::Withdrawn => ("withdrawn", "has been withdrawn"),
        };
        Error::Conflict { code, field: None, message: format!("Request {} {why}", self.id) }
    }

    /// Returns the id of the event, which no other has.
    pub async fn move_to(
        &mut self,
        tx: &mut Tx,
        (actor, now): (&Actor, DateTime<Utc>),
        state: RequestState,
        note: Option<&str>,
        approved: Option<&Terms>,
    ) -> Result<i64> {
        self.state = state;
        let event = sqlx::query_scalar!(
            "with moved as (
                update requests set state = $4, approved = $6,
                    submitted_at = case when $4 = 'submitted' then $2 else submitted_at end,
                    decided_at = case when $4 in ('approved', 'declined') then $2 end
                where id = $1)
            insert into request_events (request_id, happened_at, actor_id, state, note)
            values ($1, $2, $3, $4, $5) returning id",
            self.id.0,
            now,
            actor.id.0,
            state.as_str(),
            note,
            approved.map(Json) as _
        );
        Ok(event.fetch_one(&mut **tx).await?)
    }
}
