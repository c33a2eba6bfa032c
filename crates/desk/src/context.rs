//! The requester's jobs, balances and other tickets, shown to consultants, and refunds from there.

use purser_domain::{RunId, UserId};
use purser_ledger::ledger;
use purser_ledger::ledger::credit::Movement;
use purser_ledger::queries::allocations::Allocation;
use purser_ledger::queries::jobs::Job;
use purser_ledger::queries::{allocations, job, jobs, refusals};
use purser_platform::messages::history;
use purser_platform::paging::Paging;
use purser_platform::{Actor, Error, Portal, Result};
use schemars::JsonSchema;
use serde::Serialize;

use crate::access::Reader;
use crate::queue::{TicketFilter, TicketSummary};
use crate::ticket::Ticket;
use crate::work::{Draft, Work};
use crate::{access, queue};

const RECENT: i64 = 8;

/// The requester's current jobs, refusals, allocations and other tickets.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct TicketContext {
    /// Those that the ticket names, and then the most recent.
    pub jobs: Vec<Job>,
    pub failures: Vec<refusals::Failure>,
    pub allocations: Vec<Allocation>,
    pub tickets: Vec<TicketSummary>,
}

async fn worked_on(portal: &Portal, actor: &Actor, id: i64) -> Result<(Reader, Ticket)> {
    let reader = Reader::of(portal, actor).await?;
    let ticket = Ticket::find(&mut *portal.db.acquire().await?, &reader, id).await?;
    reader.require_work_on(&ticket)?;
    Ok((reader, ticket))
}

async fn named_runs(portal: &Portal, ticket: &Ticket) -> Result<Vec<RunId>> {
    let runs = sqlx::query_scalar!(
        r#"select distinct (named -> 'run')::bigint as "run!: RunId"
        from ticket_messages, jsonb_array_elements(facts -> 'groups') named
        where ticket_id = $1 and named -> 'run' <> 'null'"#,
        ticket.id
    );
    Ok(runs.fetch_all(&portal.db).await?)
}

pub async fn get(portal: &Portal, actor: &Actor, id: i64) -> Result<TicketContext> {
    let (reader, ticket) = worked_on(portal, actor, id).await?;
    let (mut context, recent) = (TicketContext::default(), Paging::first(RECENT));
    for run in named_runs(portal, &ticket).await? {
        context.jobs.push(job::get(portal, actor, run).await?.job);
    }
    let requester = access::person_by_id(portal, ticket.requester.unwrap_or(UserId(0))).await?;
    let user = requester.as_ref().map(|user| user.name.clone());
    if let Some(requester) = &requester {
        let filter = jobs::Filter { user: user.clone(), ..Default::default() };
        let mut latest = jobs::list(portal, actor, &filter, &recent).await?.items;
        latest.retain(|job| context.jobs.iter().all(|named| named.id != job.id));
        context.jobs.extend(latest);
        let filter = refusals::Filter { user: user.clone(), ..Default::default() };
        context.failures = refusals::list(portal, actor, &filter, &Paging::first(3)).await?.items;
        let filter = allocations::Filter {
            current: true,
            mine: true,
            inherited: true,
            ..Default::default()
        };
        context.allocations =
            allocations::list(portal, requester, &filter, &Paging::default()).await?.items;
    }
    if let Some(requester) = user.or(ticket.address) {
        let filter = TicketFilter { requester: Some(requester), ..Default::default() };
        context.tickets = queue::select(portal, &reader, None, &filter, &recent).await?;
        context.tickets.retain(|other| other.id != ticket.id);
    }
    Ok(context)
}

/// Refunds a job that is the requester's or that the ticket names. The ledger's limits apply, its
/// entry names the ticket, and the requester is told.
pub async fn refund(
    portal: &Portal,
    actor: &Actor,
    id: i64,
    run: RunId,
    refund: &Movement,
) -> Result<()> {
    let (reader, ticket) = worked_on(portal, actor, id).await?;
    refund.check()?;
    let job = job::get(portal, actor, run).await?.job;
    let owner = access::person(portal, &job.user).await?;
    if !owner.is_some_and(|owner| ticket.askers.contains(&owner.id))
        && !named_runs(portal, &ticket).await?.contains(&run)
    {
        return Err(Error::invalid(
            "run",
            "Choose a job of the requester's, or one that the ticket names",
        ));
    }
    let reason = format!("Ticket {}: {}", ticket.id, refund.reason.trim());
    let booked = Movement { reason, ..refund.clone() };
    ledger::refund::refund_known_to(portal, actor, run, &booked, &ticket.askers).await?;

    let event = &history::refund_made(
        portal.rules().await?.units.of(job.resource).exact(refund.amount),
        &job.label,
        refund.reason.trim(),
    );
    let mut work = Work::begin(portal).await?;
    let mut ticket = work.lock(ticket.id).await?;
    let (author, retry_key) = (Some(reader.id), refund.retry_key.as_deref());
    if work.earlier(reader.id, retry_key, (Some(ticket.id), "")).await?.is_none() {
        let event = Draft { author, event: Some(event), retry_key, ..Draft::default() };
        let event = work.post(&mut ticket, event).await?;
        work.save(&ticket).await?;
        work.spread(&ticket, event).await?;
    }
    work.commit().await
}
