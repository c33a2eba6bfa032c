//! Times at which a cluster or a partition runs no jobs.

mod notify;
mod slurm;

use chrono::{DateTime, Duration, SubsecRound, Utc};
use purser_domain::{ClusterId, PartitionId, ReservationId};
use purser_ledger::clusters;
use purser_ledger::clusters::maintenance::add_to_snapshot;
use purser_ledger::ledger::tariff;
use purser_platform::checks::Checks;
use purser_platform::local_time::Span;
use purser_platform::messages::{Message, acts, news};
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result, directory};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::notify::upkeep;
pub(crate) use self::slurm::{note_grant, orders};

pub const POWER: Power = Power::ConfigurePartitions;
const CALLED_OFF: &str = "Called off";
const LONGEST: Duration = Duration::days(366);

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Maintenance {
    /// `null` if it was made in Slurm, where alone it can be changed.
    pub id: Option<i32>,
    pub cluster: String,
    /// `null` for the whole cluster.
    pub partition: Option<String>,
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
    pub title: String,
    pub details: String,
    pub revision: i32,
    /// Whether the agent has read it back from Slurm.
    pub is_in_slurm: bool,
    /// Slurm's objection, for staff.
    #[serde(skip)]
    pub problem: Option<String>,
}

pub fn require_power(actor: &Actor) -> Result<()> {
    let refusal = "Only a manager or an admin can schedule maintenance. Ask one of them.";
    actor.require(POWER).map_err(|_| Error::Forbidden(refusal))
}

pub(super) fn place(cluster: &str, partition: Option<&str>) -> String {
    partition.map_or(cluster.to_owned(), |name| format!("{name} on {cluster}"))
}

impl Maintenance {
    pub fn span(&self) -> Span {
        self.starts_at..self.ends_at
    }

    /// Whether both close some of the same partitions.
    pub fn meets(&self, other: &Self) -> bool {
        let partitions = self.partition.as_ref().zip(other.partition.as_ref());
        self.cluster == other.cluster && partitions.is_none_or(|(own, other)| own == other)
    }

    /// `gpu on demo`
    pub fn place(&self) -> String {
        place(&self.cluster, self.partition.as_deref())
    }
}

/// Anyone can read it, without signing in.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct NewMaintenance {
    pub cluster: String,
    /// The whole cluster by default.
    pub partition: Option<String>,
    /// A start in the past means now.
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
    pub title: String,
    /// Plain text.
    #[serde(default)]
    pub details: String,
}

async fn select(
    db: impl sqlx::PgExecutor<'_>,
    after: DateTime<Utc>,
    id: Option<i32>,
) -> Result<Vec<Maintenance>> {
    let all = sqlx::query_as!(
        Maintenance,
        r#"select id, cluster as "cluster!", partition, starts_at as "starts_at!", ends_at as "ends_at!",
            title as "title!", details as "details!", revision as "revision!", problem,
            coalesce(granted > 0, false) as "is_in_slurm!"
        from known_maintenance where ends_at > $1 and ($2::int is null or id = $2) order by starts_at, id"#,
        after,
        id
    );
    Ok(all.fetch_all(db).await?)
}

/// Lists the maintenance that ends after `time`, the soonest first. It is public.
pub async fn ending_after(portal: &Portal, time: DateTime<Utc>) -> Result<Vec<Maintenance>> {
    select(&portal.db, time, None).await
}

/// Returns a maintenance that has not ended.
pub async fn get(portal: &Portal, id: i32) -> Result<Maintenance> {
    find(&portal.db, portal.now(), id).await
}

async fn find(db: impl sqlx::PgExecutor<'_>, now: DateTime<Utc>, id: i32) -> Result<Maintenance> {
    select(db, now, Some(id))
        .await?
        .pop()
        .ok_or(Error::NotFound("maintenance that is still to end"))
}

