//! Which project would pay for a job, and whether it could.

use purser_domain::plan::Funding;
use purser_domain::{AllocationId, Minutes, ProjectId};
use purser_ledger::ledger::admission::{self, Applicant};
use purser_ledger::ledger::room::{self, Room, Rooms};
use purser_ledger::ledger::run::Party;
use purser_ledger::ledger::tariff::Tariff;
use purser_ledger::ledger::wckeys;
use purser_ledger::projects;
use purser_ledger::projects::monthly_limit;
use purser_platform::{Actor, Error, Portal, Result};

use super::cluster_context::{ClusterContext, Placed};

/// Finds the paying project. A named account must be visible; a default one may be no project.
pub(super) async fn project(
    portal: &Portal,
    actor: &Actor,
    placed: &Placed,
) -> Result<Option<ProjectId>> {
    let Some(name) = &placed.job.account else { return Ok(None) };
    let name = wckeys::project_for(portal, actor, name, placed.options.get("wckey")).await?;
    match projects::get(portal, actor, &name).await {
        Err(Error::NotFound(_)) if placed.options.get("account").is_none() => Ok(None),
        found => Ok(Some(found?.id)),
    }
}

/// The credit that a project has now for one user's jobs in one partition.
pub(super) struct Purse {
    rooms: Rooms,
    /// That of the job for which it was read.
    room: Option<Room>,
    is_enforced: bool,
}

impl Purse {
    pub async fn read(
        portal: &Portal,
        actor: &Actor,
        project: Option<ProjectId>,
        placed: &Placed,
    ) -> Result<Option<Self>> {
        let Some(project) = project else { return Ok(None) };
        let mut tx = portal.db.begin().await?;
        let tariff = Tariff::read(&mut tx, placed.partition.cluster_id).await?;
        let party = Party { user: actor.id, project, partition: placed.partition.id };
        let job = Applicant { party, rate: placed.rate(), qos: placed.job.qos.as_deref() };
        let rooms = admission::rooms_now(&mut tx, &tariff, job, portal.now()).await?;
        let room = rooms.for_jobs(placed.job.tasks, most_cost(placed));
        tx.rollback().await?;
        Ok(Some(Self { rooms, room, is_enforced: tariff.enforces(project) }))
    }

    pub fn allocation(&self) -> Option<AllocationId> {
        self.room.as_ref()?.allocation
    }

    /// The QOS to which the project's ladder would move the job.
    pub fn lowered_to(&self) -> Option<&str> {
        self.room.as_ref()?.lowered_to.as_deref()
    }

    pub fn for_job(&self, placed @ Placed { price, job, .. }: &Placed) -> Funding {
        self.as_enforced(room::funding(
            self.rooms.for_jobs(job.tasks, most_cost(placed)).as_ref(),
            price,
            job.tasks,
            job.time_limit_minutes,
        ))
    }

    /// Checks the total cost of many jobs, and so suggests no shorter time limit.
    pub fn for_sum(&self, cost: Minutes) -> Funding {
        self.as_enforced(room::funding_of_sum(self.rooms.for_jobs(cost.0, cost).as_ref(), cost))
    }

    fn as_enforced(&self, funding: Funding) -> Funding {
        if funding.is_lacking() && !self.is_enforced { Funding::NotNeeded } else { funding }
    }
}

fn most_cost(placed: &Placed) -> Minutes {
    placed.range.map_or(placed.cost, |range| range.most_cost)
}

/// What the job could cost in money, if that would be on a bill.
pub(super) async fn in_money(
    portal: &Portal,
    actor: &Actor,
    project: Option<ProjectId>,
    placed: &Placed,
) -> Result<Option<String>> {
    let rules = portal.rules().await?;
    let Some(id) = project.filter(|_| !rules.prices.is_empty()) else { return Ok(None) };
    if Purse::read(portal, actor, project, placed)
        .await?
        .and_then(|purse| purse.room)
        .is_some_and(|room| !room.is_billed)
    {
        return Ok(None);
    }
    monthly_limit::quote(
        &mut *portal.db.acquire().await?,
        &rules,
        id,
        (placed.rate().resource, most_cost(placed)),
        portal.now(),
    )
    .await
}

/// Tells whether the project could pay for the job now.
pub(super) async fn of(
    portal: &Portal,
    actor: &Actor,
    project: Option<ProjectId>,
    placed: &Placed,
) -> Result<Option<Funding>> {
    Ok(Purse::read(portal, actor, project, placed).await?.map(|purse| purse.for_job(placed)))
}

/// Places a job again under the QOS to which its project's ladder would move it, if it would.
pub(super) async fn follow_ladder(
    portal: &Portal,
    actor: &Actor,
    project: Option<ProjectId>,
    (placed, context): (&mut Placed, &ClusterContext),
) -> Result<Option<String>> {
    let purse = Purse::read(portal, actor, project, placed).await?;
    let Some(qos) = purse.as_ref().and_then(Purse::lowered_to) else { return Ok(None) };
    let lowered = context.place(placed.options.with("qos", qos), placed.queued.eligible_at)?;
    // Slurm lets the project use that QOS once the agent has seen the step.
    *placed = Placed { refusal: std::mem::take(&mut placed.refusal), ..lowered };
    Ok(Some(crate::pricing::lowered(qos)))
}
