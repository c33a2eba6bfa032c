//! Reads a real Slurm's output into settings, a machine and a queue.

use purser_domain::snapshot::{QueuedJob, Snapshot};
use purser_sim::settings::Seconds;
use purser_sim::site::Site;
use purser_sim::{Array, Dependency};
use purser_slurm::sacctmgr::limits;
use purser_slurm::{scontrol, squeue};

fn printed(name: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../slurm/tests/fixtures/live");
    std::fs::read_to_string(format!("{folder}/{name}.txt")).unwrap()
}

fn site() -> Site {
    let settings = scontrol::settings(&printed("scontrol-config")).unwrap();
    let associations =
        limits::associations(&printed("sacctmgr-associations"), &printed("sacctmgr-users"));
    Site::of(&Snapshot {
        nodes: scontrol::nodes(&printed("scontrol-nodes")).ok().map(Into::into),
        partitions: scontrol::partitions(&printed("scontrol-partitions"), &settings).ok(),
        reservations: scontrol::reservations(&printed("scontrol-reservations")).ok(),
        qos: limits::qos(&printed("sacctmgr-qos")).ok(),
        associations: associations.ok().map(Into::into),
        settings: Some(settings),
        ..Snapshot::default()
    })
}

#[test]
fn a_snapshot_gives_the_settings_the_limits_and_the_machine() {
    let Site { settings, cluster, ignored, .. } = site();
    assert_eq!((settings.priority.fair_share, settings.priority.period), (10_000, Seconds(60)));
    assert_eq!((settings.backfill.interval, settings.main.interval), (Seconds(2), Seconds(2)));
    assert_eq!(
        (settings.qos["short"].per_user.jobs, settings.qos["short"].max_time),
        (Some(2), Seconds(1800))
    );
    assert_eq!(
        (settings.accounts["astro"].shares, settings.accounts["class"].total.processors),
        (Some(60), Some(32))
    );
    assert_eq!(cluster.up_in(cluster.partition("debug").unwrap()), [0, 1, 2, 3]);
    assert_eq!(cluster.up_in(cluster.partition("gpu").unwrap()), [4]);
    assert_eq!(cluster.reservations[0].nodes, [3]);
    assert!(
        ignored.contains("State=DOWN of partition maint") && ignored.contains("MinTRES of a QOS"),
        "{ignored:?}"
    );
}

#[test]
fn only_settings_that_are_on_and_not_followed_are_listed() {
    assert_eq!(
        Vec::from_iter(Site::from_text(&printed("scontrol-config")).unwrap().ignored),
        ["PriorityFlags=MAX_TRES"]
    );
    let conf = "SchedulerParameters=bf_window=2880,bf_busy_nodes,bf_min_prio_reserve=10 # tuned\n\
        PriorityWeightFairshare=7\nPriorityWeightTRES=CPU=5\nPriorityWeightAge=lots\nPreemptMode=SUSPEND,GANG\nMailProg=/bin/true";
    let Site { settings, ignored, .. } = Site::from_text(conf).unwrap();
    assert_eq!((settings.backfill.window, settings.backfill.reserve_above), (Seconds::days(2), 9));
    assert_eq!(settings.priority.fair_share, 7);
    let expected = [
        "PreemptMode=SUSPEND,GANG",
        "PriorityWeightAge=lots",
        "PriorityWeightTRES=CPU=5",
        "SchedulerParameters=bf_busy_nodes",
    ];
    assert_eq!(Vec::from_iter(ignored), expected);
    assert!(Site::from_text("JobID|State\n1|FAILED\n").is_err());
}

#[test]
fn accounts_below_others_get_their_part_of_the_parents_share() {
    let text = "PriorityWeightFairShare=1\nAccount|User|ParentName|Share\n\
        physics||root|3\nbio||root|1\nastro||physics|2\nplasma||physics|1\n";
    let accounts = Site::from_text(text).unwrap().settings.accounts;
    let shares = ["astro", "plasma", "bio", "physics"].map(|name| accounts[name].shares.unwrap());
    assert_eq!(shares, [500_000, 250_000, 250_000, 0]);
}

#[test]
fn a_queue_keeps_its_holds_dependencies_and_throttles() {
    let entries = squeue::parse(&printed("squeue"), "|5f3a|").unwrap().rows;
    let jobs: Vec<QueuedJob> = entries.into_iter().map(|entry| entry.job).collect();
    let queue = site().queue(&jobs);
    let of = |id| {
        queue
            .iter()
            .find(|queued| queued.request.job.id == id)
            .unwrap()
            .request
            .conditions
            .clone()
            .unwrap()
    };
    assert_eq!(
        queue.iter().map(|queued| queued.started.is_some()).collect::<Vec<_>>(),
        [true, true, false, false, false, false]
    );
    assert_eq!(of(21).array, Some(Array { id: 21, throttle: Some(1) }));
    assert_eq!(of(22).after, [Dependency::Ended(20)]);
    assert!(of(23).is_held);
}
