//! What a cluster's snapshots tell the portal.

use chrono::Duration;
use purser_domain::snapshot::{Association, Node, PartitionState, QueuedJob, Snapshot};
use purser_ledger::clusters::{partitions, queue, snapshots};
use purser_ledger::members::roster;
use purser_ledger::{clusters, projects};
use purser_platform::paging::Paging;
use purser_testing::*;
use sqlx::PgPool;

async fn send(centre: &Centre, cluster: &str, snapshot: Snapshot) {
    let snapshot = Snapshot { taken_at: centre.portal.now(), ..snapshot };
    snapshots::record(&centre.portal, &centre.admin, cluster, snapshot).await.unwrap();
}

#[sqlx::test(migrations = false)]
async fn members_follow_the_associations_of_all_clusters(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    clusters::get_or_create(portal, admin, "other").await.unwrap();
    let list = async |cluster, users: &[&str]| {
        let of = |user: &&str| Association {
            account: "astro".to_owned(),
            user: Some(user.to_string()),
            ..Association::default()
        };
        send(
            &centre,
            cluster,
            Snapshot { associations: Some(users.iter().map(of).collect()), ..Snapshot::default() },
        )
        .await;
    };
    let members = async || {
        let astro = projects::get(portal, admin, "astro").await.unwrap().id;
        roster::list(portal, admin, astro)
            .await
            .unwrap()
            .into_iter()
            .map(|member| member.name)
            .collect::<Vec<_>>()
    };
    list(CLUSTER, &["ada", "bo", "cy", "di"]).await;
    list("other", &["bo"]).await;
    roster::add_member(portal, admin, "astro", "cy", true).await.unwrap();
    list(CLUSTER, &["di"]).await;
    centre.tell(job(1, 1).completed(60)).await;
    assert_eq!(members().await, ["cy", "bo", "di"], "an old job does not bring ada back");
    for (id, user) in [(2, "ada"), (3, "ed")] {
        assert!(is_accepted(&centre.tell(Job { user, ..job(id, 0) }.hold(1)).await));
    }
    assert_eq!(members().await, ["cy", "bo", "di", "ed"], "a start brings only a newcomer");
    list(CLUSTER, &["ada", "di", "ed"]).await;
    assert_eq!(members().await, ["cy", "ada", "bo", "di", "ed"]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_queue_shows_everyones_load_and_only_ones_own_jobs(db: PgPool) {
    let centre = Centre::new(db).await;
    let node = |cpus_in_use, is_up| Node {
        partitions: vec!["cpu".to_owned()],
        cpus: 64,
        cpus_in_use,
        is_up,
        ..Node::default()
    };
    let queued = |job, account: &str, started_at| QueuedJob {
        job,
        account: account.to_owned(),
        partition: "cpu".to_owned(),
        cpus: 16,
        started_at,
        ..QueuedJob::default()
    };
    let snapshot = Snapshot {
        queue: Some(
            vec![
                queued(1, "astro", Some(day(99))),
                queued(2, "bio", None),
                queued(3, "astro", None),
            ]
            .into(),
        ),
        nodes: Some(vec![node(16, true), node(0, false)].into()),
        partitions: Some(vec![PartitionState {
            name: "cpu".to_owned(),
            ..PartitionState::default()
        }]),
        ..Snapshot::default()
    };
    send(&centre, CLUSTER, snapshot).await;
    let older =
        Snapshot { taken_at: day(99), queue: Some(Vec::new().into()), ..Snapshot::default() };
    snapshots::record(&centre.portal, &centre.admin, CLUSTER, older).await.unwrap();

    roster::add_member(&centre.portal, &centre.admin, "astro", "ada", false).await.unwrap();
    let ada = centre.person("ada", &[]).await;
    let look = async || {
        queue::queue(&centre.portal, &ada, CLUSTER, &Default::default(), &Paging::default())
            .await
            .unwrap()
    };
    let seen = look().await;
    let load = &seen.partitions[0];
    assert_eq!(
        (load.total, load.in_use, load.down, load.waiting_jobs, load.wanted),
        (Some(128), 16, 64, 2, 32)
    );
    assert_eq!(seen.jobs.items.iter().map(|job| job.job).collect::<Vec<_>>(), [3, 1]);
    centre.set_clock(day(100) + Duration::minutes(6));
    assert_eq!((seen.is_stale, look().await.is_stale), (false, true));

    let hardware = partitions::list(&centre.portal, &ada).await.unwrap()[0].hardware.unwrap();
    assert_eq!((hardware.nodes, hardware.cores_per_node), (2, 64));
    centre.finish().await;
}
