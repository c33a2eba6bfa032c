//! Locks a request's row for one change, and records each change of its state.

use chrono::{DateTime, Utc};
use purser_domain::request::{RequestKind, RequestState};
use purser_domain::{Minutes, ProjectId, RequestId, Resource, UserId};
use purser_ledger::storage;
use purser_platform::portal::Tx;
use purser_platform::rules::Rules;
use purser_platform::{Actor, Error, Result};
use sqlx::types::Json;

use super::Terms;

pub(super) struct Record {
    pub id: RequestId,
    pub kind: RequestKind,
    pub state: RequestState,
    pub project: Option<ProjectId>,
    /// The project that gets a transfer.
    taker: Option<ProjectId>,
    pub requester: UserId,
    pub authors: Vec<String>,
    pub terms: Json<Terms>,
    approved: Option<Json<Terms>>,
    /// The resource and period of the allocation that the request names.
    pub resource: Option<Resource>,
    starts_at: Option<DateTime<Utc>>,
    ends_at: Option<DateTime<Utc>>,
    created_at: DateTime<Utc>,
    pub revision: i32,
}

impl Record {
    /// Locks a request. Only its author sees a draft; the project's leads and staff see the rest.
    pub async fn lock(tx: &mut Tx, actor: &Actor, id: RequestId) -> Result<Self> {
        let overseen = actor.overseen_projects();
        let record = sqlx::query_as!(
            Self,
            r#"select r.id, kind as "kind: _", state as "state: _", r.project_id as "project: _",
                requester_id as requester, authors, terms as "terms: _", revision, created_at,
                (select id from projects where name = terms ->> 'to_project') as "taker: _",
                approved as "approved: _", resource as "resource?: _", starts_at as "starts_at?",
                ends_at as "ends_at?"
            from requests r left join allocations a on a.id = (terms ->> 'allocation')::int
            where r.id = $1 and (requester_id = $2
                or (state <> 'draft' and ($3::int[] is null or r.project_id = any($3))))
            for no key update of r"#,
            id.0,
            actor.id.0,
            overseen.as_deref() as _
        );
        record.fetch_optional(&mut **tx).await?.ok_or(Error::NotFound("request"))
    }

    /// The projects that would give or get credit.
    pub fn projects(&self) -> Vec<ProjectId> {
        self.project.into_iter().chain(self.taker).collect()
    }

    /// For a request about storage, the credit that one GiB stands for.
    pub fn one_gib(&self, rules: &Rules) -> Option<Minutes> {
        let period = self.starts_at?..self.ends_at?;
        (self.resource? == Resource::Storage)
            .then(|| storage::one_gib(period, self.created_at, rules.calendar))
    }

    pub fn summary(&self, rules: &Rules, terms: &Terms) -> String {
        terms.summary(rules, self.kind, self.resource, self.one_gib(rules))
    }

    /// `Supplement for astro`
    pub fn title(&self) -> String {
        format!("{} for {}", self.kind.label(), self.terms.project.as_deref().unwrap_or_default())
    }

    pub fn link(&self) -> String {
        format!("/requests/{}", self.id)
    }

    pub fn in_wrong_state(&self, rules: &Rules) -> Error {
        let (code, why) = match self.state {
            RequestState::Draft => ("not_submitted", "has not been submitted"),
            RequestState::Submitted => {
                ("submitted", "waits for a decision. Withdraw it to ask anew")
            }
            RequestState::ChangesRequested => ("not_submitted", "waits for its author's changes"),
            RequestState::Approved => ("already_decided", "is already decided: it was approved"),
            RequestState::Declined => ("already_decided", "is already decided: it was declined"),
            RequestState::Withdrawn => ("withdrawn", "has been withdrawn"),
        };
        let granted = self
            .approved
            .as_ref()
            .map(|terms| self.summary(rules, terms))
            .filter(|text| !text.is_empty());
        let granted = granted.map(|text| format!(" ({text})")).unwrap_or_default();
        Error::Conflict {
            code,
            field: None,
            message: format!("Request {} {why}{granted}", self.id),
        }
    }

    /// Changes the state, and returns the id of the event that records this.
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
