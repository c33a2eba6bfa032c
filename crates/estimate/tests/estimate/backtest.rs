//! The estimator on a made-up centre with a rule that no simulation knows: the jobs of one class
//! are held for two hours.

use std::collections::BTreeMap;

use purser_estimate::{Job, Log, Logged, Range, Trial, backtest, train};
use purser_sim::{Event, Policy, Simulator};

const PROCESSORS: u32 = 64;

fn log(count: u64) -> Log {
    let mut state = 7_u64;
    let mut below = |most: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) % most
    };
    let (mut simulator, mut jobs, mut submit) =
        (Simulator::new(PROCESSORS, Policy::Easy, 0), Vec::new(), 0);
    for id in 0..count {
        submit += below(1100) as i64;
        let (user, class) = (below(8) as u32, u32::from(below(4) == 0));
        let (size, limit) = (1 << below(6), 1800 << below(4));
        let runtime = 1 + below(limit as u64 * u64::from(user + 5) / 12) as i64;
        let released = submit + 7200 * i64::from(class);
        simulator
            .submit(purser_sim::Job { id, submit: released, processors: size, limit, runtime })
            .unwrap();
        jobs.push(Logged {
            job: Job { id, submit, user, class, pool: 0, size, limit },
            given: size,
            ..Logged::default()
        });
    }
    while let Some(event) = simulator.next_event(i64::MAX) {
        if let Event::Ended { job, started, at } = event {
            let logged = &mut jobs[job.id as usize];
            (logged.left_queue, logged.end) = (Some(started), Some(at));
        }
    }
    Log::new(jobs, [(0, PROCESSORS)].into())
}

fn estimates(log: &Log) -> BTreeMap<u64, Range> {
    let mut all = BTreeMap::new();
    backtest(log, 1, |job, range| _ = all.insert(job, range));
    all
}

#[test]
fn nothing_after_a_submission_changes_its_estimate() {
    let (original, last) = (log(1000), 800);
    let now = original.jobs[last].job.submit;
    let mut changed = original.clone();
    changed.jobs.truncate(last + 60);
    for (index, logged) in changed.jobs.iter_mut().enumerate() {
        if index > last {
            (logged.job.size, logged.job.limit, logged.job.user) = (3, 99_999, 0);
        }
        if logged.left_queue >= Some(now) {
            // It starts much later with other processors, or is cancelled.
            (logged.left_queue, logged.given) =
                (logged.left_queue.map(|at| at + 50_000), index as u32 % 3);
        }
        if logged.end >= Some(now) {
            logged.end = logged.end.map(|at| at + 90_000);
        }
    }
    assert_ne!(original.jobs[..last], changed.jobs[..last], "some earlier jobs were not over");

    let (before, after) = (estimates(&original), estimates(&changed));
    assert!(before.range(..=last as u64).eq(after.range(..=last as u64)));
    assert_ne!(before[&(last as u64 + 59)], after[&(last as u64 + 59)]);
}

#[test]
fn it_learns_what_the_simulation_misses_and_nine_in_ten_start_in_time() {
    let log = log(2500);
    let all = estimates(&log);
    assert!(
        all.values()
            .all(|range| 0 <= range.p10 && range.p10 <= range.p50 && range.p50 <= range.p90)
    );
    let trial = |jobs: &[Logged]| {
        let tried = jobs
            .iter()
            .map(|logged| (all[&logged.job.id], logged.left_queue.unwrap() - logged.job.submit));
        Trial::of(&tried.collect::<Vec<_>>()).unwrap()
    };
    let (unlearned, learned) = (trial(&log.jobs[..50]), trial(&log.jobs[1000..]));
    assert!(unlearned.started_in_time * 100 / unlearned.jobs < 80, "{unlearned:?}");
    assert!((86..=94).contains(&(learned.started_in_time * 100 / learned.jobs)), "{learned:?}");
    assert!(learned.mean_error * 10 < learned.mean_wait * 6, "{learned:?}");
    // The model tells waits apart to within a quarter.
    for is_held in [false, true] {
        let own = log.jobs[1000..].iter().filter(|logged| (logged.job.class == 1) == is_held);
        let right = own.clone().filter(|logged| (all[&logged.job.id].p50 > 5400) == is_held);
        assert!(right.count() * 10 > own.count() * 9, "held: {is_held}");
    }
}

#[test]
fn a_short_log_teaches_nothing() {
    let learned_from =
        |jobs| train(&log(jobs), 1000, 1 << 30, || ()).map(|model| model.learned_from);
    assert_eq!([49, 50].map(learned_from), [None, Some(50)]);
    let mut all_waiting = log(200);
    all_waiting.jobs.iter_mut().for_each(|logged| (logged.left_queue, logged.end) = (None, None));
    assert_eq!(train(&all_waiting, 1000, 1 << 30, || ()), None);
}
