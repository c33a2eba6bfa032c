//! Lets a lead draft, submit, revise and withdraw a request.

use chrono::{DateTime, Utc};
use purser_domain::RequestId;
use purser_domain::request::{RequestKind, RequestState};
use purser_platform::checks::Checks;
use purser_platform::messages::news;
use purser_platform::notices::{Notice, Topic};
use purser_platform::own_case::Case;
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Result, notices, own_case};
use schemars::JsonSchema;
use serde::Deserialize;
use sqlx::types::Json;

use super::Terms;
use super::carry_out::Booking;
use super::record::Record;

const MAX_OPEN_REQUESTS: i64 = 100;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct NewRequest {
    pub kind: RequestKind,
    #[serde(flatten)]
    pub terms: Terms,
    /// Keeps it without submitting it.
    #[serde(default)]
    pub draft: bool,
    pub retry_key: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Revision {
    #[serde(flatten)]
    pub terms: Terms,
    /// Keeps it without submitting it.
    #[serde(default)]
    pub draft: bool,
}

/// Creates a request. Repeating a retry key with the same terms returns the first request.
pub async fn create(portal: &Portal, actor: &Actor, new: &NewRequest) -> Result<RequestId> {
    let (mut terms, now) = (new.terms.clone(), portal.now());
    let mut tx = portal.db.begin().await?;
    let project = terms.admit(&mut tx, actor, new.kind).await?;
    if let Some(key) = &new.retry_key {
        Checks::default().name("retry_key", key).finish()?;
    }
    let insert = sqlx::query_scalar!(
        "insert into requests (kind, state, project_id, requester_id, authors, terms, retry_key, created_at)
        values ($1, 'draft', $2, $3, $4, $5, $6 || ':' || md5($5::jsonb::text), $7)
        on conflict (requester_id, retry_key) do update set retry_key = excluded.retry_key
        returning id",
        new.kind.as_str(),
        project as _,
        actor.id.0,
        &actor.names(),
        Json(&terms) as _,
        new.retry_key,
        now
    );
    let id = insert.fetch_one(&mut *tx).await?.into();
    let open = sqlx::query_scalar!(
        r#"select count(*) as "count!" from requests
        where requester_id = $1 and state in ('draft', 'submitted', 'changes_requested')"#,
        actor.id.0
    );
    if open.fetch_one(&mut *tx).await? > MAX_OPEN_REQUESTS {
        let message = format!("You have {MAX_OPEN_REQUESTS} open requests. Withdraw some first");
        return Err(Error::Conflict { code: "too_many_requests", field: None, message });
    }
    let record = Record::lock(&mut tx, actor, id).await?;
    if !new.draft && record.state == RequestState::Draft {
        submit_in(&mut tx, actor, now, record).await?;
    }
    tx.commit().await?;
    Ok(id)
}

async fn lock_own(tx: &mut Tx, actor: &Actor, id: RequestId) -> Result<Record> {
    let record = Record::lock(tx, actor, id).await?;
    match record.requester == actor.id || record.project.is_some_and(|project| actor.leads(project))
    {
        true => Ok(record),
        false => {
            Err(Error::Forbidden("Only its author or a lead of the project can change a request."))
        }
    }
}

/// Replaces the terms of a draft, or of a request that was sent back for changes.
pub async fn revise(
    portal: &Portal,
    actor: &Actor,
    id: RequestId,
    revision: &Revision,
) -> Result<()> {
    change(portal, actor, id, Some(&revision.terms), !revision.draft).await
}

pub async fn submit(portal: &Portal, actor: &Actor, id: RequestId) -> Result<()> {
    change(portal, actor, id, None, true).await
}

async fn change(
    portal: &Portal,
    actor: &Actor,
    id: RequestId,
    terms: Option<&Terms>,
    is_submitted: bool,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    let record = lock_own(&mut tx, actor, id).await?;
    if !record.state.is_editable() {
        return Err(record.in_wrong_state(&*purser_platform::rules::current(&mut tx).await?));
    }
    let mut terms = terms.unwrap_or(&record.terms).clone();
    let project = terms.admit(&mut tx, actor, record.kind).await?;
    if project != record.project {
        let message = "A request stays with its project. Start a new one for another".to_owned();
        return Err(Error::conflict("other_project", "allocation", message));
    }
    let update = sqlx::query!(
        "update requests set terms = $2, revision = revision + 1,
            authors = array(select distinct unnest(authors || $3::text[]))
        where id = $1",
        id.0,
        Json(&terms) as _,
        &actor.names()
    );
    update.execute(&mut *tx).await?;
    if is_submitted {
        let record = Record::lock(&mut tx, actor, id).await?;
        submit_in(&mut tx, actor, portal.now(), record).await?;
    }
    Ok(tx.commit().await?)
}

async fn submit_in(
    tx: &mut Tx,
    actor: &Actor,
    now: DateTime<Utc>,
    mut record: Record,
) -> Result<()> {
    record.terms.complete(tx, record.kind, now).await?;
    // For these kinds, a second request could never be approved beside the first.
    let twin = sqlx::query_scalar!(
        "select id from requests where state = 'submitted' and kind = $1
            and kind in ('project', 'renewal', 'progress_report') and terms ->> 'project' = $2
            and (terms ->> 'allocation')::int is not distinct from $3",
        record.kind.as_str(),
        record.terms.project,
        record.terms.allocation as _
    );
    if let Some(twin) = twin.fetch_optional(&mut **tx).await? {
        let (field, message) = match record.kind {
            RequestKind::Project => {
                ("project", "A waiting request asks for this name. Choose another".to_owned())
            }
            _ => (
                "allocation",
                format!("Request {twin} asks for the same. Wait for its decision, or withdraw it"),
            ),
        };
        return Err(Error::conflict("already_asked", field, message));
    }
    sqlx::query!("savepoint rehearsal").execute(&mut **tx).await?;
    let (kind, terms, requester) = (record.kind, &*record.terms, record.requester);
    let manager = &Actor::system();
    Booking { kind, terms, requester, manager, now, reason: "Rehearsal".to_owned() }
        .book(tx)
        .await?;
    sqlx::query!("rollback to rehearsal").execute(&mut **tx).await?;

    let store =
        sqlx::query!("update requests set terms = $2 where id = $1", record.id.0, Json(terms) as _);
    store.execute(&mut **tx).await?;
    let event = record.move_to(tx, (actor, now), RequestState::Submitted, None, None).await?;
    let projects = record.projects();
    let mut managers =
        own_case::whom_to_ask(tx, Case { projects: &projects, people: &record.authors }).await?;
    managers.retain(|manager| *manager != actor.id);
    let summary = record.summary(&*purser_platform::rules::current(tx).await?, &record.terms);
    let asked = if summary.is_empty() { "the rest of the award" } else { &summary };
    let notice = Notice {
        topic: Topic::Request,
        key: &format!("request:{event}"),
        subject: &news::request_waits(
            record.kind.label(),
            record.terms.project.as_deref().unwrap_or_default(),
        ),
        body: &news::request_asks(&actor.name, asked),
        link: &record.link(),
    };
    notices::tell(tx, now, &managers, notice).await
}

/// Withdraws a request, or deletes it if it is still a draft. Returns whether it was deleted.
pub async fn withdraw(portal: &Portal, actor: &Actor, id: RequestId) -> Result<bool> {
    let mut tx = portal.db.begin().await?;
    let mut record = lock_own(&mut tx, actor, id).await?;
    let is_draft = record.state == RequestState::Draft;
    if is_draft {
        sqlx::query!("delete from requests where id = $1", id.0).execute(&mut *tx).await?;
    } else if record.state.is_open() {
        record.move_to(&mut tx, (actor, portal.now()), RequestState::Withdrawn, None, None).await?;
    } else {
        return Err(record.in_wrong_state(&*purser_platform::rules::current(&mut tx).await?));
    }
    tx.commit().await?;
    Ok(is_draft)
}
