//! Finds incidents: bursts of tickets with the same cause, which may come from a single fault.

use std::collections::BTreeSet;

use chrono::{DateTime, Duration, Utc};
use purser_domain::why::Cause;
use purser_platform::paging::Paging;
use purser_platform::{Actor, Error, Portal, Result, paging};
use schemars::JsonSchema;
use serde::Serialize;

use crate::access::Reader;
use crate::queue;
use crate::queue::{TicketFilter, TicketSummary};

/// The longest pause between two tickets of one incident.
const GAP: Duration = Duration::hours(2);
const LEAST_PEOPLE: usize = 3;
const LOOK_BACK: Duration = Duration::days(14);

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Incident {
    pub cause: Cause,
    pub began_at: DateTime<Utc>,
    /// Those that are not resolved, oldest first.
    pub tickets: Vec<i64>,
}

/// Lists possible incidents, newest first.
pub async fn list(portal: &Portal, actor: &Actor) -> Result<Vec<Incident>> {
    Reader::staff(portal, actor).await?;
    let rows = sqlx::query!(
        r#"select id, cause as "cause!", created_at, coalesce(requester_id::text, address) as "who!"
        from tickets
        where state <> 'resolved' and cause is not null and created_at > $1 and $2 <> all(askers)
        order by cause, created_at, id"#,
        portal.now() - LOOK_BACK,
        actor.id.0
    );
    let rows = rows.fetch_all(&portal.db).await?;
    let groups = rows.chunk_by(|a, b| a.cause == b.cause && b.created_at - a.created_at <= GAP);
    let large = groups.filter(|group| {
        group.iter().map(|row| &row.who).collect::<BTreeSet<_>>().len() >= LEAST_PEOPLE
    });
    let mut incidents = Vec::from_iter(large.filter_map(|group| {
        let tickets = group.iter().map(|row| row.id).collect();
        Some(Incident {
            cause: group[0].cause.parse().ok()?,
            began_at: group[0].created_at,
            tickets,
        })
    }));
    incidents.sort_by_key(|incident| std::cmp::Reverse(incident.began_at));
    Ok(incidents)
}

/// Returns the incident that this ticket belongs to, with all of its tickets.
pub async fn around(
    portal: &Portal,
    actor: &Actor,
    ticket: i64,
) -> Result<(Incident, Vec<TicketSummary>)> {
    let found =
        list(portal, actor).await?.into_iter().find(|incident| incident.tickets.contains(&ticket));
    let incident = found.ok_or(Error::NotFound("incident"))?;
    let (reader, all) = (Reader::staff(portal, actor).await?, TicketFilter::default());
    let paging = Paging::first(paging::MAX_SIZE);
    let tickets = queue::select(portal, &reader, Some(&incident.tickets), &all, &paging).await?;
    Ok((incident, tickets))
}
