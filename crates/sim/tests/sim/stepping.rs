//! Tests a simulator that is advanced step by step, as for a live cluster.

use purser_sim::Event::{Ended, Started};
use purser_sim::{Policy, Simulator};

use crate::{events, jobs};

fn cluster_at(now: i64) -> Simulator {
    Simulator::new(10, Policy::Easy, now)
}

#[test]
fn a_future_job_is_not_queued_until_it_arrives() {
    let all = jobs(&[(0, 10, 100, 100), (50, 1, 10, 10)]);
    let mut cluster = cluster_at(0);
    cluster.resume(all[0], 0);
    cluster.submit(all[1]).unwrap();
    assert_eq!((cluster.next_event(49), cluster.queued().count()), (None, 0));
    assert_eq!((cluster.next_event(50), cluster.queued().count()), (None, 1));
    assert_eq!((cluster.next_event(7), cluster.now()), (None, 50));
}

#[test]
fn jobs_from_the_past_take_their_place_in_the_queue() {
    let all = jobs(&[(0, 10, 200, 200), (10, 10, 5, 5), (20, 10, 5, 5), (30, 10, 5, 5)]);
    let mut cluster = cluster_at(100);
    cluster.resume(all[0], 0);
    cluster.submit(all[3]).unwrap();
    assert_eq!(cluster.next_event(100), None);
    cluster.submit(all[2]).unwrap();
    cluster.submit(all[1]).unwrap();
    assert_eq!(cluster.queued().collect::<Vec<_>>(), all[1..]);
    assert_eq!(events(&mut cluster, 200)[1], Started { job: all[1], at: 200 });
}

#[test]
fn a_resumed_job_past_its_limit_ends_at_once() {
    let all = jobs(&[(0, 10, 50, 500), (1, 10, 5, 5)]);
    let mut cluster = cluster_at(100);
    cluster.submit(all[1]).unwrap();
    cluster.resume(all[0], 0);
    let expected = [Ended { job: all[0], started: 0, at: 100 }, Started { job: all[1], at: 100 }];
    assert_eq!(events(&mut cluster, 100), expected);
}

#[test]
fn nothing_starts_while_more_is_running_than_fits() {
    let all = jobs(&[(0, 12, 20, 20), (0, 8, 10, 10), (0, 1, 5, 5)]);
    let mut cluster = cluster_at(0);
    cluster.resume(all[0], 0);
    cluster.resume(all[1], 0);
    cluster.submit(all[2]).unwrap();
    assert_eq!(events(&mut cluster, 20)[2], Started { job: all[2], at: 20 });
}

#[test]
fn cancelling_frees_a_jobs_processors_or_its_place() {
    let all =
        jobs(&[(0, 6, 100, 100), (0, 10, 9, 9), (0, 4, 500, 500), (0, 6, 9, 9), (70, 1, 1, 1)]);
    let mut cluster = cluster_at(0);
    all.iter().for_each(|&job| cluster.submit(job).unwrap());
    assert_eq!(events(&mut cluster, 30).len(), 1);
    cluster.cancel(2);
    assert_eq!(events(&mut cluster, 40), [Started { job: all[2], at: 30 }]);
    cluster.cancel(1);
    cluster.cancel(5);
    assert_eq!(events(&mut cluster, 40), [Started { job: all[3], at: 40 }]);
    assert_eq!(cluster.running().collect::<Vec<_>>(), [(all[2], 30), (all[3], 40)]);
    assert_eq!(events(&mut cluster, i64::MAX).len(), 2);
}

#[test]
fn the_end_of_time_is_safe() {
    let mut cluster = cluster_at(5);
    for job in jobs(&[(9, 10, i64::MAX, i64::MAX); 2]) {
        cluster.submit(job).unwrap();
    }
    assert_eq!(events(&mut cluster, i64::MAX).len(), 4);
    assert_eq!(cluster.now(), i64::MAX);
}
