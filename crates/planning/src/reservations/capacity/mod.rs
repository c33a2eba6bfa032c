//! A partition's calendar: how many nodes are free, and what takes the rest.

mod claims;

use chrono::{DateTime, Duration, NaiveDate, Utc};
use chrono_tz::Tz;
pub(super) use claims::{Claim, Claimant, Nodes};
use purser_domain::{ReservationId, text_enum};
use purser_ledger::clusters::partitions;
use purser_ledger::clusters::partitions::Partition;
use purser_platform::checks::Checks;
use purser_platform::local_time::Span;
use purser_platform::{Actor, Error, Portal, Power, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schedule;
use super::schedule::{Pass, overlap};

pub const HOURS_IN_A_SLOT: u32 = 3;
pub const USUAL_DAYS: i64 = 14;
const MOST_DAYS: i64 = 92;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Question {
    /// Needed where several have a partition of that name.
    pub cluster: Option<String>,
    pub partition: String,
    /// Today by default.
    pub from: Option<NaiveDate>,
    /// 14 by default.
    pub days: Option<i64>,
    /// The time zone of the days. One's own by default.
    pub timezone: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Calendar {
    pub cluster: String,
    pub partition: String,
    pub nodes: i64,
    pub timezone: String,
    pub days: Vec<CalendarDay>,
    pub taken: Vec<Taken>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CalendarDay {
    pub day: NaiveDate,
    /// Of three hours each, by the clock.
    pub slots: Vec<FreeSlot>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FreeSlot {
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
    /// The nodes that could be reserved for the whole slot.
    pub free_nodes: i64,
}

text_enum! {
    pub enum TakenBy {
        Project = "project",
        Maintenance = "maintenance",
        /// A reservation that was made in Slurm.
        Outside = "outside",
    }
}

purser_domain::text_schema!(TakenBy);

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "TakenNodes")]
pub struct Taken {
    pub by: TakenBy,
    /// A project, a title or a name in Slurm, for those who may see it.
    pub name: Option<String>,
    pub reservation: Option<ReservationId>,
    pub nodes: i64,
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
}

impl Taken {
    pub(super) fn of(claim: &Claim, actor: &Actor) -> Self {
        let (by, name, reservation) = match claim.claimant.clone() {
            Claimant::Project(id, project, name) => {
                match actor.require_sight(project, "reservation") {
                    Ok(()) => (TakenBy::Project, Some(name), Some(id)),
                    Err(_) => (TakenBy::Project, None, None),
                }
            }
            Claimant::Maintenance(title) => (TakenBy::Maintenance, Some(title), None),
            Claimant::Outside(name) => {
                (TakenBy::Outside, actor.can(Power::ReadAllProjects).then_some(name), None)
            }
        };
        let Span { start: starts_at, end: ends_at } = claim.span;
        Self { by, name, reservation, nodes: claim.nodes() as i64, starts_at, ends_at }
    }
}

/// Finds a partition in service by its name.
pub async fn partition(portal: &Portal, cluster: Option<&str>, name: &str) -> Result<Partition> {
    let mut all = partitions::list(portal, &Actor::system()).await?;
    all.retain(|partition| {
        !partition.retired
            && cluster.is_none_or(|name| partition.cluster.eq_ignore_ascii_case(name))
    });
    if all.is_empty() {
        return Err(Error::invalid("cluster", "Name a cluster that the portal knows"));
    }
    match &all.iter().filter(|partition| partition.name == name).collect::<Vec<_>>()[..] {
        [only] => Ok((*only).clone()),
        [] => {
            let names: Vec<&str> = all.iter().map(|partition| &*partition.name).collect();
            Err(Error::invalid(
                "partition",
                format!("Choose one of the partitions {}", names.join(", ")),
            ))
        }
        _ => Err(Error::invalid(
            "cluster",
            format!("Name a cluster: several have a partition {name}"),
        )),
    }
}

/// Returns a partition's calendar to any user, with other projects' reservations unnamed.
pub async fn calendar(portal: &Portal, actor: &Actor, question: &Question) -> Result<Calendar> {
    let zone = question.timezone.as_deref().map_or(Ok(actor.zone()), schedule::zone)?;
    let from = question.from.unwrap_or(portal.now().with_timezone(&zone).date_naive());
    let days = question.days.unwrap_or(USUAL_DAYS);
    Checks::default()
        .time("from", purser_domain::Calendar::UTC.midnight(from))
        .within("days", days, 1..=MOST_DAYS)
        .finish()?;
    let partition = partition(portal, question.cluster.as_deref(), &question.partition).await?;
    let nodes = Nodes::of(portal, partition).await?;
    let claims =
        nodes.claims(&mut *portal.db.acquire().await?, &period(from, days, zone), None).await?;
    Ok(draw(&nodes, &claims, actor, (from, days), zone))
}

/// What takes a partition's nodes now or in the next two weeks.
pub(crate) async fn coming(
    portal: &Portal,
    actor: &Actor,
    cluster: &str,
    name: &str,
) -> Result<Vec<Taken>> {
    let nodes = Nodes::of(portal, partition(portal, Some(cluster), name).await?).await?;
    let span = portal.now()..portal.now() + Duration::days(USUAL_DAYS);
    let claims = nodes.claims(&mut *portal.db.acquire().await?, &span, None).await?;
    let claims = claims.iter().filter(|claim| overlap(&claim.span, &span));
    Ok(claims.map(|claim| Taken::of(claim, actor)).collect())
}

/// The first moment at or after that hour on the clock.
fn hour_of(day: NaiveDate, hour: u32, zone: Tz) -> DateTime<Utc> {
    let local =
        purser_domain::Calendar::UTC.midnight(day).naive_utc() + Duration::hours(hour.into());
    let mut candidates = (0..=2 * 24).map(|step| local + Duration::minutes(30 * step));
    let found = candidates.find_map(|time| schedule::resolve(time, zone, Some(Pass::First)).ok());
    found.unwrap_or(local.and_utc())
}

pub(super) fn period(from: NaiveDate, days: i64, zone: Tz) -> Span {
    hour_of(from, 0, zone)..hour_of(from, 24 * days as u32, zone)
}

pub(super) fn draw(
    nodes: &Nodes,
    claims: &[Claim],
    actor: &Actor,
    (from, days): (NaiveDate, i64),
    zone: Tz,
) -> Calendar {
    let slot = |day, index: u32| {
        let [starts_at, ends_at] =
            [index, index + 1].map(|index| hour_of(day, index * HOURS_IN_A_SLOT, zone));
        FreeSlot { starts_at, ends_at, free_nodes: nodes.free(claims, &(starts_at..ends_at)) }
    };
    let day = |day| CalendarDay {
        day,
        slots: (0..24 / HOURS_IN_A_SLOT).map(|index| slot(day, index)).collect(),
    };
    let shown = period(from, days, zone);
    Calendar {
        cluster: nodes.partition.cluster.clone(),
        partition: nodes.partition.name.clone(),
        nodes: nodes.count as i64,
        timezone: zone.to_string(),
        days: from.iter_days().take(days as usize).map(day).collect(),
        taken: claims
            .iter()
            .filter(|claim| overlap(&claim.span, &shown))
            .map(|claim| Taken::of(claim, actor))
            .collect(),
    }
}
