//! Campaigns of one-core tasks that take ten minutes each, after a launch of 30 s.

use purser_domain::snapshot::{QueuedJob, Share, Snapshot};
use purser_estimate::campaign::{Outcome, Plan, Rules, Shape, Tasks};
use purser_estimate::live::Forecast;

use crate::cluster::*;

const SINGLE: Shape = Shape { workers: 1, limit: 660, refills: false };
const PACK: Shape = Shape { workers: 16, limit: 2 * HOUR, refills: true };
const PLAIN: Plan = Plan {
    shape: PACK,
    throttle: u64::MAX,
    jumbo_above: u64::MAX,
    jumbo_most_tasks: u64::MAX,
    boost_at: u64::MAX,
};

fn run(
    queue: Vec<QueuedJob>,
    count: u64,
    plan: Plan,
    change: impl Fn(&mut Rules),
) -> (i64, Outcome) {
    run_in(&forecast(snapshot(queue)), count, plan, change)
}

fn run_in(
    forecast: &Forecast,
    count: u64,
    plan: Plan,
    change: impl Fn(&mut Rules),
) -> (i64, Outcome) {
    let task = QueuedJob { cpus: 1, ..waiting(0, 1, 11) };
    let mut rules = Rules::of(&forecast.snapshot, &task);
    change(&mut rules);
    let outcome = forecast.run_campaign(&task, &Tasks::new(count, 600.0, 0.0), plan, &rules, 0);
    assert_eq!(
        (outcome.done.len() as u64, outcome.useful),
        (count, 600 * count as i64),
        "each is done once"
    );
    (*outcome.done.iter().max().unwrap(), outcome)
}

#[test]
fn separate_jobs_keep_to_the_throttle_and_to_the_sites_limits() {
    let plan = Plan { shape: SINGLE, ..PLAIN };
    let (end, outcome) = run(Vec::new(), 64, plan, |_| {});
    assert_eq!((end, outcome.jobs, outcome.held), (2 * 630, 64, [64 * 630, 0, 0]));
    assert_eq!(run(Vec::new(), 64, Plan { throttle: 8, ..plan }, |_| {}).0, 8 * 630);
    assert_eq!(run(Vec::new(), 64, plan, |rules| rules.running = Some(4)).0, 16 * 630);
    assert_eq!(run(Vec::new(), 64, plan, |rules| rules.cores = Some(16)).0, 4 * 630);
}

#[test]
fn a_packed_job_takes_tasks_while_they_fit_its_limit() {
    let (end, outcome) = run(Vec::new(), 2 * 16 * 11, PLAIN, |_| {});
    assert_eq!((end, outcome.jobs), (30 + 11 * 600, 2));
}

#[test]
fn jumbo_jobs_fill_a_gap_and_lose_only_the_tasks_in_progress() {
    let queue = || vec![running(1, 2, 25), waiting(2, 4, 60)];
    let (end, outcome) = run(queue(), 48, Plan { jumbo_above: 0, ..PLAIN }, |_| {});
    assert_eq!(outcome.done.iter().filter(|end| **end < 25 * 60).count(), 32);
    assert_eq!((end, outcome.held), (85 * 60 + 630, [0, 16 * (25 * 60 + 630), 0]));
    assert_eq!(run(queue(), 48, PLAIN, |_| {}).0, 85 * 60 + 30 + 3 * 600);
}

#[test]
fn the_adaptive_plan_turns_to_ordinary_jobs_and_then_passes_the_queue() {
    let queue = || vec![running(1, 2, 60), waiting(2, 4, 600), waiting(3, 4, 600)];
    let plan = Plan { jumbo_above: 32, ..PLAIN };
    let (patient, outcome) = run(queue(), 96, plan, |_| {});
    assert!(patient > 21 * HOUR && outcome.held[0] > 0 && outcome.held[1] > 0, "{outcome:?}");
    let (boosted, outcome) = run(queue(), 96, Plan { boost_at: 70, ..plan }, |_| {});
    assert!(boosted < 12 * HOUR && outcome.held[2] > 0, "{boosted}");
    let (_, capped) = run(queue(), 96, Plan { jumbo_most_tasks: 16, ..plan }, |_| {});
    assert_eq!(capped.held[1], 16 * 630);
}

