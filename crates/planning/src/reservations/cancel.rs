//! Cancels reservations, and refunds their charges.

use chrono::{DateTime, Duration, Utc};
use purser_domain::reservation::{BlockStage, ReservationState};
use purser_domain::{Minutes, ReservationId};
use purser_ledger::ledger::books::Books;
use purser_ledger::ledger::tariff;
use purser_platform::checks::Checks;
use purser_platform::messages::{Message, bookings};
use purser_platform::notices::Topic;
use purser_platform::own_case::Case;
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result, own_case};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::booking::{self, Block};
use super::record::{Audience, Record};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Cancellation {
    /// The number of one block of a repetition. All that are left by default.
    pub block: Option<i32>,
    /// Needed from a manager.
    pub reason: Option<String>,
    /// Only tells what it would cost.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Cancelled {
    pub charged: Minutes,
    /// What was held, and is available again.
    pub released: Minutes,
    /// Slurm then ends the jobs that run inside.
    pub has_begun: bool,
}

/// Cancels a reservation, or withdraws a request. If a manager does, only past time is charged.
pub async fn cancel(
    portal: &Portal,
    actor: &Actor,
    id: ReservationId,
    request: &Cancellation,
) -> Result<Cancelled> {
    let (mut tx, now) = (portal.db.begin().await?, portal.now());
    let mut record = Record::lock(&mut tx, actor, id).await?;
    actor.require_lead(record.project_id)?;
    record.require(record.state <= ReservationState::Approved, "cancelled")?;
    let is_by_centre = !actor.leads(record.project_id);
    if is_by_centre {
        let projects = [record.project_id];
        own_case::require(&mut tx, (actor, now), Power::MoveCredit, Case::of(&projects)).await?;
    }
    if is_by_centre || request.reason.is_some() {
        Checks::default().text("reason", request.reason.as_deref().unwrap_or_default()).finish()?;
    }
    record.proposal = None;
    let (outcome, what) = if record.state.is_undecided() {
        let remedy = "Leave the block out: a request is withdrawn as a whole";
        Checks::default().that(request.block.is_none(), "block", remedy).finish()?;
        record.state = ReservationState::Withdrawn;
        (Cancelled::default(), bookings::withdrawn())
    } else {
        cancel_blocks(&mut tx, (actor, now), &mut record, request.block, is_by_centre).await?
    };
    record.save(&mut tx, (actor, now), &what, request.reason.as_deref()).await?;
    let body = bookings::was_cancelled(
        record.describe(&record.slot),
        what,
        &actor.name,
        request.reason.as_deref().unwrap_or_default(),
    );
    let audience =
        if record.state == ReservationState::Withdrawn { Audience::Leads } else { Audience::Users };
    record.tell(&mut tx, (actor, now), (audience, Topic::Decision), "Cancelled", &body).await?;
    if !request.dry_run {
        tx.commit().await?;
    }
    Ok(outcome)
}

