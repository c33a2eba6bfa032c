//! Campaigns of one-core tasks that take ten minutes each, after a launch of 30 s.

use purser_domain::snapshot::QueuedJob;
use purser_estimate::campaign::{Outcome, Plan, Rules, Shape, Tasks};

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
    let (forecast, task) = (forecast(snapshot(queue)), QueuedJob { cpus: 1, ..waiting(0, 1, 11) });
    let mut rules = Rules::of(&forecast.snapshot, &task);
    change(&mut rules);
    let outcome = forecast.run_campaign(&task, &Tasks::new(count, 600.0, 0.0), plan, &rules);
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
    assert_eq!(run(Vec::new(), 64, plan, |it| it.running = Some(4)).0, 16 * 630);
    assert_eq!(run(Vec::new(), 64, plan, |it| it.cores = Some(16)).0, 4 * 630);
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
    assert_eq!(outcome.done.iter().filter(|it| **it < 25 * 60).count(), 32);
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
