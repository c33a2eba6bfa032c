//! Background work that lapses stale requests, sends reminders and charges ended blocks.

use chrono::{DateTime, Duration, Utc};
use purser_domain::reservation::{BlockStage, ReservationState};
use purser_domain::{Minutes, ReservationId};
use purser_ledger::ledger::books::Books;
use purser_platform::messages::{Message, bookings};
use purser_platform::notices::Topic;
use purser_platform::portal::Tx;
use purser_platform::{Actor, Portal, Result};

use super::booking;
use super::record::{Audience, Record};
use super::schedule::Every;

/// How long before a start people are reminded.
const REMINDER: Duration = Duration::hours(24);
/// An agent that has not answered an order by then is not running.
const SILENCE: Duration = Duration::minutes(15);

pub async fn upkeep(portal: &Portal) -> Result<()> {
    let now = portal.now();
    let due = sqlx::query_scalar!(
        r#"select id as "id!: ReservationId" from reservations r
        where state in ('requested', 'proposed', 'approved') and (
            (state = 'requested' and starts_at <= $1) or (proposal ->> 'starts_at')::timestamptz <= $1
            or (state = 'approved' and proposal is not null and starts_at <= $1)
            or exists (select from reservation_blocks b where reservation_id = r.id and stage = 'booked'
                and (b.ends_at <= $1 or (b.starts_at <= $2 and not is_reminded))))"#,
        now,
        now + REMINDER
    );
    for id in due.fetch_all(&portal.db).await? {
        let mut tx = portal.db.begin().await?;
        let mut record = Record::lock(&mut tx, &Actor::system(), id).await?;
        lapse(&mut tx, now, &mut record).await?;
        remind(&mut tx, now, &record).await?;
        settle(&mut tx, now, &mut record).await?;
        tx.commit().await?;
    }
    warn_of_silence(portal).await
}

async fn lapse(tx: &mut Tx, now: DateTime<Utc>, record: &mut Record) -> Result<()> {
    let by = (&Actor::system(), now);
    let has_begun = record.state == ReservationState::Approved && record.slot.starts_at <= now;
    if record.proposal.take_if(|slot| slot.starts_at <= now || has_begun).is_some() {
        if record.state.is_undecided() {
            record.state = ReservationState::Requested;
        }
        record.save(tx, by, &bookings::proposal_lapsed(), None).await?;
    }
    if record.state == ReservationState::Requested && record.slot.starts_at <= now {
        record.state = ReservationState::Lapsed;
        record.save(tx, by, &bookings::lapsed(), None).await?;
        let body = bookings::was_not_decided(record.describe(&record.slot));
        record.tell(tx, by, (Audience::LeadsAndManagers, Topic::Decision), "Lapsed", &body).await?;
    }
    Ok(())
}

/// Reminds users of blocks that start soon. A daily repetition gets only one reminder.
async fn remind(tx: &mut Tx, now: DateTime<Utc>, record: &Record) -> Result<()> {
    let near = sqlx::query!(
        "update reservation_blocks set is_reminded = true
        where reservation_id = $1 and stage = 'booked' and starts_at <= $2 and not is_reminded
        returning number, name, starts_at, ends_at",
        record.id.0,
        now + REMINDER
    );
    let is_daily = record.repeat.is_some_and(|repeat| repeat.every == Every::Day);
    for block in near.fetch_all(&mut **tx).await?.into_iter().filter(|block| block.ends_at > now) {
        let body = bookings::starts_soon(
            &record.partition,
            Message::span(&(block.starts_at..block.ends_at), record.zone),
            &record.project,
            &block.name,
            is_daily.then(bookings::each_day_has_a_name).unwrap_or_default(),
        );
        let occasion = format!(
            "{}:{}",
            record.slot.starts_at.timestamp(),
            if is_daily { 0 } else { block.number }
        );
        let audience = (Audience::Users, Topic::Reservation);
        record
            .tell_once(tx, (&Actor::system(), now), audience, &occasion, ("Starts soon", &body))
            .await?;
    }
    Ok(())
}

async fn settle(tx: &mut Tx, now: DateTime<Utc>, record: &mut Record) -> Result<()> {
    let blocks = booking::blocks(tx, record).await?;
    let (over, to_come): (Vec<_>, Vec<_>) = blocks
        .iter()
        .filter(|block| block.stage == BlockStage::Booked)
        .partition(|block| block.ends_at <= now);
    if over.is_empty() {
        return Ok(());
    }
    let system = &Actor::system();
    let mut books = Books::open(tx, system.id, now, &[record.project_id]).await?;
    let mut debit: Minutes = blocks.iter().map(|block| block.charged - block.refunded).sum();
    for block in over {
        let got = block.node_seconds_got(tx, record, now).await?;
        block.close(tx, &mut books, record, (BlockStage::Ended, got)).await?;
        debit += block.cost(got);
    }
    books.close(tx).await?;
    if to_come.is_empty() {
        record.state = ReservationState::Ended;
        let what = bookings::ended(record.unit(tx).await?.short(debit));
        record.save(tx, (system, now), &what, None).await?;
    }
    Ok(())
}

async fn warn_of_silence(portal: &Portal) -> Result<()> {
    let (system, now) = (&Actor::system(), portal.now());
    let silent = sqlx::query_scalar!(
        r#"select distinct r.id as "id!: ReservationId"
        from reservation_blocks b join reservations r on r.id = b.reservation_id
        join reservation_events e on (e.reservation_id, e.revision) = (r.id, r.revision)
        where stage = 'booked' and granted is null and happened_at < $1 and not is_silence_told"#,
        now - SILENCE
    );
    for id in silent.fetch_all(&portal.db).await? {
        let mut tx = portal.db.begin().await?;
        let record = Record::lock(&mut tx, system, id).await?;
        let told = sqlx::query!(
            "update reservation_blocks set is_silence_told = true where reservation_id = $1",
            id.0
        );
        told.execute(&mut *tx).await?;
        let body = bookings::not_confirmed(record.describe(&record.slot));
        let (audience, occasion) = (
            (Audience::LeadsAndManagers, Topic::Reservation),
            format!("{}:silence", record.revision),
        );
        record
            .tell_once(&mut tx, (system, now), audience, &occasion, ("Not confirmed", &body))
            .await?;
        tx.commit().await?;
    }
    Ok(())
}