#[test]
fn no_task_runs_during_a_maintenance() {
    let forecast = forecast(with_maintenance(snapshot(Vec::new()), HOUR, 5 * HOUR));
    let (end, outcome) = run_in(&forecast, 32 * 7, Plan { shape: SINGLE, ..PLAIN }, |_| {});
    assert_eq!(outcome.done.iter().filter(|end| **end <= HOUR).count(), 32 * 5);
    assert_eq!(end, 5 * HOUR + 2 * 630);
    assert_eq!(run_in(&forecast, 16, PLAIN, |_| {}).0, 5 * HOUR + 630, "its limit is too long");
    let (end, _) = run_in(&forecast, 32 * 7, Plan { jumbo_above: 0, ..PLAIN }, |_| {});
    assert_eq!(end, 5 * HOUR + 30 + 2 * 600);
}

#[test]
fn a_poor_fair_share_lets_later_jobs_of_others_go_first() {
    // Every hour, someone else wants the whole machine for half an hour.
    let earlier = |hour: i64| {
        let (user, time) = ("heron".to_owned(), at(-hour * HOUR));
        (
            QueuedJob { user, submitted_at: time, started_at: Some(time), ..waiting(hour, 4, 30) },
            1800,
        )
    };
    let past: Vec<_> = (1..=48).map(earlier).collect();
    let end = |own, others| {
        let share = |(user, factor): (&str, f64)| Share {
            user: Some(user.to_owned()),
            fair_share: Some(factor),
            ..Share::default()
        };
        let weights = [("PriorityWeightFairShare", "1000"), ("PriorityWeightAge", "1000")];
        let snapshot = Snapshot {
            shares: Some([("otter", own), ("heron", others)].map(share).to_vec().into()),
            settings: Some(weights.map(|pair| (pair.0.to_owned(), pair.1.to_owned())).into()),
            ..snapshot(Vec::new())
        };
        let forecast = Forecast::new(snapshot, &past, Default::default(), at(0).timestamp());
        run_in(&forecast, 32 * 20, Plan { shape: SINGLE, ..PLAIN }, |_| {}).0
    };
    let (favoured, behind) = (end(0.9, 0.1), end(0.1, 0.9));
    assert!(favoured <= 1800 + 20 * 630 && behind > 6 * HOUR, "{favoured} {behind}");
}

#[test]
fn bundles_of_jobs_end_when_the_jobs_themselves_would() {
    let mut large = snapshot(Vec::new());
    large.nodes.iter_mut().flatten().for_each(|node| node.cpus = 250);
    let (end, outcome) = run_in(&forecast(large), 100_000, Plan { shape: SINGLE, ..PLAIN }, |_| {});
    assert_eq!((end, outcome.jobs, outcome.held[0]), (100 * 630, 100_000, 100_000 * 630));
    assert!(outcome.steps < 50_000, "{}", outcome.steps);
}

#[test]
fn a_campaign_keeps_to_its_own_partition_of_a_pool() {
    let forecast = forecast(with_big_closed(snapshot(Vec::new()), HOUR, 5 * HOUR));
    let task = QueuedJob { partition: "big".to_owned(), cpus: 1, ..waiting(0, 1, 11) };
    let (tasks, plan) = (Tasks::new(8 * 7, 600.0, 0.0), Plan { shape: SINGLE, ..PLAIN });
    let outcome =
        forecast.run_campaign(&task, &tasks, plan, &Rules::of(&forecast.snapshot, &task), 0);
    assert_eq!(outcome.done.iter().max(), Some(&(5 * HOUR + 2 * 630)));
}

#[test]
fn very_many_jobs_go_at_the_pace_of_the_first() {
    let plan = Plan { shape: SINGLE, ..PLAIN };
    let (end, outcome) = run(Vec::new(), 320_000, plan, |rules| rules.submitted = 40);
    assert!(outcome.is_extrapolated && (end - 10_000 * 630).abs() < 5 * HOUR, "{end}");
    assert_eq!(
        (outcome.jobs, outcome.total(|stint| stint.seconds)),
        (320_000, Some(320_000 * 630))
    );
    assert!(outcome.steps < 320_000, "{}", outcome.steps);
}
