//! Slurm's two passes and its priorities, and conservative backfilling beside them.

use purser_sim::site::Site;
use purser_sim::{Machine, Request, Simulator};

use crate::{DAY, HOUR, cluster, names, policy, requests, starts};

fn slurm(processors: u32, changes: &[&str], all: &[Request]) -> Vec<i64> {
    starts(&Machine::Pool(processors), &policy("slurm", changes), &["normal", "high"], all)
}

#[test]
fn the_main_pass_starts_the_head_at_once_and_backfill_waits_for_its_interval() {
    let all = requests(&[(1, 6, HOUR, 1000), (2, 10, 60, 60), (3, 4, 60, 60)]);
    assert_eq!(slurm(10, &[], &all), [1, 1001, 30]);
    assert_eq!(slurm(10, &["backfill.interval=5m"], &all), [1, 1001, 300]);
    assert_eq!(slurm(10, &["backfill.enabled=false"], &all), [1, 1001, 1061]);
}

#[test]
fn an_end_waits_for_the_delay_since_the_last_pass_unless_there_is_an_epilog() {
    let second = |config: &str, submit| {
        let settings = Site::from_text(config).unwrap().settings;
        starts(&Machine::Pool(1), &settings, &[], &requests(&[(submit, 1, 60, 1); 2]))[1]
    };
    let usual = "SchedulerType=sched/builtin\nEpilog=(null)";
    assert_eq!([10, 58, 61].map(|submit| second(usual, submit)), [13, 60, 66]);
    assert_eq!(second("SchedulerType=sched/builtin\nEpilog[0] = /etc/slurm/epilog", 10), 11);
}

#[test]
fn a_long_pass_misses_the_jobs_that_come_while_it_runs() {
    let all = requests(&[(1, 6, DAY, DAY), (2, 10, 60, 60), (3, 2, 60, 60), (31, 2, 60, 60)]);
    assert_eq!(slurm(10, &["backfill.duration=15m"], &all)[2..], [930, 1860]);
}

#[test]
fn the_main_pass_sees_only_the_top_of_the_queue_until_its_interval() {
    let all = requests(&[(1, 1, HOUR, HOUR); 3]);
    assert_eq!(slurm(10, &["main.depth=2", "backfill.enabled=false"], &all), [1, 1, 60]);
}

#[test]
fn backfill_keeps_to_its_depth_and_window() {
    let mut all = requests(&[(0, 6, HOUR, HOUR), (0, 10, 60, 60), (0, 4, 60, 60)]);
    assert_eq!(slurm(10, &["backfill.depth=2"], &all)[2], 0);
    assert_eq!(slurm(10, &["backfill.depth=1"], &all)[2], HOUR + 60);
    assert_eq!(slurm(10, &["backfill.depth_per_user=1"], &all)[2], HOUR + 60);
    all[2].account = 1;
    assert_eq!(slurm(10, &["backfill.depth_per_association=1"], &all)[2], 0);
    all[2].job.limit = DAY;
    assert_eq!(slurm(10, &[], &all)[2], HOUR + 60);
    assert_eq!(slurm(10, &["backfill.window=30m"], &all)[2], 0);
}

#[test]
fn a_coarse_resolution_hides_a_gap() {
    let all = requests(&[(0, 6, 1000, 1000), (0, 10, 60, 60), (0, 4, 900, 900)]);
    assert_eq!(slurm(10, &["backfill.resolution=1m"], &all)[2], 0);
    assert_eq!(slurm(10, &["backfill.resolution=10m"], &all)[2], 1060);
}

/// As measured on Slurm 22.05: both jobs would fit beside each other.
#[test]
fn backfill_reserves_whole_nodes() {
    let third = |limit| {
        let all = requests(&[(0, 40, HOUR, HOUR), (1, 32, HOUR, HOUR), (2, 4, limit, 60)]);
        starts(&Machine::Nodes(cluster(1, 64)), &policy("slurm", &[]), &[], &all)[2]
    };
    assert_eq!((third(600), third(DAY)), (30, HOUR));
}

#[test]
fn conservative_protects_every_job_and_easy_only_the_first() {
    let all = requests(&[(0, 6, 100, 100), (1, 8, 50, 50), (2, 10, 50, 50), (3, 2, 500, 500)]);
    let under = |name| starts(&Machine::Pool(10), &policy(name, &[]), &[], &all);
    assert_eq!(under("easy"), [0, 100, 503, 3]);
    assert_eq!(under("conservative"), [0, 100, 150, 200]);
}

#[test]
fn a_kept_plan_does_not_move_when_a_job_ends_early() {
    // The first job's early end would let the wide one start at 600, when the second ends.
    let all =
        requests(&[(0, 5, HOUR, 100), (0, 5, 600, 600), (0, 10, 60, 60), (200, 5, 1800, 1800)]);
    assert_eq!(slurm(10, &["backfill.plan=rebuild"], &all)[2..], [600, 660]);
    assert_eq!(slurm(10, &["backfill.plan=compress"], &all)[2..], [600, 660]);
    assert_eq!(slurm(10, &["backfill.plan=keep"], &all)[2..], [2010, 210]);
}

#[test]
fn each_factor_of_priority_can_decide() {
    let mut all = requests(&[(0, 4, HOUR, HOUR), (10, 3, 60, 60), (1800, 4, 60, 60)]);
    (all[2].qos, all[2].user, all[2].account) = (1, 1, 1);
    let later_goes_first = |changes: &[&str]| slurm(4, changes, &all)[2] == HOUR;
    assert!(!later_goes_first(&[]));
    assert!(later_goes_first(&["priority.size=100"]));
    assert!(!later_goes_first(&["priority.size=100", "priority.favor_small=true"]));
    assert!(!later_goes_first(&["priority.size=100", "priority.age=100", "priority.max_age=1h"]));
    assert!(later_goes_first(&["priority.size=100", "priority.age=100", "priority.max_age=10m"]));
    assert!(later_goes_first(&["priority.qos=100", "qos.high.priority=5"]));
    assert!(later_goes_first(&["priority.fair_share=100"]));
    assert!(later_goes_first(&["priority.fair_share=100", "fair_share.tree=false"]));
}

#[test]
fn usage_from_before_counts_and_fades() {
    let winner = |half_life: &str| {
        let settings = policy("slurm", &["priority.fair_share=1000", half_life]);
        let mut simulator = Simulator::of(&Machine::Pool(1), &settings, &names(&[]), -1);
        simulator.add_usage(0, 0, DAY as f64);
        let mut all = requests(&[
            (60 * DAY, 1, HOUR, HOUR),
            (60 * DAY + 1, 1, 9, 9),
            (60 * DAY + 2, 1, 9, 9),
        ]);
        all[..2].iter_mut().for_each(|request| (request.user, request.account) = (1, 1));
        simulator.schedule(all).stints[1].index
    };
    assert_eq!(
        ["fair_share.half_life=0", "fair_share.half_life=60d", "fair_share.half_life=1d"]
            .map(winner),
        [1, 1, 2]
    );
}
