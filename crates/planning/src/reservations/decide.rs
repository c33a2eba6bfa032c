//! A manager approves, declines or proposes another time, and the lead answers a proposal.

use chrono::{DateTime, Duration, Utc};
use purser_domain::ReservationId;
use purser_domain::reservation::{BlockStage, ReservationState};
use purser_platform::checks::Checks;
use purser_platform::messages::{Message, bookings};
use purser_platform::notices::Topic;
use purser_platform::own_case::Case;
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result, own_case};
use schemars::JsonSchema;
use serde::Deserialize;

use super::booking;
use super::plan::Plan;
use super::record::{Audience, Record};
use super::schedule::Slot;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[schemars(rename = "ReservationDecision")]
pub struct Decision {
    /// Needed to decline, and to approve at short notice.
    pub reason: Option<String>,
    /// The revision that was looked at. If it has changed since, nothing is decided.
    pub revision: Option<i32>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Proposal {
    /// Of the first block.
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
    /// As many as before by default.
    pub nodes: Option<i64>,
    pub reason: String,
    pub revision: Option<i32>,
}

async fn for_manager(
    portal: &Portal,
    actor: &Actor,
    id: ReservationId,
    seen: Option<i32>,
) -> Result<Record> {
    let record = Record::read(&mut *portal.db.acquire().await?, actor, id).await?;
    actor.require(Power::Decide)?;
    if own_case::is_barred(portal, actor, Power::Decide, record.project_id, None).await? {
        return Err(Error::Forbidden(own_case::REFUSAL));
    }
    record.require_revision(seen)?;
    Ok(record)
}

/// Locks a reservation that was read earlier, and fails if it has changed since.
async fn lock(portal: &Portal, actor: &Actor, read: &Record) -> Result<(Tx, Record)> {
    let mut tx = portal.db.begin().await?;
    let record = Record::lock(&mut tx, actor, read.id).await?;
    record.require_revision(Some(read.revision))?;
    Ok((tx, record))
}

async fn plan_of(
    portal: &Portal,
    actor: &Actor,
    record: &Record,
    slot: Slot,
    remedy: &str,
) -> Result<Plan> {
    if slot.starts_at <= portal.now() {
        return Err(Error::conflict(
            "start_has_passed",
            "",
            format!("Its start has passed. {remedy}"),
        ));
    }
    record.plan(portal, actor, slot).await
}

pub async fn approve(
    portal: &Portal,
    actor: &Actor,
    id: ReservationId,
    decision: &Decision,
) -> Result<()> {
    let read = for_manager(portal, actor, id, decision.revision).await?;
    read.require(read.state.is_undecided(), "approved")?;
    let plan = plan_of(portal, actor, &read, read.slot, "Propose another time").await?;
    let is_waived = plan.is_short_notice(read.requested_at);
    let mut checks = Checks::default();
    match &decision.reason {
        Some(reason) => checks.text("reason", reason),
        None => checks.that(
            !is_waived,
            "reason",
            "It was asked for at short notice. Give a reason for waiving the notice",
        ),
    };
    checks.finish()?;
    let (mut tx, mut record) = lock(portal, actor, &read).await?;
    let by = (actor, portal.now());
    own_case::require(&mut tx, by, Power::Decide, Case::of(&[record.project_id])).await?;
    let what = &if is_waived { bookings::approved_at_short_notice() } else { bookings::approved() };
    grant(&mut tx, by, &mut record, &plan, (what, decision.reason.as_deref())).await?;
    Ok(tx.commit().await?)
}

async fn grant(
    tx: &mut Tx,
    (actor, now): (&Actor, DateTime<Utc>),
    record: &mut Record,
    plan: &Plan,
    (what, note): (&Message, Option<&str>),
) -> Result<()> {
    let bill = booking::book(tx, (actor, now), record, plan).await?;
    (record.state, record.proposal) = (ReservationState::Approved, None);
    record.save(tx, (actor, now), what, note).await?;
    let free_until = plan.slot.starts_at - Duration::hours(record.free_cancel_hours);
    let terms = match (bill.cost().0, free_until > now) {
        (0, _) => Message::default(),
        (_, true) => bookings::free_to_cancel(Message::moment(free_until, record.zone)),
        (_, false) => bookings::too_soon_to_cancel(),
    };
    let body = bookings::reserved(
        record.describe(&plan.slot),
        record.unit(tx).await?.short(bill.cost()),
        terms,
        note.map(|note| bookings::closing_remark(&actor.name, note.trim())).unwrap_or_default(),
    );
    record.tell(tx, (actor, now), (Audience::Users, Topic::Decision), "Approved", &body).await
}

pub async fn decline(
    portal: &Portal,
    actor: &Actor,
    id: ReservationId,
    decision: &Decision,
) -> Result<()> {
    let read = for_manager(portal, actor, id, decision.revision).await?;
    read.require(read.state.is_undecided(), "declined")?;
    let reason = decision.reason.as_deref().unwrap_or_default();
    Checks::default().text("reason", reason).finish()?;
    let ((mut tx, mut record), by) = (lock(portal, actor, &read).await?, (actor, portal.now()));
    (record.state, record.proposal) = (ReservationState::Declined, None);
    record.save(&mut tx, by, &bookings::declined(), Some(reason)).await?;
    let body = bookings::has_declined(&actor.name, record.describe(&record.slot), reason.trim());
    record.tell(&mut tx, by, (Audience::Leads, Topic::Decision), "Declined", &body).await?;
    Ok(tx.commit().await?)
}

/// Proposes another time or size. An approved reservation that has not begun stays as it is until
/// the lead accepts. A proposal keeps no nodes free, and waives the notice period.
pub async fn propose(
    portal: &Portal,
    actor: &Actor,
    id: ReservationId,
    proposal: &Proposal,
) -> Result<()> {
    let read = for_manager(portal, actor, id, proposal.revision).await?;
    read.require(read.state <= ReservationState::Approved, "moved")?;
    let Proposal { starts_at, ends_at, nodes, reason, .. } = proposal;
    let slot =
        Slot { nodes: nodes.unwrap_or(read.slot.nodes), starts_at: *starts_at, ends_at: *ends_at };
    let plan = read.plan(portal, actor, slot).await?;
    Checks::default()
        .text("reason", reason)
        .that(plan.slot != read.slot, "starts_at", "Propose another time or size than it has")
        .finish()?;
    if read.proposal == Some(plan.slot) {
        return Ok(());
    }
    let ((mut tx, mut record), by) = (lock(portal, actor, &read).await?, (actor, portal.now()));
    require_movable(&mut tx, &record, by.1).await?;
    // Book it and roll back, so that nothing is proposed that could not be accepted.
    sqlx::query!("savepoint rehearsal").execute(&mut *tx).await?;
    let mut copy = Record::read(&mut tx, actor, id).await?;
    let bill = booking::book(&mut tx, by, &mut copy, &plan).await?;
    sqlx::query!("rollback to rehearsal").execute(&mut *tx).await?;

    record.proposal = Some(plan.slot);
    if record.state.is_undecided() {
        record.state = ReservationState::Proposed;
    }
    let offer = record.describe(&plan.slot);
    record.save(&mut tx, by, &bookings::proposed(offer.clone()), Some(reason)).await?;
    let cost = record.unit(&mut tx).await?.short(bill.cost());
    let body = bookings::proposes(&actor.name, offer, cost, reason.trim());
    record
        .tell(&mut tx, by, (Audience::Leads, Topic::Decision), "Another time is proposed", &body)
        .await?;
    Ok(tx.commit().await?)
}

async fn require_movable(tx: &mut Tx, record: &Record, now: DateTime<Utc>) -> Result<()> {
    let blocks = booking::blocks(tx, record).await?;
    let is_whole =
        blocks.iter().all(|block| block.stage == BlockStage::Booked && block.starts_at > now);
    let message =
        "It has begun, or is partly cancelled, so it cannot be moved. Cancel the rest instead";
    match record.state.is_undecided() || is_whole {
        true => Ok(()),
        false => Err(Error::conflict("has_begun", "", message.to_owned())),
    }
}

async fn for_lead(
    portal: &Portal,
    actor: &Actor,
    id: ReservationId,
    seen: Option<i32>,
) -> Result<(Record, Slot)> {
    let record = Record::read(&mut *portal.db.acquire().await?, actor, id).await?;
    if !actor.leads(record.project_id) && !actor.can(Power::Administer) {
        return Err(Error::Forbidden("Only the project's lead can answer a proposal."));
    }
    record.require_revision(seen)?;
    let none = || {
        Error::conflict(
            "wrong_state",
            "",
            "No other time is proposed for this reservation".to_owned(),
        )
    };
    let slot = record.proposal.ok_or_else(none)?;
    Ok((record, slot))
}

/// Accepts a proposal. The manager has agreed already, so this approves the reservation.
pub async fn accept(
    portal: &Portal,
    actor: &Actor,
    id: ReservationId,
    answer: &Decision,
) -> Result<()> {
    let (read, slot) = for_lead(portal, actor, id, answer.revision).await?;
    let plan =
        plan_of(portal, actor, &read, slot, "Turn it down, and ask for another time").await?;
    let ((mut tx, mut record), by) = (lock(portal, actor, &read).await?, (actor, portal.now()));
    require_movable(&mut tx, &record, by.1).await?;
    let what = &bookings::proposal_accepted();
    grant(&mut tx, by, &mut record, &plan, (what, None)).await?;
    let body = bookings::has_accepted(&actor.name, record.describe(&slot));
    record.tell(&mut tx, by, (Audience::Managers, Topic::Decision), "Accepted", &body).await?;
    Ok(tx.commit().await?)
}

/// Turns a proposal down, which leaves the reservation as it was before.
pub async fn reject(
    portal: &Portal,
    actor: &Actor,
    id: ReservationId,
    answer: &Decision,
) -> Result<()> {
    let (read, slot) = for_lead(portal, actor, id, answer.revision).await?;
    let reason = answer.reason.as_deref();
    reason
        .iter()
        .fold(&mut Checks::default(), |checks, reason| checks.text("reason", reason))
        .finish()?;
    let ((mut tx, mut record), by) = (lock(portal, actor, &read).await?, (actor, portal.now()));
    record.proposal = None;
    if record.state.is_undecided() {
        record.state = ReservationState::Requested;
    }
    record.save(&mut tx, by, &bookings::proposal_turned_down(), reason).await?;
    let body =
        bookings::has_turned_down(&actor.name, record.describe(&slot), reason.unwrap_or_default());
    record.tell(&mut tx, by, (Audience::Managers, Topic::Request), "Turned down", &body).await?;
    Ok(tx.commit().await?)
}
