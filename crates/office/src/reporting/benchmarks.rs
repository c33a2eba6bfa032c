//! Keeps each partition's benchmark score per core, by which different machines are compared.

use purser_domain::amount::format_thousandths;
use purser_domain::{PartitionId, Resource};
use purser_ledger::clusters::partitions;
use purser_platform::checks::Checks;
use purser_platform::messages::acts;
use purser_platform::{Actor, Portal, Power, Result, journal};
use schemars::JsonSchema;
use serde::Serialize;

use super::Selection;

/// In thousandths: the score of a core that counts as one normalized core.
pub(super) const STANDARD_SCORE: i64 = 10_000;
const MAX_SCORE: i64 = 1_000_000;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Benchmark {
    pub partition_id: PartitionId,
    pub cluster: String,
    pub partition: String,
    pub resource: Resource,
    /// Null until the partition's size is known.
    pub cores: Option<i64>,
    pub gpus: Option<i64>,
    /// HS06 or HEPScore23 of one core, in thousandths.
    pub score_thousandths: Option<i64>,
    /// Cores × score / 10.
    pub normalized_cores: Option<f64>,
}

pub async fn list(portal: &Portal, actor: &Actor) -> Result<Vec<Benchmark>> {
    actor.require(Power::ReadAllProjects)?;
    let scores = sqlx::query!("select partition_id, thousandths from benchmark_scores");
    let scores = scores.fetch_all(&portal.db).await?;
    let benchmarks = partitions::list(portal, actor).await?.into_iter().map(|partition| {
        let score = scores.iter().find(|score| score.partition_id == partition.id.0);
        let score = score.map(|row| i64::from(row.thousandths));
        let cores = partition.hardware.map(|size| size.nodes * size.cores_per_node);
        Benchmark {
            partition_id: partition.id,
            cluster: partition.cluster,
            partition: partition.name,
            resource: partition.resource,
            cores,
            gpus: partition.hardware.map(|size| size.nodes * size.gpus_per_node),
            score_thousandths: score,
            normalized_cores: (cores.zip(score))
                .map(|(cores, score)| (cores * score) as f64 / STANDARD_SCORE as f64),
        }
    });
    Ok(benchmarks.collect())
}

/// Sets or removes a score. It applies to all of the partition's history, and changes no charge.
pub async fn set(
    portal: &Portal,
    actor: &Actor,
    id: PartitionId,
    score_thousandths: Option<i64>,
) -> Result<()> {
    actor.require(Power::ConfigurePartitions)?;
    let partition = partitions::get(portal, actor, id).await?;
    let is_possible = score_thousandths.is_none_or(|score| (1..=MAX_SCORE).contains(&score));
    let remedy = "Enter the score of one core, above 0 and at most 1,000";
    Checks::default().that(is_possible, "score_thousandths", remedy).finish()?;
    let change = match score_thousandths {
        Some(score) => sqlx::query!(
            "insert into benchmark_scores values ($1, $2)
            on conflict (partition_id) do update set thousandths = $2",
            id.0,
            score as i32
        ),
        None => sqlx::query!("delete from benchmark_scores where partition_id = $1", id.0),
    };
    let mut tx = portal.db.begin().await?;
    change.execute(&mut *tx).await?;
    let score = score_thousandths.map_or("none".to_owned(), format_thousandths);
    let action = acts::score_set(&partition.name, &partition.cluster, score);
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    Ok(tx.commit().await?)
}

/// The partitions without a score on which the selected jobs ran.
pub(super) async fn unscored(portal: &Portal, selection: &Selection) -> Result<Vec<String>> {
    let names = sqlx::query_scalar!(
        "select distinct name from partitions
        where id not in (select partition_id from benchmark_scores)
            and ($1::int[] is null or id = any($1))
            and id in (select partition_id from daily_cores
                where day between $2 and $3 and ($4::int[] is null or project_id = any($4)))
        order by name",
        selection.partitions as _,
        selection.period.from,
        selection.period.to,
        selection.projects as _
    );
    Ok(names.fetch_all(&portal.db).await?)
}
