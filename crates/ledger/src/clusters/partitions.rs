//! Manages partitions: the resource that each spends, its hardware and its billing weights.

use purser_domain::plan::Hardware;
use purser_domain::price::MAX_TIME_LIMIT_MINUTES;
use purser_domain::weights::{ExactWeights, RoundedWeights, Weights};
use purser_domain::{ClusterId, Factor, PartitionId, Resource};
use purser_platform::checks::Checks;
use purser_platform::messages::{Message, acts};
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result, directory, journal};
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::types::Json;

use crate::ledger::rebook::{self, Affected};
use crate::ledger::tariff;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Partition {
    pub id: PartitionId,
    pub cluster_id: ClusterId,
    pub cluster: String,
    pub name: String,
    pub resource: Resource,
    /// What its ordinary jobs are charged in: the unit that the centre's rules name, or else `resource`.
    pub unit: Resource,
    /// Until a manager or the rules confirm it, the resource is a guess, and usage is shown but not booked.
    pub confirmed: bool,
    pub hardware: Option<Hardware>,
    #[serde(rename = "exact_weights")]
    #[schemars(with = "Option<ExactWeights>")]
    pub weights: Option<Weights>,
    #[serde(rename = "weights")]
    pub rounded_weights: Option<RoundedWeights>,
    /// The charge factor in force now.
    pub factor: Factor,
    /// No longer offered in what-ifs.
    pub retired: bool,
}

/// Lists all partitions. Like `sinfo`, it is open to everyone who is signed in.
pub async fn list(portal: &Portal, _: &Actor) -> Result<Vec<Partition>> {
    let (rules, now) = (portal.rules().await?, portal.now());
    let rows = sqlx::query!(
        r#"select p.id, p.cluster_id, c.name as cluster, p.name, resource as "resource: Resource",
            p.retired or c.retired as "retired!",
            confirmed, hardware as "hardware: Json<Hardware>", weights as "weights: Json<Weights>",
            (select thousandths from charge_factors f
                where f.cluster_id = c.id and subject = 'partition' and f.name = p.name
                    and valid_from <= $1
                order by valid_from desc limit 1) as factor
        from partitions p join clusters c on c.id = p.cluster_id order by c.name, p.id"#,
        now
    );
    let partitions = rows.fetch_all(&portal.lookups).await?.into_iter().map(|row| Partition {
        id: row.id.into(),
        cluster_id: row.cluster_id.into(),
        unit: rules.usual_unit(&row.cluster, &row.name, now).unwrap_or(row.resource),
        confirmed: row.confirmed || rules.confirms(&row.cluster, &row.name, now),
        cluster: row.cluster,
        name: row.name,
        resource: row.resource,
        retired: row.retired,
        hardware: row.hardware.map(|json| json.0),
        rounded_weights: row.weights.as_ref().map(|weights| weights.rounded()),
        weights: row.weights.map(|json| json.0),
        factor: row.factor.map_or(Factor::ONE, Factor),
    });
    Ok(partitions.collect())
}

pub async fn get(portal: &Portal, actor: &Actor, id: PartitionId) -> Result<Partition> {
    let partition = list(portal, actor).await?.into_iter().find(|partition| partition.id == id);
    partition.ok_or(Error::NotFound("partition"))
}

/// Returns the id of the named partition, and creates it unconfirmed if it is new.
pub async fn get_or_create(
    portal: &Portal,
    actor: &Actor,
    cluster: &str,
    name: &str,
) -> Result<PartitionId> {
    Ok(create(portal, actor, cluster, name).await?.0)
}

/// Like [`get_or_create`], but also returns whether the partition is new.
pub async fn create(
    portal: &Portal,
    actor: &Actor,
    cluster: &str,
    name: &str,
) -> Result<(PartitionId, bool)> {
    actor.require(Power::ConfigurePartitions)?;
    Checks::default().name("name", name).finish()?;
    let cluster = directory::cluster_id(&portal.db, cluster).await?;
    if let Ok(known) = directory::partition_id(&portal.db, cluster, name, "name").await {
        return Ok((known, false));
    }
    let mut tx = portal.db.begin().await?;
    let id = directory::partitions(&mut tx, cluster, &[(name, false)].into()).await?[name];
    record(portal, &mut tx, actor, id, acts::partition_created).await?;
    tx.commit().await?;
    Ok((id, true))
}

/// Records a change in the audit log. `act` gets the names of the partition and its cluster.
async fn record(
    portal: &Portal,
    tx: &mut Tx,
    actor: &Actor,
    id: PartitionId,
    act: impl FnOnce(String, String) -> Message,
) -> Result<()> {
    let query = sqlx::query!(
        "select p.name, c.name as cluster from partitions p join clusters c on c.id = cluster_id
        where p.id = $1",
        id.0
    );
    let names = query.fetch_one(&mut **tx).await?;
    let action = act(names.name, names.cluster);
    journal::record(tx, portal.now(), actor, &action).await
}

/// Confirms a partition's resource, but refuses if cores would be charged as GPU time.
pub async fn confirm(
    portal: &Portal,
    actor: &Actor,
    id: PartitionId,
    resource: Resource,
) -> Result<()> {
    actor.require(Power::ConfigurePartitions)?;
    match objection(portal, actor, &get(portal, actor, id).await?, resource).await? {
        Some(doubt) => Err(Error::conflict("gpus_not_billed", "accept_gpu_cost", doubt)),
        None => confirm_at_any_cost(portal, actor, id, resource).await,
    }
}

