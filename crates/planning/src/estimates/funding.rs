//! Which project would pay for a job, and whether it could.

use purser_domain::plan::Funding;
use purser_domain::{AllocationId, Minutes, ProjectId, Rate};
use purser_ledger::clusters::partitions::Partition;
use purser_ledger::ledger::admission;
use purser_ledger::ledger::admission::Room;
use purser_ledger::ledger::tariff::Tariff;
use purser_ledger::projects;
use purser_platform::{Actor, Error, Portal, Result};

use super::cluster_context::Placed;

/// Finds the paying project. A named account must be visible; a default one may be no project.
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

/// The credit that a project has now for one user's jobs in one partition.
pub(super) struct Purse {
    room: Option<Room>,
    is_enforced: bool,
}

impl Purse {
    pub async fn read(
        portal: &Portal,
        actor: &Actor,
        project: Option<ProjectId>,
        partition: &Partition,
    ) -> Result<Option<Self>> {
        let Some(project) = project else { return Ok(None) };
        let mut tx = portal.db.begin().await?;
        let tariff = Tariff::read(&mut tx, partition.cluster_id).await?;
        let room =
            admission::room_now(&mut tx, &tariff, actor, project, partition.id, portal.now())
                .await?;
        tx.rollback().await?;
        Ok(Some(Self { room, is_enforced: tariff.enforces(project) }))
    }

    pub fn allocation(&self) -> Option<AllocationId> {
        self.room.as_ref()?.allocation
    }

    pub fn for_job(&self, Placed { rate, job, cost, range, .. }: &Placed) -> Funding {
        self.as_enforced(admission::funding(
            self.room.as_ref(),
            *rate,
            (job.billing, *cost),
            *range,
            job.tasks,
        ))
    }

    /// Checks the total cost of many jobs, and so suggests no shorter time limit.
    pub fn for_sum(&self, cost: Minutes) -> Funding {
        let mut funding =
            admission::funding(self.room.as_ref(), Rate::STANDARD, (1, cost), None, 1);
        if let Funding::Short { longest_limit_minutes, .. } = &mut funding {
            *longest_limit_minutes = None;
        }
        self.as_enforced(funding)
    }

    fn as_enforced(&self, funding: Funding) -> Funding {
        if funding.is_lacking() && !self.is_enforced { Funding::NotNeeded } else { funding }
    }
}

/// Tells whether the project could pay for the job now.
pub(super) async fn of(
    portal: &Portal,
    actor: &Actor,
    project: Option<ProjectId>,
    placed: &Placed,
) -> Result<Option<Funding>> {
    Ok(Purse::read(portal, actor, project, &placed.partition)
        .await?
        .map(|purse| purse.for_job(placed)))
}
