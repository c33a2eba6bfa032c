//! Lets a manager approve a request in full or in part, ask for changes, or decline it.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use purser_domain::calendar::date;
use purser_domain::request::RequestState;
use purser_domain::{Denomination, Minutes, RequestId, Resource, UserId, text_enum};
use purser_ledger::ledger::rebook;
use purser_platform::checks::Checks;
use purser_platform::messages::{acts, news};
use purser_platform::notices::{Notice, Topic};
use purser_platform::own_case::Case;
use purser_platform::portal::Tx;
use purser_platform::rules::Rules;
use purser_platform::{Actor, Error, Portal, Power, Result, journal, notices, own_case};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Terms;
use super::carry_out::{Booked, Booking};
use super::read::Request;
use super::record::Record;

const MAX_NOTE_CHARS: usize = 5000;
const MAX_AT_ONCE: usize = 200;

/// What is left out is approved as it was asked for.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Approval {
    pub amount: Option<Minutes>,
    /// 0 for none.
    pub cpu: Option<Minutes>,
    /// 0 for none.
    pub gpu: Option<Minutes>,
    /// By the name of the centre's own unit; 0 for none.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Minutes>")]
    pub units: BTreeMap<Resource, Minutes>,
    /// 0 for none.
    pub storage_gib: Option<i64>,
    pub ends_at: Option<DateTime<Utc>>,
    pub reason: Option<String>,
    /// The one that the manager has read. If the request has changed since, nothing is decided.
    pub revision: Option<i32>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Objection {
    /// The requester reads it.
    pub reason: String,
    /// The one that the manager has read. If the request has changed since, nothing is decided.
    pub revision: Option<i32>,
}

text_enum! {
    pub enum Decision {
        Approve = "approve",
        RequestChanges = "request_changes",
        Decline = "decline",
    }
}

