//! What a reservation would cost and whether it can be had, before it is asked for.

use chrono::{DateTime, Duration, Utc};
use purser_domain::estimate::{Question, Spread};
use purser_domain::reservation::ReservationState;
use purser_domain::{Minutes, ReservationId, Resource};
use purser_ledger::ledger::books::Books;
use purser_ledger::ledger::tariff::Tariff;
use purser_platform::{Actor, Error, Portal, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::ask::NewReservation;
use super::capacity::{self, Calendar, Taken, USUAL_DAYS};
pub use super::plan::Funds;
use super::plan::Plan;
use super::record::Record;
use super::rules::Rules;
use super::schedule::{Slot, overlap};
use crate::estimates::planner;

/// How many days before the start the quote's calendar begins.
const DAYS_BEFORE: i64 = 3;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "ReservationQuote")]
pub struct Quote {
    pub resource: Resource,
    pub cost: Minutes,
    pub blocks: Vec<QuotedBlock>,
    pub funds: Vec<Funds>,
    pub rules: Rules,
    /// If so, a manager has to waive the notice.
    pub is_short_notice: bool,
    /// Why it would be refused, if it would.
    pub obstacles: Vec<Obstacle>,
    /// What has the nodes, where too few are free.
    pub conflicts: Vec<Taken>,
    /// The nearest slots that would fit, where too few nodes are free.
    pub alternatives: Vec<Slot>,
    /// They count as free, since they may be back by then.
    pub nodes_out_of_service: i64,
    /// How long an ordinary job of this size would wait now, if nine in ten start before the block.
    pub queue_wait_seconds: Option<Spread<i64>>,
    pub calendar: Calendar,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct QuotedBlock {
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
    pub cost: Minutes,
    pub free_nodes: i64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Obstacle {
    pub code: &'static str,
    pub message: String,
}

/// Quotes a new reservation, and saves nothing.
pub async fn quote(portal: &Portal, actor: &Actor, new: &NewReservation) -> Result<Quote> {
    let plan = new.plan(portal, actor).await?;
    of_plan(portal, actor, &plan, (&new.project, portal.now()), None).await
}

/// Quotes a reservation that awaits a decision or an answer, as things stand now. `None` if it
/// awaits neither, or its start has passed.
pub async fn of_waiting(
    portal: &Portal,
    actor: &Actor,
    id: ReservationId,
) -> Result<Option<Quote>> {
    let record = Record::read(&mut *portal.db.acquire().await?, actor, id).await?;
    let asked = (record.state == ReservationState::Requested).then_some(record.slot);
    let Some(slot) = record.proposal.or(asked) else { return Ok(None) };
    let plan = match record.plan(portal, actor, slot).await {
        Err(Error::Invalid(_) | Error::Conflict { .. }) => return Ok(None),
        plan => plan?,
    };
    of_plan(portal, actor, &plan, (&record.project, record.requested_at), Some(&record))
        .await
        .map(Some)
}

async fn of_plan(
    portal: &Portal,
    actor: &Actor,
    plan: &Plan,
    (project, requested_at): (&str, DateTime<Utc>),
    record: Option<&Record>,
) -> Result<Quote> {
    let (mut tx, now) = (portal.db.begin().await?, portal.now());
    let claims = plan.claims(&mut tx, record.map(|record| record.id)).await?;
    let tariff =
        Tariff::read_for(&mut tx, plan.nodes.partition.cluster_id, &[plan.project]).await?;
    let mut books = Books::open(&mut tx, actor.id, now, &[plan.project]).await?;
    if let Some(record) = record {
        super::booking::release(&mut tx, &mut books, record).await?;
    }
    let bill = plan.bill(&mut tx, &books, &tariff).await?;
    tx.rollback().await?;

    let earliest = plan.slot.starts_at.min(requested_at + plan.rules.notice()).max(now);
    let conflict = plan.conflict(&claims, earliest);
    let blocks = bill.blocks.iter().map(|block| QuotedBlock {
        starts_at: block.span.start,
        ends_at: block.span.end,
        cost: block.price,
        free_nodes: plan.nodes.free(&claims, &block.span),
    });
    let blocks: Vec<QuotedBlock> = blocks.collect();
    let short: Vec<_> = blocks.iter().filter(|block| block.free_nodes < plan.slot.nodes).collect();
    let in_the_way = claims.iter().filter(|claim| {
        short.iter().any(|block| overlap(&claim.span, &(block.starts_at..block.ends_at)))
    });
    let first_day = (plan.slot.starts_at - Duration::days(DAYS_BEFORE))
        .max(now)
        .with_timezone(&plan.reader_zone);
    Ok(Quote {
        resource: bill.unit(),
        cost: bill.cost(),
        rules: plan.rules,
        is_short_notice: plan.is_short_notice(requested_at),
        conflicts: in_the_way.map(|claim| Taken::of(claim, actor)).collect(),
        alternatives: if short.is_empty() {
            Vec::new()
        } else {
            plan.alternatives(&claims, earliest)
        },
        obstacles: conflict
            .iter()
            .chain(&bill.obstacle)
            .map(|error| Obstacle { code: error.code(), message: error.to_string() })
            .collect(),
        nodes_out_of_service: plan.nodes.out_of_service as i64,
        queue_wait_seconds: match record.is_none_or(|record| record.state.is_undecided()) {
            true => queue_wait(portal, actor, plan, project).await?,
            false => None,
        },
        calendar: capacity::draw(
            &plan.nodes,
            &claims,
            actor,
            (first_day.date_naive(), USUAL_DAYS),
            plan.reader_zone,
        ),
        funds: bill.funds,
        blocks,
    })
}

/// Estimates the wait of an ordinary job of this size. `None` for a repetition or a stale queue.
async fn queue_wait(
    portal: &Portal,
    actor: &Actor,
    plan: &Plan,
    project: &str,
) -> Result<Option<Spread<i64>>> {
    let (partition, slot) = (&plan.nodes.partition, plan.slot);
    let Some(hardware) = partition.hardware.filter(|_| plan.repeat.is_none()) else {
        return Ok(None);
    };
    let question = Question {
        cluster: Some(partition.cluster.clone()),
        account: Some(project.to_owned()),
        partition: Some(partition.name.clone()),
        nodes: Some(slot.nodes),
        cpus: Some(slot.nodes * hardware.cores_per_node),
        gpus: Some(slot.nodes * hardware.gpus_per_node).filter(|gpus| *gpus > 0),
        time_limit_minutes: Some((slot.ends_at - slot.starts_at).num_minutes()),
        ..Question::default()
    };
    let estimate = match planner::estimate(portal, actor, &question).await {
        Err(Error::Invalid(_) | Error::Conflict { .. } | Error::NotFound(_)) => return Ok(None),
        estimate => estimate?,
    };
    let until_start = (slot.starts_at - portal.now()).num_seconds();
    Ok(estimate
        .timing
        .wait_seconds
        .filter(|wait| wait.p90 <= until_start && !estimate.basis.is_stale))
}
