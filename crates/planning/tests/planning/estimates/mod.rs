//! Estimates on a cluster whose partitions `cpu` and `big` each have four nodes of eight cores.

mod campaigns;
mod learning;
mod planner;

use chrono::Duration;
use purser_domain::estimate::{Estimate, Question};
use purser_domain::snapshot::{Association, Node, PartitionState, QueuedJob, Snapshot};
use purser_ledger::clusters::snapshots;
use purser_planning::estimates::planner::estimate;
use purser_platform::Actor;
use purser_testing::*;
use sqlx::PgPool;

const HOUR: i64 = 3600;

/// Returns the centre and Ada, who belongs to `astro`. Bo belongs to `bio`.
async fn centre(db: PgPool) -> (Centre, Actor) {
    let centre = Centre::new(db).await;
    centre.allocate("astro", 1_000_000).await;
    let member = |(user, account): (&str, &str)| Association {
        account: account.to_owned(),
        user: Some(user.to_owned()),
        is_default: true,
        ..Association::default()
    };
    let partition = |name: &str| PartitionState {
        name: name.to_owned(),
        is_default: name == "cpu",
        max_time_minutes: Some(1440),
        ..PartitionState::default()
    };
    let associations = Some([("ada", "astro"), ("bo", "bio")].map(member).to_vec().into());
    send(
        &centre,
        Snapshot {
            associations,
            partitions: Some(["cpu", "big"].map(partition).to_vec()),
            ..queue(Vec::new())
        },
    )
    .await;
    let ada = centre.person("ada", &[]).await;
    (centre, ada)
}

async fn send(centre: &Centre, snapshot: Snapshot) {
    let snapshot = Snapshot { taken_at: centre.portal.now(), ..snapshot };
    snapshots::record(&centre.portal, &centre.admin, CLUSTER, snapshot).await.unwrap();
}

fn queue(jobs: Vec<QueuedJob>) -> Snapshot {
    let node = |index: i64| {
        let partition = if index < 4 { "cpu" } else { "big" };
        let busy: i64 = jobs
            .iter()
            .filter(|job| job.started_at.is_some() && job.partition == partition)
            .map(|job| job.nodes)
            .sum();
        let cpus_in_use = if index % 4 < busy { 8 } else { 0 };
        Node {
            name: format!("n{index}"),
            partitions: vec![partition.to_owned()],
            is_up: true,
            cpus: 8,
            cpus_in_use,
            memory_mib: 65_536,
            ..Node::default()
        }
    };
    Snapshot {
        nodes: Some((0..8).map(node).collect()),
        queue: Some(jobs.into()),
        ..Snapshot::default()
    }
}

/// A waiting job of Bo's on `cpu`.
fn waiting(job: i64, nodes: i64, minutes: i64) -> QueuedJob {
    let [user, account, partition] = ["bo", "bio", "cpu"].map(str::to_owned);
    QueuedJob {
        job,
        user,
        account,
        partition,
        nodes,
        cpus: 8 * nodes,
        time_limit_minutes: Some(minutes),
        submitted_at: day(100),
        ..QueuedJob::default()
    }
}

fn running(job: i64, nodes: i64, minutes: i64) -> QueuedJob {
    QueuedJob { started_at: Some(day(100)), ..waiting(job, nodes, minutes) }
}

fn question(arguments: &str) -> Question {
    Question { arguments: Some(arguments.to_owned()), ..Question::default() }
}

async fn ask(centre: &Centre, actor: &Actor, arguments: &str) -> Estimate {
    estimate(&centre.portal, actor, &question(arguments)).await.unwrap()
}

fn after(seconds: i64) -> chrono::DateTime<chrono::Utc> {
    day(100) + Duration::seconds(seconds)
}
