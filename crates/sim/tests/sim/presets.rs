//! The two policies that ship as files, and what files may say.

use purser_sim::machine::Node;
use purser_sim::settings::NAMES;
use purser_sim::{Machine, Request, Settings, Simulator};

use crate::{DAY, HOUR, cluster, events, names, policy, requests, starts};

const QOS: [&str; 5] = ["regular", "premium", "debug", "interactive", "realtime"];

/// Ten processors that one job holds for ten days, and these jobs waiting.
fn busy_nersc(changes: &[&str], waiting: &[Request]) -> Simulator {
    let settings = policy("nersc-2020", &[changes, &["backfill.window=0"]].concat());
    let mut simulator = Simulator::of(&Machine::Pool(10), &settings, &names(&QOS), -1);
    simulator.resume(requests(&[(0, 10, 10 * DAY, 10 * DAY)]).remove(0), 0);
    waiting.iter().for_each(|request| simulator.submit(request.clone()).unwrap());
    simulator
}

/// The ids of the jobs that have a reservation then, in the order of their starts.
fn reserved_at(simulator: &mut Simulator, time: i64) -> Vec<u64> {
    events(simulator, time);
    let mut planned = simulator.planned();
    planned.sort_by_key(|plan| plan.1);
    planned.into_iter().map(|(job, _)| job.id).collect()
}

#[test]
fn a_regular_job_waits_three_days_for_a_reservation_and_a_premium_one_jumps_the_plan() {
    let mut all = requests(&[
        (0, 10, HOUR, HOUR),
        (2 * DAY, 10, HOUR, HOUR),
        (5 * DAY - HOUR, 10, HOUR, HOUR),
    ]);
    (all[2].qos, all[2].user) = (1, 1);
    let mut simulator = busy_nersc(&[], &all);
    assert_eq!(reserved_at(&mut simulator, 3 * DAY), [0; 0]);
    assert_eq!(reserved_at(&mut simulator, 3 * DAY + 120), [1]);
    assert_eq!(reserved_at(&mut simulator, 5 * DAY - HOUR + 120), [1, 3]);
    // It stands before a regular job that had waited for two days and 23 hours when it came.
    assert_eq!(reserved_at(&mut simulator, 5 * DAY + 120), [1, 3, 2]);
}

#[test]
fn small_jobs_pass_a_wide_regular_one_until_it_has_its_reservation() {
    let small = (0..120).map(|hour| (hour * HOUR, 1, 2 * HOUR, 2 * HOUR));
    let mut specs: Vec<_> = small.collect();
    specs.insert(1, (1, 10, HOUR, HOUR));
    let wide_start = |qos| {
        let mut all = requests(&specs);
        (all[1].user, all[1].qos) = (1, qos);
        starts(&Machine::Pool(10), &policy("nersc-2020", &[]), &QOS, &all)[1] / HOUR
    };
    assert_eq!([0, 1, 2].map(wide_start), [3 * 24 + 2, 2, 3]);
}

#[test]
fn only_two_jobs_a_user_age_unless_a_proposal_is_on() {
    let all = requests(&[
        (0, 1, HOUR, HOUR),
        (0, 1, HOUR, HOUR),
        (0, 2, HOUR, HOUR),
        (0, 9, HOUR, HOUR),
        (0, 1, HOUR, HOUR),
    ]);
    let aged = |changes: &[&str]| {
        let mut ids = reserved_at(&mut busy_nersc(changes, &all), 4 * DAY);
        ids.sort();
        ids
    };
    assert_eq!(aged(&[]), [1, 2]);
    assert_eq!(aged(&["priority.ageing_node_hours=4"]), [1, 2, 3]);
    assert_eq!(aged(&["priority.blocks=true"]), [1, 2, 3, 5]);
}