purser_domain::text_schema!(Decision);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Decisions {
    pub requests: Vec<RequestId>,
    /// The revision that was read of each, in the same order.
    #[serde(default)]
    pub revisions: Vec<i32>,
    pub decision: Decision,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Decided {
    pub decided: Vec<RequestId>,
    pub refused: Vec<Undecided>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Undecided {
    pub request: RequestId,
    pub code: String,
    pub message: String,
}

impl Approval {
    /// Whether this is what the request has been approved with.
    pub fn has_been_given(&self, rules: &Rules, request: &Request) -> bool {
        let terms = self.applied_to(rules, &request.terms, (request.resource, request.one_gib));
        terms.is_ok_and(|terms| Some(terms) == request.approved)
    }

    fn applied_to(
        &self,
        rules: &Rules,
        asked: &Terms,
        (resource, one_gib): (Option<Resource>, Option<Minutes>),
    ) -> Result<Terms> {
        let mut checks = Checks::default();
        let mut part =
            |field: &str, unit: Resource, asked: Option<Minutes>, given: Option<Minutes>| {
                let most = asked.unwrap_or_default();
                let given = given.unwrap_or(most);
                let said = one_gib.map_or(rules.units.of(unit).exact(most), |one| {
                    Denomination::Gib(one).short(most)
                });
                let remedy = format!("Approve no more than was asked for, which is {said}");
                checks.that(given >= Minutes::ZERO, field, "Enter zero or more").that(
                    given <= most,
                    field,
                    remedy,
                );
                Some(given).filter(|amount| *amount > Minutes::ZERO)
            };
        let terms = Terms {
            amount: part("amount", resource.unwrap_or(Resource::Cpu), asked.amount, self.amount),
            cpu: part("cpu", Resource::Cpu, asked.cpu, self.cpu),
            gpu: part("gpu", Resource::Gpu, asked.gpu, self.gpu),
            units: (asked
                .units
                .keys()
                .chain(self.units.keys().filter(|unit| !asked.units.contains_key(unit))))
            .filter_map(|unit| {
                Some((
                    *unit,
                    part(
                        &format!("units.{unit}"),
                        *unit,
                        asked.units.get(unit).copied(),
                        self.units.get(unit).copied(),
                    )?,
                ))
            })
            .collect(),
            storage_gib: self.storage_gib.or(asked.storage_gib),
            ends_at: self.ends_at.or(asked.ends_at),
            ..asked.clone()
        };
        let most = asked.storage_gib.unwrap_or(0);
        checks.that(
            (0..=most).contains(&terms.storage_gib.unwrap_or(0)),
            "storage_gib",
            format!(
                "Enter at most the {} GiB that were asked for",
                purser_domain::amount::grouped(most)
            ),
        );
        let later =
            asked.ends_at.map_or("Remove ends_at, which was not asked for".to_owned(), |end| {
                format!(
                    "Enter a last day up to {}, as was asked for",
                    date(rules.calendar.last_day(end))
                )
            });
        let is_period = terms.period().is_none_or(|period| !period.is_empty());
        checks
            .that(terms.ends_at <= asked.ends_at, "ends_at", later)
            .that(is_period, "ends_at", "Enter an end after the start")
            .finish()?;
        let remedy = "Approve more than nothing, or decline the request";
        checks
            .that(terms.amount.is_some() == asked.amount.is_some(), "amount", remedy)
            .that(terms.amounts().is_empty() == asked.amounts().is_empty(), "cpu", remedy)
            .finish()?;
        Ok(terms)
    }
}

/// Locks a request that waits for a decision, so that the second of two decisions sees the first.
async fn lock_waiting(
    tx: &mut Tx,
    (actor, now): (&Actor, DateTime<Utc>),
    id: RequestId,
    revision: Option<i32>,
) -> Result<Record> {
    let record = Record::lock(tx, actor, id).await?;
    let projects = record.projects();
    let case = Case { projects: &projects, people: &record.authors };
    own_case::require(tx, (actor, now), Power::Decide, case).await?;
    if record.state != RequestState::Submitted {
        return Err(record.in_wrong_state(&*purser_platform::rules::current(tx).await?));
    }
    if revision.is_some_and(|seen| seen != record.revision) {
        let message = format!("Request {id} has changed since you read it. Read it again");
        return Err(Error::Conflict { code: "request_changed", field: None, message });
    }
    Ok(record)
}

fn checked_note(note: Option<&str>, is_needed: bool) -> Result<Option<&str>> {
    let note = note.map(str::trim).filter(|note| !note.is_empty());
    let too_long = format!("Shorten the reason to {MAX_NOTE_CHARS} characters");
    Checks::default()
        .that(note.is_some() || !is_needed, "reason", "Enter a reason for the requester to read")
        .that(note.map_or(0, |note| note.chars().count()) <= MAX_NOTE_CHARS, "reason", too_long)
        .finish()?;
    Ok(note)
}

async fn approve_in(
    tx: &mut Tx,
    (actor, now): (&Actor, DateTime<Utc>),
    id: RequestId,
    approval: &Approval,
) -> Result<String> {
    let mut record = lock_waiting(tx, (actor, now), id, approval.revision).await?;
    let note = checked_note(approval.reason.as_deref(), false)?;
    let rules = purser_platform::rules::current(tx).await?;
    let terms =
        approval.applied_to(&rules, &record.terms, (record.resource, record.one_gib(&rules)))?;
    let is_ahead = terms.ends_at.is_none_or(|end| end > now);
    Checks::default().that(is_ahead, "ends_at", "Enter a last day that has not passed").finish()?;
    let (kind, requester) = (record.kind, record.requester);
    let reason = format!("{}, request {id}", kind.label());
    let booking = Booking { kind, terms: &terms, requester, manager: actor, now, reason };
    let Booked { project, allocations, remarks } = booking.book(tx).await?;
    let store = sqlx::query!(
        "update requests set project_id = $2, allocations = $3 where id = $1",
        id.0,
        project.0,
        &allocations as _
    );
    store.execute(&mut **tx).await?;
    record.project = Some(project);

    let summary = Some(record.summary(&rules, &terms)).filter(|text| !text.is_empty());
    let period = terms.period().map(|period| {
        format!(
            ", from {} to {}",
            date(rules.calendar.day(period.start)),
            date(rules.calendar.last_day(period.end))
        )
    });
    let taker = terms.to_project.as_ref().map(|project| format!(", to {project}"));
    let summary = summary
        .map(|text| format!("{}: {text}{}.", record.title(), period.or(taker).unwrap_or_default()));
    let effect = summary.into_iter().chain(remarks).collect::<Vec<_>>().join(" ");
    let verdict = if terms == *record.terms { "Approved" } else { "Approved in part" };
    let body = [Some(&*effect), note].into_iter().flatten().collect::<Vec<_>>().join("\n\n");
    let event =
        record.move_to(tx, (actor, now), RequestState::Approved, Some(&body), Some(&terms)).await?;
    announce(tx, (actor, now), &record, event, verdict, &body).await?;
    Ok(effect)
}

/// Describes in sentences what [`approve`] would do now, or fails as it would.
pub async fn rehearse(
    portal: &Portal,
    actor: &Actor,
    id: RequestId,
    approval: &Approval,
) -> Result<String> {
    let mut tx = portal.db.begin().await?;
    let effect = approve_in(&mut tx, (actor, portal.now()), id, approval).await?;
    tx.rollback().await?;
    Ok(effect)
}

/// Approves a request. The credit and the decision are one transaction.
pub async fn approve(
    portal: &Portal,
    actor: &Actor,
    id: RequestId,
    approval: &Approval,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    approve_in(&mut tx, (actor, portal.now()), id, approval).await?;
    tx.commit().await?;
    rebook::finish(portal, actor).await
}

pub async fn request_changes(
    portal: &Portal,
    actor: &Actor,
    id: RequestId,
    why: &Objection,
) -> Result<()> {
    object(portal, actor, id, RequestState::ChangesRequested, why).await
}

pub async fn decline(portal: &Portal, actor: &Actor, id: RequestId, why: &Objection) -> Result<()> {
    object(portal, actor, id, RequestState::Declined, why).await
}

async fn object(
    portal: &Portal,
    actor: &Actor,
    id: RequestId,
    state: RequestState,
    why: &Objection,
) -> Result<()> {
    let (mut tx, now) = (portal.db.begin().await?, portal.now());
    let mut record = lock_waiting(&mut tx, (actor, now), id, why.revision).await?;
    let note = checked_note(Some(&why.reason), true)?;
    let event = record.move_to(&mut tx, (actor, now), state, note, None).await?;
    announce(&mut tx, (actor, now), &record, event, state.label(), note.unwrap_or_default())
        .await?;
    Ok(tx.commit().await?)
}

/// Records a decision in the journal, and notifies the requester and the project's leads.
async fn announce(
    tx: &mut Tx,
    (actor, now): (&Actor, DateTime<Utc>),
    record: &Record,
    event: i64,
    verdict: &str,
    body: &str,
) -> Result<()> {
    let project = record.terms.project.as_deref().unwrap_or_default();
    let subject = &news::request_verdict(verdict, record.kind.label(), project);
    journal::record(tx, now, actor, &acts::request_decided(subject.clone(), record.id, body))
        .await?;
    let body = &news::request_note(body);
    let people = sqlx::query_scalar!(
        r#"select user_id as "id!: UserId" from memberships where project_id = $1 and is_lead
        union select $2::int"#,
        record.project as _,
        record.requester.0
    );
    let people = people.fetch_all(&mut **tx).await?;
    let (key, link) = (&format!("request:{event}"), &record.link());
    notices::tell(tx, now, &people, Notice { topic: Topic::Decision, key, subject, body, link })
        .await
}

impl Decisions {
    pub fn check(&self, actor: &Actor) -> Result<()> {
        actor.require(Power::Decide)?;
        let remedy = format!("Choose from 1 to {MAX_AT_ONCE} requests");
        let is_paired = [0, self.requests.len()].contains(&self.revisions.len());
        Checks::default()
            .that((1..=MAX_AT_ONCE).contains(&self.requests.len()), "requests", remedy)
            .that(is_paired, "revisions", "Give one revision for each request, or none")
            .finish()?;
        checked_note(self.reason.as_deref(), self.decision != Decision::Approve).map(drop)
    }
}

/// Decides several requests one by one, so that one that fails does not hold up the others.
pub async fn several(portal: &Portal, actor: &Actor, all: &Decisions) -> Result<Decided> {
    all.check(actor)?;
    let mut outcome = Decided::default();
    for (index, &id) in all.requests.iter().enumerate() {
        let (reason, revision) = (all.reason.clone(), all.revisions.get(index).copied());
        let why = Objection { reason: reason.clone().unwrap_or_default(), revision };
        let decided = match all.decision {
            Decision::Approve => {
                approve(portal, actor, id, &Approval { reason, revision, ..Approval::default() })
                    .await
            }
            Decision::RequestChanges => request_changes(portal, actor, id, &why).await,
            Decision::Decline => decline(portal, actor, id, &why).await,
        };
        match decided {
            Ok(()) => outcome.decided.push(id),
            Err(error) => outcome.refused.push(Undecided {
                request: id,
                code: error.code().to_owned(),
                message: error.to_string(),
            }),
        }
    }
    Ok(outcome)
}