/// Returns the warning to accept, if any, before the partition is confirmed with this resource.
pub async fn objection(
    portal: &Portal,
    actor: &Actor,
    partition: &Partition,
    resource: Resource,
) -> Result<Option<String>> {
    match resource == Resource::Gpu && !(partition.confirmed && partition.resource == resource) {
        true => super::gpu_cost::doubt(portal, actor, partition).await,
        false => Ok(None),
    }
}

/// Confirms without the GPU check, and books waiting usage or moves it to the new resource.
pub async fn confirm_at_any_cost(
    portal: &Portal,
    actor: &Actor,
    id: PartitionId,
    resource: Resource,
) -> Result<()> {
    actor.require(Power::ConfigurePartitions)?;
    Checks::default()
        .that(matches!(resource, Resource::Cpu | Resource::Gpu), "resource", "Choose CPU or GPU")
        .finish()?;
    let partition = get(portal, actor, id).await?;
    let mut tx = portal.db.begin().await?;
    tariff::lock_for_change(&mut tx, partition.cluster_id).await?;
    let update = sqlx::query!(
        "update partitions set resource = $2, confirmed = true
        where id = $1 and not (confirmed and resource = $2)",
        id.0,
        resource.as_str()
    );
    if update.execute(&mut *tx).await?.rows_affected() == 1 {
        let runs = Affected { cluster: Some(partition.cluster_id), ..Affected::default() };
        let reason = format!("Partition {} is confirmed as {}", partition.name, resource.label());
        rebook::schedule(&mut tx, actor, runs, &reason).await?;
        record(portal, &mut tx, actor, id, |name, cluster| {
            acts::partition_confirmed(name, cluster, resource.label())
        })
        .await?;
    }
    tx.commit().await?;
    rebook::finish(portal, actor).await
}

pub async fn retire(portal: &Portal, actor: &Actor, id: PartitionId, retired: bool) -> Result<()> {
    actor.require(Power::ConfigurePartitions)?;
    let mut tx = portal.db.begin().await?;
    let reserved = sqlx::query_scalar!(
        "select min(id) from reservations where partition_id = $1 and state = 'approved' and $2",
        id.0,
        retired
    );
    if let Some(reservation) = reserved.fetch_one(&mut *tx).await? {
        let message = format!("Reservation {reservation} has nodes of it. Cancel that first");
        return Err(Error::conflict("has_reservation", "", message));
    }
    let update = sqlx::query!(
        "update partitions set retired = $2 where id = $1 and retired <> $2",
        id.0,
        retired
    );
    if update.execute(&mut *tx).await?.rows_affected() == 1 {
        record(
            portal,
            &mut tx,
            actor,
            id,
            if retired { acts::partition_retired } else { acts::partition_brought_back },
        )
        .await?;
    }
    Ok(tx.commit().await?)
}

#[derive(Clone, Debug)]
pub struct Description {
    pub hardware: Option<Hardware>,
    pub weights: Option<Weights>,
}

/// Checks and converts weights that the API receives in thousandths.
pub fn from_thousandths(weights: RoundedWeights) -> Result<Weights> {
    let mut checks = Checks::default();
    for (field, weight) in
        [("cpu", weights.cpu), ("memory_gib", weights.memory_gib), ("gpu", weights.gpu)]
    {
        checks.that(
            (0..=1_000_000_000).contains(&weight),
            field,
            "Enter a weight from 0 to 1,000,000",
        );
    }
    checks.finish()?;
    weights.try_into().map_err(Error::internal)
}

/// Sets hardware and weights, for quotes and later exports without TRES. Nothing booked changes.
pub async fn describe(
    portal: &Portal,
    actor: &Actor,
    id: PartitionId,
    Description { hardware, weights }: Description,
) -> Result<()> {
    actor.require(Power::ConfigurePartitions)?;
    let mut checks = Checks::default();
    if let Some(hardware) = hardware {
        checks
            .within("nodes", hardware.nodes, 1..=200_000)
            .within("cores_per_node", hardware.cores_per_node, 1..=10_000)
            .within("gpus_per_node", hardware.gpus_per_node, 0..=1000)
            .within("memory_gib_per_node", hardware.memory_gib_per_node, 0..=1_000_000)
            .within(
                "max_time_minutes",
                hardware.max_time_minutes.unwrap_or(1),
                1..=MAX_TIME_LIMIT_MINUTES,
            );
    }
    checks.finish()?;
    // Each snapshot describes it again, so only a difference is recorded.
    let has_changed = sqlx::query_scalar!(
        r#"update partitions p set hardware = $2, weights = $3 from partitions old
        where p.id = $1 and old.id = $1
        returning (p.hardware, p.weights) is distinct from (old.hardware, old.weights) as "it!""#,
        id.0,
        hardware.map(Json) as _,
        weights.as_ref().map(Json) as _
    );
    let mut tx = portal.db.begin().await?;
    if has_changed.fetch_optional(&mut *tx).await?.ok_or(Error::NotFound("partition"))? {
        let words = Description { hardware, weights }.in_words();
        record(portal, &mut tx, actor, id, |name, cluster| {
            acts::partition_described(name, cluster, words)
        })
        .await?;
    }
    Ok(tx.commit().await?)
}

impl Description {
    fn in_words(self) -> String {
        let size = self.hardware.map_or("no size".to_owned(), |hardware| {
            let limit = hardware.max_time_minutes.map(|minutes| format!(", up to {minutes} minutes"));
            let Hardware { nodes, cores_per_node, gpus_per_node, memory_gib_per_node, .. } = hardware;
            format!(
                "{nodes} × {cores_per_node} cores, {gpus_per_node} GPUs and {memory_gib_per_node} GiB{}",
                limit.unwrap_or_default()
            )
        });
        let weights =
            self.weights.map_or("no weights".to_owned(), |weights| format!("weights {weights}"));
        format!(": {size}; {weights}")
    }
}
