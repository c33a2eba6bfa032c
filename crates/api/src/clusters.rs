//! Clusters: their agents' reports, their partitions and their prices.

use chrono::{DateTime, Utc};
use purser_domain::Resource;
use purser_domain::plan::Hardware;
use purser_domain::scheduler::{Cluster, Mode};
use purser_domain::weights::{ExactWeights, RoundedWeights, Weights};
use purser_service::clusters::partitions::{self, Description, Partition};
use purser_service::clusters::{self, queue, snapshots};
use purser_service::ledger::factors::{self, NewFactor};
use purser_service::ledger::{balances, scheduler};
use purser_service::{Power, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::call::Call;
use crate::route::{Nothing, Repeatable, Route, route, whole};

#[derive(Deserialize, JsonSchema)]
struct NewCluster {
    name: String,
}

/// What is left out stays as it is.
#[derive(Deserialize, JsonSchema)]
struct ClusterChange {
    name: Option<String>,
    retired: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct ModeChange {
    mode: Mode,
    /// Without one, the mode of all projects.
    project: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct NewPartition {
    cluster: String,
    name: String,
}

/// What is left out stays as it is.
#[derive(Deserialize, JsonSchema)]
struct PartitionChange {
    /// Confirms it, and books or moves its usage.
    resource: Option<Resource>,
    /// Needed to confirm it as `gpu` where its billing does not count GPUs.
    #[serde(default)]
    accept_gpu_cost: bool,
    hardware: Option<Hardware>,
    weights: Option<RoundedWeights>,
    /// Outranks `weights`, unless only those differ from what is stored.
    #[schemars(with = "Option<ExactWeights>")]
    exact_weights: Option<Weights>,
    retired: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct FactorChange {
    #[serde(flatten)]
    factor: NewFactor,
    /// Needed for a date in the past.
    #[serde(default)]
    reprice: bool,
}

#[derive(Deserialize, JsonSchema)]
struct PaidPeriod {
    starts_at: DateTime<Utc>,
    ends_at: DateTime<Utc>,
}

async fn create_cluster(call: Call, new: NewCluster) -> Result<Repeatable<Cluster>> {
    let Call { portal, actor, .. } = &call;
    let (_, is_new) = clusters::enrol(portal, actor, &new.name).await?;
    Ok(Repeatable(clusters::get(portal, actor, &new.name).await?, is_new))
}

async fn create_partition(call: Call, new: NewPartition) -> Result<Repeatable<Partition>> {
    let Call { portal, actor, .. } = &call;
    let (id, is_new) = partitions::create(portal, actor, &new.cluster, &new.name).await?;
    Ok(Repeatable(partitions::get(portal, actor, id).await?, is_new))
}

async fn change_cluster(call: Call, change: ClusterChange) -> Result<Cluster> {
    let Call { portal, actor, .. } = &call;
    let cluster = clusters::get(portal, actor, call.name()).await?;
    // Renaming comes first, because it alone can then still be refused.
    if change.retired.is_some() {
        actor.require(Power::Administer)?;
    }
    let name = change.name.unwrap_or(cluster.name);
    clusters::rename(portal, actor, cluster.id, &name).await?;
    if let Some(retired) = change.retired {
        clusters::retire(portal, actor, cluster.id, retired).await?;
    }
    clusters::get(portal, actor, &name).await
}

async fn change_partition(call: Call, change: PartitionChange) -> Result<Partition> {
    let Call { portal, actor, .. } = &call;
    actor.require(Power::ConfigurePartitions)?;
    let Partition { id, hardware, weights, rounded_weights, .. } =
        partitions::get(portal, actor, call.id::<i32, _>()?).await?;
    // A program that sends back what it read must not round the weights by doing so.
    let exact = change.exact_weights.filter(|new| Some(new) != weights.as_ref());
    let rounded = change.weights.filter(|new| Some(*new) != rounded_weights);
    let weights = exact.or(rounded.map(partitions::from_thousandths).transpose()?).or(weights);
    let description = Description { hardware: change.hardware.or(hardware), weights };
    partitions::describe(portal, actor, id, description).await?;
    if let Some(resource) = change.resource {
        match change.accept_gpu_cost {
            true => partitions::confirm_at_any_cost(portal, actor, id, resource).await?,
            false => partitions::confirm(portal, actor, id, resource).await?,
        }
    }
    if let Some(retired) = change.retired {
        partitions::retire(portal, actor, id, retired).await?;
    }
    partitions::get(portal, actor, id).await
}

pub fn routes() -> Vec<Route> {
    vec![
        route("GET /clusters", "List clusters", async |call, _: Nothing| {
            clusters::list(&call.portal, &call.actor).await.map(whole)
        }),
        route(
            "GET /setup-problems",
            "What is wrong with the clusters' set-up",
            async |call, _: Nothing| {
                clusters::problems::list(&call.portal, &call.actor).await.map(whole)
            },
        ),
        route("POST /clusters", "Create a cluster, unless it exists", create_cluster),
        route("GET /clusters/{name}", "Read a cluster", async |call, _: Nothing| {
            clusters::get(&call.portal, &call.actor, call.name()).await
        }),
        route("PATCH /clusters/{name}", "Rename or retire a cluster", change_cluster),
        route(
            "PUT /clusters/{name}/mode",
            "Observe or enforce",
            async |call, change: ModeChange| {
                clusters::set_mode(
                    &call.portal,
                    &call.actor,
                    call.name(),
                    change.project.as_deref(),
                    change.mode,
                )
                .await
            },
        ),
        route("GET /clusters/{name}/queue", "Its queue and load", async |call, filter| {
            queue::queue(&call.portal, &call.actor, call.name(), &filter, &call.paging()?).await
        })
        .paged(),
        route(
            "GET /clusters/{name}/machine",
            "Its nodes, by partition",
            async |call, _: Nothing| {
                purser_service::machine::get(&call.portal, &call.actor, call.name()).await
            },
        ),
        route(
            "POST /clusters/{name}/runs",
            "Report runs; repeats book nothing",
            async |call, runs| {
                scheduler::settle(&call.portal, &call.actor, call.name(), runs).await
            },
        )
        .answers_ok()
        .ignores_unknown_fields()
        .up_to_mib(16),
        route(
            "GET /clusters/{name}/snapshot",
            "Read each part of its snapshot",
            async |call, _: Nothing| snapshots::all(&call.portal, &call.actor, call.name()).await,
        ),
        route(
            "PUT /clusters/{name}/snapshot",
            "Send parts of its snapshot",
            async |call, snapshot| {
                snapshots::record(&call.portal, &call.actor, call.name(), snapshot).await
            },
        )
        .ignores_unknown_fields()
        .up_to_mib(64),
        route(
            "GET /clusters/{name}/balances",
            "What each account could spend",
            async |call, _: Nothing| {
                balances::balances(&call.portal, &call.actor, call.name()).await
            },
        ),
        route(
            "PUT /clusters/{name}/paid-reservations/{reservation}",
            "Make the jobs inside a reservation free",
            async |call, paid: PaidPeriod| {
                let period = paid.starts_at..paid.ends_at;
                factors::mark_reservation_paid(
                    &call.portal,
                    &call.actor,
                    call.name(),
                    call.last_name(),
                    period,
                )
                .await
            },
        ),
        route("GET /partitions", "List partitions", async |call, _: Nothing| {
            partitions::list(&call.portal, &call.actor).await.map(whole)
        }),
        route("POST /partitions", "Create a partition, unless it exists", create_partition),
        route("GET /partitions/{id}", "Read a partition", async |call, _: Nothing| {
            partitions::get(&call.portal, &call.actor, call.id::<i32, _>()?).await
        }),
        route("PATCH /partitions/{id}", "Confirm, describe or retire it", change_partition),
        route("GET /factors", "List charge factors", async |call, _: Nothing| {
            factors::list(&call.portal, &call.actor).await.map(whole)
        }),
        route(
            "POST /factors",
            "Set a charge factor from a date on, or for a period",
            async |call, change: FactorChange| {
                factors::set(&call.portal, &call.actor, &change.factor, change.reprice).await
            },
        ),
        route("POST /factors/preview", "What a factor would reprice", async |call, factor| {
            factors::preview(&call.portal, &call.actor, &factor).await
        })
        .only_asks(),
    ]
}
