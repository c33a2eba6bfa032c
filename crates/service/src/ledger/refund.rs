//! Gives back part or all of a run's charge.

use chrono::{DateTime, Utc};
use purser_domain::RunId;

use super::books::Books;
use super::credit::Movement;
use super::run_store;
use super::tariff::Tariff;
use crate::portal::Tx;
use crate::{Actor, Error, Portal, Power, Result};

pub async fn refund(portal: &Portal, actor: &Actor, id: RunId, refund: &Movement) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    refund_in(&mut tx, actor, portal.now(), id, refund).await?;
    Ok(tx.commit().await?)
}

pub(super) async fn refund_in(
    tx: &mut Tx,
    actor: &Actor,
    now: DateTime<Utc>,
    id: RunId,
    refund: &Movement,
) -> Result<()> {
    let place = sqlx::query!("select cluster_id, project_id from runs where id = $1", id.0);
    let place = place.fetch_optional(&mut **tx).await?.ok_or(Error::NotFound("job"))?;
    let (cluster, project) = (place.cluster_id.into(), place.project_id.into());
    actor.require_sight(project, "job")?;
    actor.require(Power::Refund)?;
    refund.check()?;
    let retry = refund.retry(actor, format!("refund of {id}"))?;

    let tariff = Tariff::read(tx, cluster).await?;
    let mut books = Books::open(tx, actor.id, now, &[project]).await?;
    if retry.earlier(tx).await?.is_some() {
        return Ok(());
    }
    let mut run = run_store::load(tx, &[id.0]).await?.pop().ok_or(Error::NotFound("job"))?;
    let booked_here = run.booking.allocation.filter(|_| run.party.project == project);
    let Some(allocation) = booked_here else {
        let message = "This job is not booked to an allocation, so there is nothing to give back";
        return Err(Error::conflict("not_booked", "amount", message.to_owned()));
    };
    let refundable = run.booking.charged - run.booking.refunded;
    if refund.amount > refundable {
        let message = format!("A refund cannot exceed the charge. Enter {refundable} or less");
        return Err(Error::conflict("refund_exceeds_charge", "amount", message));
    }
    let total = run.booking.refunded + refund.amount;
    actor.require_refund_of(total)?;

    run.update(&mut books, &tariff, refund.reason.trim(), |run| run.refund_granted = total);
    run_store::save(tx, cluster, &[&run]).await?;
    books.close(tx).await?;
    retry.remember(tx, allocation).await
}
