//! What a reservation would cost everyone else, for whoever asks for it or decides it.

use chrono::Duration;
use purser_domain::ReservationId;
use purser_domain::reservation::ReservationState;
use purser_platform::{Actor, Portal, Power, Result, turns};
use sqlx::types::Json;

use super::ask::NewReservation;
use super::record::Record;
use super::schedule;
use crate::lab::reservation_impact;
use crate::lab::reservation_impact::Closing;
pub use crate::lab::reservation_impact::{Delay, Effect, Impact, ImpactBasis};

/// How long a result is reused before the queue has changed too much.
const KEPT: Duration = Duration::hours(1);

#[derive(Default)]
struct OneAtATime(tokio::sync::Mutex<()>);

/// Previews wait for each other, and never keep a manager's simulation waiting.
#[derive(Default)]
struct Previews(std::sync::Arc<tokio::sync::Mutex<()>>);

/// Returns the impact of the proposed time, or else the requested one. `None` if neither is open.
pub async fn get(portal: &Portal, actor: &Actor, id: ReservationId) -> Result<Option<Impact>> {
    let record = Record::read(&mut *portal.db.acquire().await?, actor, id).await?;
    actor.require(Power::ReadAllProjects)?;
    let asked = (record.state == ReservationState::Requested).then_some(record.slot);
    let Some(slot) = record.proposal.or(asked) else { return Ok(None) };
    let now = portal.now();
    let kept = async || {
        let kept = sqlx::query_scalar!(
            r#"select impact as "impact!: Json<Impact>" from reservations
            where id = $1 and impact is not null and impact_at > $2"#,
            id.0,
            now - KEPT
        );
        kept.fetch_optional(&portal.db).await
    };
    if let Some(kept) = kept().await? {
        return Ok(Some(kept.0));
    }
    let simulation = portal.shared::<OneAtATime>();
    let _turn = simulation.0.lock().await;
    // The previous holder of the lock may have simulated this same reservation.
    if let Some(kept) = kept().await? {
        return Ok(Some(kept.0));
    }
    let blocks = schedule::blocks(slot.span(), record.repeat, record.zone)?;
    let closing =
        Closing { partition: record.partition, project: record.project, nodes: slot.nodes, blocks };
    let impact = reservation_impact::impact(portal, record.cluster_id, closing).await?;
    let keep = sqlx::query!(
        "update reservations set (impact, impact_at) = ($3, $4) where id = $1 and revision = $2",
        id.0,
        record.revision,
        Json(&impact) as _,
        now
    );
    keep.execute(&portal.db).await?;
    Ok(Some(impact))
}

/// Simulates a reservation that nobody has asked for yet. Only staff learn which projects would wait.
pub async fn of_new(portal: &Portal, actor: &Actor, new: &NewReservation) -> Result<Impact> {
    let plan = new.plan(portal, actor).await?;
    let _turn = turns::for_campaigns(portal, actor).await?;
    let _simulation = portal.shared::<Previews>().0.clone().lock_owned().await;
    let (partition, project) = (plan.nodes.partition, new.project.to_lowercase());
    let closing =
        Closing { partition: partition.name, project, nodes: plan.slot.nodes, blocks: plan.blocks };
    let mut impact = reservation_impact::impact(portal, partition.cluster_id, closing).await?;
    if !actor.can(Power::ReadAllProjects) {
        impact.effects.iter_mut().for_each(|effect| effect.projects.clear());
    }
    Ok(impact)
}

/// Simulates one new request in advance, so that the manager who opens it need not wait.
pub(crate) async fn prepare_one(portal: &Portal) -> Result<()> {
    let claim = sqlx::query_scalar!(
        r#"update reservations set impact_at = $1 where id = (
            select id from reservations where state = 'requested' and impact_at is null
            order by id limit 1 for no key update skip locked)
        returning id as "id: ReservationId""#,
        portal.now()
    );
    match claim.fetch_optional(&portal.db).await? {
        Some(id) => get(portal, &Actor::system(), id).await.map(drop),
        None => Ok(()),
    }
}