async fn cancel_blocks(
    tx: &mut Tx,
    (actor, now): (&Actor, DateTime<Utc>),
    record: &mut Record,
    number: Option<i32>,
    is_by_centre: bool,
) -> Result<(Cancelled, Message)> {
    tariff::lock_for_change(tx, record.cluster_id).await?;
    let mut books = Books::open(tx, actor.id, now, &[record.project_id]).await?;
    let all = booking::blocks(tx, record).await?;
    let is_chosen = |block: &&Block| {
        block.stage == BlockStage::Booked
            && block.ends_at > now
            && number.is_none_or(|number| block.number == number)
    };
    let chosen: Vec<&Block> = all.iter().filter(is_chosen).collect();
    let Some(first) = chosen.first() else {
        let message =
            "That has ended or is cancelled already. Choose a block that is still to come";
        return Err(Error::conflict("wrong_state", "block", message.to_owned()));
    };
    let mut outcome = Cancelled { has_begun: first.starts_at <= now, ..Cancelled::default() };
    for block in &chosen {
        let is_late = now > block.starts_at - Duration::hours(record.free_cancel_hours);
        // A late cancellation is free if the centre cannot provide all the nodes.
        let is_intact = block.granted.is_some_and(|nodes| nodes >= record.slot.nodes)
            && block.closures(tx, record).await?.iter().all(|span| span.end <= now);
        let rest = match is_late && is_intact && !is_by_centre {
            true => record.slot.nodes * (block.ends_at - block.starts_at.max(now)).num_seconds(),
            false => 0,
        };
        let node_seconds = block.node_seconds_got(tx, record, now).await? + rest;
        block.close(tx, &mut books, record, (BlockStage::Cancelled, node_seconds)).await?;
        outcome.charged += block.cost(node_seconds);
        outcome.released += block.held - block.cost(node_seconds);
        if rest == 0 {
            stop_paying(tx, record, block, now).await?;
        }
    }
    books.close(tx).await?;

    let others: Vec<&Block> = all.iter().filter(|block| !is_chosen(block)).collect();
    if others.iter().all(|block| block.stage != BlockStage::Booked) {
        let has_run = others.iter().any(|block| block.stage == BlockStage::Ended);
        record.state = if has_run { ReservationState::Ended } else { ReservationState::Cancelled };
    }
    let which = match number.filter(|_| all.len() > 1) {
        Some(_) => bookings::for_block(Message::span(&first.span(), record.zone)),
        None => Message::default(),
    };
    let what = match outcome.charged {
        Minutes::ZERO => bookings::cancelled(which),
        charged => bookings::cancelled_at_a_charge(which, record.unit(tx).await?.short(charged)),
    };
    Ok((outcome, what))
}

/// Ends a block's free jobs, so one that starts before the agent removes it pays for itself.
async fn stop_paying(
    tx: &mut Tx,
    record: &Record,
    block: &Block,
    now: DateTime<Utc>,
) -> Result<()> {
    let shorten = sqlx::query!(
        "with unbegun as (delete from paid_reservations where cluster_id = $1 and name = $2 and starts_at > $3)
        update paid_reservations set ends_at = $3::timestamptz + interval '1 second'
        where cluster_id = $1 and name = $2 and starts_at <= $3",
        record.cluster_id.0,
        block.name,
        now
    );
    shorten.execute(&mut **tx).await?;
    Ok(())
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(rename = "ReservationRefund")]
pub struct Refund {
    pub amount: Minutes,
    pub reason: String,
    /// The revision that was looked at, so that sending this twice refunds once.
    pub revision: Option<i32>,
}

/// Refunds part or all of a reservation's charge, starting with its latest block.
pub async fn refund(
    portal: &Portal,
    actor: &Actor,
    id: ReservationId,
    refund: &Refund,
) -> Result<()> {
    let (mut tx, now) = (portal.db.begin().await?, portal.now());
    let mut record = Record::lock(&mut tx, actor, id).await?;
    own_case::require(&mut tx, (actor, now), Power::MoveCredit, Case::of(&[record.project_id]))
        .await?;
    record.require_revision(refund.revision)?;
    Checks::default().amount("amount", refund.amount).text("reason", &refund.reason).finish()?;
    let blocks = booking::blocks(&mut tx, &record).await?;
    let debit: Minutes = blocks.iter().map(|block| block.charged - block.refunded).sum();
    if refund.amount > debit {
        let message = format!(
            "The reservation has cost {}. Refund no more than that",
            record.unit(&mut tx).await?.exact(debit)
        );
        return Err(Error::conflict("exceeds_charge", "amount", message));
    }
    let mut books = Books::open(&mut tx, actor.id, now, &[record.project_id]).await?;
    let mut left = refund.amount;
    for block in blocks.iter().rev() {
        let part = left.min(block.charged - block.refunded);
        block.refund(&mut tx, &mut books, &record, (part, refund.reason.trim())).await?;
        left = left - part;
    }
    books.close(&mut tx).await?;
    let what = bookings::refunded(record.unit(&mut tx).await?.short(refund.amount));
    record.save(&mut tx, (actor, now), &what, Some(&refund.reason)).await?;
    let body = bookings::was_refunded(what, &actor.name, refund.reason.trim());
    record
        .tell(&mut tx, (actor, now), (Audience::Leads, Topic::Decision), "Refunded", &body)
        .await?;
    Ok(tx.commit().await?)
}
