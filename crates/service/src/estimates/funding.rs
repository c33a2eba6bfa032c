//! Which project would pay for a job, and whether it could.

use purser_domain::ProjectId;
use purser_domain::plan::Funding;

use super::venue::Placed;
use crate::ledger::admission;
use crate::ledger::tariff::Tariff;
use crate::{Actor, Error, Portal, Result, projects};

/// An account that is named must be one's own to see. Slurm's default need not be a project.
pub(super) async fn project(
    portal: &Portal,
    actor: &Actor,
    placed: &Placed,
) -> Result<Option<ProjectId>> {
    let Some(name) = &placed.job.account else { return Ok(None) };
    match projects::get(portal, actor, name).await {
        Err(Error::NotFound(_)) if placed.options.get("account").is_none() => Ok(None),
        found => Ok(Some(found?.id)),
    }
}

/// Whether the project could pay its cost now.
pub(super) async fn of(
    portal: &Portal,
    actor: &Actor,
    project: Option<ProjectId>,
    Placed { partition, rate, job, cost, range, .. }: &Placed,
) -> Result<Option<Funding>> {
    let Some(project) = project else { return Ok(None) };
    let mut tx = portal.db.begin().await?;
    let tariff = Tariff::read(&mut tx, partition.cluster_id).await?;
    let room =
        admission::room_now(&mut tx, &tariff, actor, project, partition.id, portal.now()).await?;
    tx.rollback().await?;
    Ok(Some(match admission::funding(room.as_ref(), *rate, (job.billing, *cost), *range) {
        Funding::Short { .. } | Funding::NoAllocation if !tariff.enforces(project) => {
            Funding::NotNeeded
        }
        verdict => verdict,
    }))
}