impl NewMaintenance {
    async fn place(
        &self,
        portal: &Portal,
        actor: &Actor,
    ) -> Result<(ClusterId, Option<PartitionId>)> {
        require_power(actor)?;
        let start = self.starts_at.max(portal.now());
        super::check_words(&mut Checks::default(), &self.title, &self.details)
            .time("starts_at", self.starts_at)
            .that(
                self.ends_at.trunc_subsecs(0) > start,
                "ends_at",
                "Enter an end in the future, and after the start",
            )
            .that(
                self.ends_at - start <= LONGEST,
                "ends_at",
                "Enter an end within a year of the start",
            )
            .finish()?;
        let cluster = directory::cluster_id(&portal.db, &self.cluster).await?;
        if clusters::by_id(portal, actor, cluster).await?.retired {
            return Err(Error::invalid("cluster", "Name a cluster that is in service"));
        }
        match &self.partition {
            Some(name) => Ok((
                cluster,
                Some(directory::partition_id(&portal.db, cluster, name, "partition").await?),
            )),
            None => Ok((cluster, None)),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Hit {
    pub id: ReservationId,
    pub project: String,
    /// If not, it still waits for a decision.
    pub is_booked: bool,
}

/// Lists the reservations that would lose time. Approved ones stay, and do not pay for that time.
pub async fn reservations_hit(
    portal: &Portal,
    actor: &Actor,
    new: &NewMaintenance,
) -> Result<Vec<Hit>> {
    let (cluster, partition) = new.place(portal, actor).await?;
    let hit = sqlx::query_as!(
        Hit,
        r#"select r.id, p.name as project, bool_or(stage = 'booked') as "is_booked!"
        from reservation_blocks b join reservations r on r.id = reservation_id
        join partitions t on t.id = partition_id join projects p on p.id = r.project_id
        where (stage = 'booked' or (stage = 'asked' and r.state = 'requested'))
            and cluster_id = $1 and coalesce($2, t.id) = t.id and b.starts_at < $4 and b.ends_at > $3
        group by 1, 2 order by 1"#,
        cluster.0,
        partition as _,
        new.starts_at,
        new.ends_at
    );
    Ok(hit.fetch_all(&portal.db).await?)
}

/// Schedules a maintenance, or with `id` replaces one. Scheduling a duplicate changes nothing.
pub async fn save(
    portal: &Portal,
    actor: &Actor,
    id: Option<i32>,
    new: &NewMaintenance,
) -> Result<Maintenance> {
    let (cluster, partition) = new.place(portal, actor).await?;
    let (mut tx, now) = (portal.db.begin().await?, portal.now());
    // No reservation is approved meanwhile.
    tariff::lock_for_change(&mut tx, cluster).await?;
    let (mut starts_at, ends_at) =
        (new.starts_at.trunc_subsecs(0).max(now), new.ends_at.trunc_subsecs(0));
    let is_same_place = |outage: &Maintenance| {
        outage.cluster.eq_ignore_ascii_case(&new.cluster) && outage.partition == new.partition
    };
    let before = match id {
        Some(id) => Some(find(&mut *tx, now, id).await?),
        None => select(&mut *tx, now, None).await?.into_iter().find(|outage| {
            outage.id.is_some()
                && outage.title == new.title.trim()
                && is_same_place(outage)
                && (outage.starts_at.max(now), outage.ends_at) == (starts_at, ends_at)
        }),
    };
    if let Some(before) = &before {
        let has_begun = before.starts_at <= now;
        Checks::default()
            .that(
                is_same_place(before),
                "partition",
                "Keep its cluster and partition, or call it off and schedule another",
            )
            .that(
                !has_begun || starts_at == now,
                "starts_at",
                "It has begun. Keep its start, or end it and schedule another",
            )
            .finish()?;
        starts_at = if has_begun { before.starts_at } else { starts_at };
    }
    let is_moved = before.as_ref().is_none_or(|before| before.span() != (starts_at..ends_at));
    let (title, details) = (new.title.trim(), new.details.trim().replace("\r\n", "\n"));
    if let Some(same) = before
        .as_ref()
        .filter(|before| !is_moved && before.title == title && before.details == details)
    {
        return Ok(same.clone());
    }
    let upsert = sqlx::query_scalar!(
        "insert into maintenance as m (id, cluster_id, partition_id, starts_at, ends_at, title, details, is_reminded)
        overriding system value
        values (coalesce($1::int, nextval('maintenance_id_seq')), $2, $3, $4, $5, $6, $7, $8)
        on conflict (id) do update set (starts_at, ends_at, title, details, is_reminded) = ($4, $5, $6, $7,
                case when $9 then $8 else m.is_reminded end),
            revision = m.revision + 1, granted = case when not $9 then m.granted end
        returning id",
        before.as_ref().and_then(|before| before.id),
        cluster.0,
        partition as _,
        starts_at,
        ends_at,
        title,
        details,
        starts_at <= now + notify::REMINDER,
        is_moved
    );
    let id = upsert.fetch_one(&mut *tx).await?;
    let saved = find(&mut *tx, now, id).await?;
    let news = match (&before, is_moved) {
        (None, _) => Some("Scheduled"),
        (Some(_), true) => Some("New times"),
        (Some(_), false) => None,
    };
    finish(tx, (actor, now), cluster, &saved, news).await?;
    Ok(saved)
}

/// Calls a maintenance off, or ends it now if it has begun.
pub async fn end(portal: &Portal, actor: &Actor, id: i32) -> Result<()> {
    require_power(actor)?;
    let cluster = directory::cluster_id(&portal.db, &get(portal, id).await?.cluster).await?;
    let (mut tx, now) = (portal.db.begin().await?, portal.now());
    tariff::lock_for_change(&mut tx, cluster).await?;
    let before = find(&mut *tx, now, id).await?;
    let has_begun = before.starts_at < now;
    let ends_at = if has_begun { now } else { before.ends_at };
    let update = sqlx::query!(
        "update maintenance set ends_at = $2, is_cancelled = $3, revision = revision + 1 where id = $1",
        id,
        ends_at,
        !has_begun
    );
    update.execute(&mut *tx).await?;
    let after = Maintenance { ends_at, revision: before.revision + 1, ..before };
    finish(tx, (actor, now), cluster, &after, Some(if has_begun { "Over" } else { CALLED_OFF }))
        .await
}

async fn finish(
    mut tx: Tx,
    (actor, now): (&Actor, DateTime<Utc>),
    cluster: ClusterId,
    outage: &Maintenance,
    news: Option<&str>,
) -> Result<()> {
    add_to_snapshot(&mut tx, cluster, now).await?;
    if let Some(news) = news {
        notify::tell_users(&mut tx, now, outage, news).await?;
    }
    if outage.ends_at > now && news.is_some_and(|news| news != CALLED_OFF) {
        notify::tell_holders(&mut tx, now, outage).await?;
    }
    let headline = news::maintenance(news.unwrap_or("Reworded"), outage.place());
    let action = acts::maintenance_changed(headline, Message::span(&outage.span(), chrono_tz::UTC));
    purser_platform::journal::record(&mut tx, now, actor, &action).await?;
    Ok(tx.commit().await?)
}