#[test]
fn debug_has_its_own_nodes_and_interactive_its_limits() {
    let mut machine = cluster(100, 1);
    machine.add_partition("debug", 2, Node { cores: 1, ..Node::default() });
    let mut all = requests(&[
        (0, 100, DAY, DAY),
        (1, 2, 60, 60),
        (1, 65, 60, 60),
        (1, 1, 5 * HOUR, 60),
        (1, 64, 4 * HOUR, 60),
        (2, 100, 60, 60),
    ]);
    all.iter_mut().zip([0, 2, 3, 3, 3, 4]).for_each(|(request, qos)| request.qos = qos);
    let starts = starts(&Machine::Nodes(machine), &policy("nersc-2020", &[]), &QOS, &all);
    assert_eq!(starts, [0, 1, -1, -1, DAY + 60, DAY]);
}

#[test]
fn under_fair_share_a_production_user_gets_more_of_a_full_machine() {
    let specs: Vec<_> = (0..100).map(|_| (0, 1, HOUR, HOUR)).collect();
    let mut all = requests(&specs);
    all.iter_mut().skip(1).step_by(2).for_each(|request| (request.user, request.account) = (1, 1));
    let bens_of_the_first_fifty = |changes: &[&str]| {
        let starts = starts(&Machine::Pool(1), &policy("fair-share", changes), &[], &all);
        starts.iter().skip(1).step_by(2).filter(|&&start| start < 50 * HOUR).count()
    };
    assert_eq!(bens_of_the_first_fifty(&[]), 25);
    assert_eq!(bens_of_the_first_fifty(&["fair_share.groups.production.accounts=['bio']"]), 40);
}

#[test]
fn fair_share_cuts_a_job_at_seven_days() {
    let schedule = Simulator::new(1, policy("fair-share", &[]), -1).schedule(requests(&[(
        0,
        1,
        9 * DAY,
        8 * DAY,
    )]));
    assert_eq!(
        schedule.stints.iter().map(|stint| stint.end).collect::<Vec<_>>(),
        [7 * DAY, 8 * DAY]
    );
}

#[test]
fn a_printed_policy_reads_back_and_a_file_can_extend_another() {
    for settings in NAMES.map(|name| policy(name, &[])) {
        assert_eq!(Settings::from_toml(&settings.to_toml()), Ok(settings));
    }
    let file = Settings::from_toml("extends = 'nersc-2020'\n[backfill]\nduration = '15m'");
    assert_eq!(file, Ok(policy("nersc-2020", &["backfill.duration=900"])));
}

#[test]
fn a_wrong_setting_is_named() {
    for (change, expected) in [
        ("backfill.dept=3", "unknown field `dept`, expected one of"),
        ("backfill.depth=-1", "`backfill.depth`"),
        ("backfill.window=soon", "such as \"30s\""),
        ("scheduler=sjf", "unknown variant `sjf`"),
        ("backfill.depth", "NAME=VALUE"),
    ] {
        let message = policy("slurm", &[]).with(change).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn at_a_site_a_preset_keeps_the_limits_and_a_scheduler_the_priorities_too() {
    let site = policy(
        "slurm",
        &["priority.size=7", "qos.debug.per_user.jobs=2", "qos.interactive.max_time=8h"],
    );
    let [preset, easy] = ["nersc-2020", "easy"].map(|name| policy(name, &[]).at(&site));
    assert_eq!(
        (preset.qos["debug"].base, preset.qos["debug"].per_user.jobs),
        (Some(69_060), Some(2))
    );
    assert_eq!(
        (preset.qos["interactive"].max_time.0, preset.priority.size, easy.priority.size),
        (4 * HOUR, 0, 7)
    );
}

#[test]
fn a_setting_can_have_slurms_name() {
    let own = policy("slurm", &["priority.age=5", "backfill.window=2h", "backfill.depth=9"]);
    assert_eq!(
        policy(
            "slurm",
            &["PriorityWeightAge = 5", "bf_window=120", "SchedulerParameters=bf_max_job_test=9"]
        ),
        own
    );
    assert!(
        own.with("PriorityWeightTRES=CPU=5").is_err()
            && own.with("SchedulerParameters=defer").is_err()
    );
}
