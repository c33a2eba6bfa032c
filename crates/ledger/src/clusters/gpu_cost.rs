//! Checks whether a partition's billing counts its GPUs. Without weights Slurm bills cores, and
//! each core would then be charged as a GPU.

use purser_domain::amount::{counted, grouped};
use purser_domain::run::Segment;
use purser_domain::weights::{Size, Weights};
use purser_platform::{Actor, Portal, Power, Result};
use sqlx::types::Json;

use super::partitions::Partition;

const REMEDY: &str = "To bill GPUs, set TRESBillingWeights=GRES/gpu=1.0 on it in slurm.conf.";

/// Returns a warning, with cost and remedy, if charging the partition as GPU time would be wrong.
pub async fn doubt(
    portal: &Portal,
    actor: &Actor,
    partition: &Partition,
) -> Result<Option<String>> {
    actor.require(Power::ReadAllProjects)?;
    let (name, rules) = (&partition.name, portal.rules().await?);
    let is_charged_otherwise = rules
        .usual_unit(&partition.cluster, name, portal.now())
        .is_some_and(|unit| unit != purser_domain::Resource::Gpu);
    if is_charged_otherwise || rules.confirms(&partition.cluster, name, portal.now()) {
        return Ok(None);
    }
    let jobs = latest_jobs(portal, partition).await?;
    // Jobs that cannot tell cores from GPUs are no evidence either way.
    let most = |is_evidence: fn(&Job) -> bool, is_so: &dyn Fn(&Job) -> bool| {
        let (matching, others): (Vec<&Job>, Vec<_>) =
            jobs.iter().filter(|job| is_evidence(job)).partition(|job| is_so(job));
        matching.first().copied().filter(|_| matching.len() >= others.len())
    };
    let gpu_weights = partition
        .weights
        .as_ref()
        .filter(|weights| weights.counts_gpus() || weights.of("node") > 0.0);
    let bills_cores = |job: &Job| {
        let is_explained =
            gpu_weights.is_some_and(|weights| weights.billing(job.size) == job.billing);
        (job.size.cpus..2 * job.size.cpus).contains(&job.billing) && !is_explained
    };
    let has_more_cores =
        |job: &Job| !job.is_computed && (1..job.size.cpus).contains(&job.size.gpus);
    if let Some(Job { size, billing, .. }) = most(has_more_cores, &bills_cores) {
        return Ok(Some(format!(
            "Slurm bills the cores of {name}, not its GPUs. A job there had {} and {}, so one hour of one GPU costs {}. {REMEDY}",
            counted(size.cpus, "core"),
            counted(size.gpus, "GPU"),
            gpu_hours(*billing, size.gpus),
        )));
    }
    if let Some(job) = most(|_| true, &|job| job.is_computed && job.size.gpus == 0) {
        let billing = match (&partition.weights, partition.confirmed) {
            (_, true) => job.billing,
            (weights, false) => weights.as_ref().map_or(0, |weights| weights.billing(job.size)),
        };
        return Ok(Some(format!(
            "The jobs of {name} came from an export that counts no GPUs, so an hour with {} costs {}, however many GPUs it used. To bill GPUs, import them again with AllocTRES.",
            counted(job.size.cpus, "core"),
            gpu_hours(billing, 1),
        )));
    }
    if let Some(hardware) = partition.hardware.filter(|hardware| hardware.gpus_per_node == 0)
        && jobs.iter().all(|job| job.size.gpus == 0)
    {
        let node = Size { cpus: hardware.cores_per_node, nodes: 1, ..Size::default() };
        return Ok(Some(format!(
            "The nodes of {name} have no GPUs, yet one hour with {} would cost {}.",
            counted(node.cpus, "core"),
            gpu_hours(partition.weights.as_ref().unwrap_or(&Weights::default()).billing(node), 1),
        )));
    }
    let node =
        partition.hardware.filter(|hardware| hardware.gpus_per_node > 0).map(|hardware| Size {
            cpus: hardware.cores_per_node,
            gpus: hardware.gpus_per_node,
            memory_mib: hardware.memory_gib_per_node * 1024,
            nodes: 1,
        });
    // Where no weights are entered, the jobs that Slurm has billed say more than the nodes do.
    let is_unweighted = gpu_weights.is_none() && (partition.weights.is_some() || jobs.is_empty());
    Ok(node.filter(|_| is_unweighted).map(|node| {
        let billing = partition.weights.as_ref().unwrap_or(&Weights::default()).billing(node);
        format!(
            "The weights of {name} do not count GPUs. On a whole node, one hour of one GPU costs {}. {REMEDY}",
            gpu_hours(billing, node.gpus)
        )
    }))
}

fn gpu_hours(billing: i64, gpus: i64) -> String {
    match billing % gpus {
        0 => counted(billing / gpus, "GPU hour"),
        _ => format!("{}.{} GPU hours", grouped(billing / gpus), billing % gpus * 10 / gpus),
    }
}

struct Job {
    size: Size,
    billing: i64,
    is_computed: bool,
}

/// Samples recent jobs by project and day, because no index finds the runs of a partition.
async fn latest_jobs(portal: &Portal, partition: &Partition) -> Result<Vec<Job>> {
    let rows = sqlx::query!(
        r#"select cpus, gpus, nodes, memory_mib, segments as "segments!: Json<Vec<Segment>>"
        from (select distinct day, project_id from daily_usage
            where partition_id = $1 and runs > 0 order by day desc limit 40) d,
        lateral (select * from runs r
            where r.project_id = d.project_id and partition_id = $1
                and started_at >= day::timestamp at time zone (select centre_zone())
                and started_at < (day + 1)::timestamp at time zone (select centre_zone())
            limit 10) r"#,
        partition.id.0
    );
    let jobs = rows.fetch_all(&portal.db).await?.into_iter().filter_map(|row| {
        let segment = row.segments.first()?;
        let [cpus, gpus, nodes, memory_mib] =
            [row.cpus, row.gpus, row.nodes, row.memory_mib].map(Option::unwrap_or_default);
        let size = Size { cpus, gpus, nodes, memory_mib };
        Some(Job { size, billing: segment.billing, is_computed: segment.computed_from.is_some() })
    });
    Ok(jobs.collect())
}
