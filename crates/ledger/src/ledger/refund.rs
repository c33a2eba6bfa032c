//! Gives back part or all of a run's charge.

use chrono::{DateTime, Utc};
use purser_domain::{RunId, UserId};
use purser_platform::messages::news;
use purser_platform::notices::{Notice, Topic};
use purser_platform::own_case::Case;
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result, notices, own_case};

use super::books::Books;
use super::credit::Movement;
use super::run::Run;
use super::run_store;
use super::tariff::Tariff;

pub async fn refund(portal: &Portal, actor: &Actor, id: RunId, refund: &Movement) -> Result<()> {
    refund_known_to(portal, actor, id, refund, &[]).await
}

/// Refunds a run and notifies its user, unless they are among the `informed`.
pub async fn refund_known_to(
    portal: &Portal,
    actor: &Actor,
    id: RunId,
    refund: &Movement,
    informed: &[UserId],
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    let run = refund_in(&mut tx, actor, portal.now(), id, refund).await?;
    if let Some((run, unit)) =
        run.filter(|(run, _)| run.party.user != actor.id && !informed.contains(&run.party.user))
    {
        let label = run.facts.details.label.unwrap_or_else(|| run.key.job.to_string());
        let notice = Notice {
            topic: Topic::Decision,
            key: &format!("refund:{id}:{}", run.booking.refunded.0),
            subject: &news::job_refunded(unit.exact(refund.amount), label),
            body: &news::remark(&actor.name, refund.reason.trim()),
            link: &format!("/jobs/{id}"),
        };
        notices::tell(&mut tx, portal.now(), &[run.party.user], notice).await?;
    }
    Ok(tx.commit().await?)
}

/// Books a refund. Returns the updated run with its unit, or `None` for a repeated request.
pub(super) async fn refund_in(
    tx: &mut Tx,
    actor: &Actor,
    now: DateTime<Utc>,
    id: RunId,
    refund: &Movement,
) -> Result<Option<(Run, purser_domain::Denomination)>> {
    let place = sqlx::query!(
        "select cluster_id, project_id, u.name as user
        from runs r join users u on u.id = user_id where r.id = $1",
        id.0
    );
    let place = place.fetch_optional(&mut **tx).await?.ok_or(Error::NotFound("job"))?;
    let (cluster, project) = (place.cluster_id.into(), place.project_id.into());
    actor.require_sight(project, "job")?;
    actor.require(Power::Refund)?;
    refund.check()?;
    let retry = refund.retry(actor, format!("refund of {id}"))?;

    let tariff = Tariff::read(tx, cluster).await?;
    let mut books = Books::open(tx, actor.id, now, &[project]).await?;
    if retry.earlier(tx).await?.is_some() {
        return Ok(None);
    }
    let mut run = run_store::load(tx, &[id.0]).await?.pop().ok_or(Error::NotFound("job"))?;
    let total = run.booking.refunded + refund.amount;
    let unit = tariff.rules.units.of(run.unit(&tariff));
    let case = Case { projects: &[project], people: &[place.user] };
    own_case::require(tx, (actor, now), actor.power_to_refund(total, unit), case).await?;
    let booked_here = run.booking.allocation.filter(|_| run.party.project == project);
    let Some(allocation) = booked_here else {
        let message = "This job is not booked to an allocation, so there is nothing to give back";
        return Err(Error::conflict("not_booked", "amount", message.to_owned()));
    };
    let refundable = run.booking.charged - run.booking.refunded;
    if refund.amount > refundable {
        let message =
            format!("A refund cannot exceed the charge. Enter {} or less", unit.exact(refundable));
        return Err(Error::conflict("refund_exceeds_charge", "amount", message));
    }
    actor.require_refund_of(total, unit)?;

    run.update(&mut books, &tariff, refund.reason.trim(), |run| run.refund_granted = total);
    run_store::save(tx, cluster, &[&run]).await?;
    books.close(tx).await?;
    retry.remember(tx, allocation).await?;
    Ok(Some((run, unit)))
}
