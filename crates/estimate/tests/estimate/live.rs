//! Tests estimates from a snapshot alone. Without history, every job runs to its limit.

use purser_domain::snapshot::{Named, QueuedJob, Snapshot};
use purser_estimate::live::{Bound, Forecast, Prospect, Start};
use purser_sim::Obstacle;

use crate::cluster::*;

fn likely(start: Start) -> Prospect {
    let Start::Likely(prospect) = start else { panic!("{start:?}") };
    prospect
}

#[test]
fn a_gap_lasts_until_the_next_job_needs_its_nodes() {
    let forecast = forecast(snapshot(vec![running(1, 2, 60), waiting(2, 4, 120)]));
    assert_eq!(
        forecast.gaps.iter().map(|gap| (gap.nodes, gap.minutes)).collect::<Vec<_>>(),
        [(2, Some(58))]
    );

    let fitting = likely(forecast.of_new(&waiting(0, 2, 58)));
    assert_eq!((fitting.fits_gap, fitting.wait.p50), (true, 0));
    let too_long = likely(forecast.of_new(&waiting(0, 2, 61)));
    assert_eq!((too_long.fits_gap, too_long.wait.p50), (false, 3 * HOUR));
    assert_eq!(likely(forecast.of_new(&waiting(0, 3, 10))).bounds, [Bound::Room]);
    assert_eq!(likely(forecast.of_waiting(1)).wait.p50, HOUR);
}

#[test]
fn a_job_that_lacks_resources_beside_free_cores_is_taken_to_want_whole_nodes() {
    let exclusive =
        QueuedJob { cpus: 4, reason: Some("Resources".to_owned()), ..waiting(2, 4, 120) };
    let forecast = forecast(snapshot(vec![running(1, 2, 60), exclusive]));
    assert_eq!(likely(forecast.of_waiting(1)).wait.p50, HOUR);
    assert_eq!((forecast.gaps[0].nodes, forecast.gaps[0].minutes), (2, Some(58)));
}

#[test]
fn slurms_priority_orders_the_queue() {
    let ranked = |job, priority| QueuedJob { priority: Some(priority), ..waiting(job, 4, 60) };
    let forecast = forecast(snapshot(vec![running(1, 4, 60), ranked(2, 10), ranked(3, 20)]));
    assert_eq!([1, 2].map(|index| likely(forecast.of_waiting(index)).wait.p50), [2 * HOUR, HOUR]);
}

#[test]
fn nothing_runs_into_a_maintenance() {
    let forecast =
        forecast(with_maintenance(snapshot(vec![waiting(1, 1, 180)]), 2 * HOUR, 10 * HOUR));
    assert_eq!(
        forecast.gaps.iter().map(|gap| (gap.nodes, gap.minutes)).collect::<Vec<_>>(),
        [(4, Some(118))]
    );
    assert_eq!(likely(forecast.of_new(&waiting(0, 1, 100))).wait.p90, 0);
    for late in [forecast.of_new(&waiting(0, 1, 121)), forecast.of_waiting(0)].map(likely) {
        assert_eq!(late.wait.p10, 10 * HOUR);
        assert!(
            matches!(&late.bounds[..], [Bound::Closure(closure)] if closure.name == "upgrade"),
            "{late:?}"
        );
    }
}

#[test]
fn a_maintenance_of_one_partition_stops_its_jobs_and_not_those_of_a_larger_one() {
    let big = |job| QueuedJob { partition: "big".to_owned(), ..waiting(job, 1, 180) };
    let forecast = forecast(with_big_closed(snapshot(vec![big(1)]), 2 * HOUR, 10 * HOUR));
    let starts =
        [forecast.of_waiting(0), forecast.of_new(&big(0)), forecast.of_new(&waiting(0, 3, 180))];
    assert_eq!(starts.map(|start| likely(start).wait.p10), [10 * HOUR, 10 * HOUR, 0]);
}

#[test]
fn the_backlog_of_a_maintenance_goes_first_after_it() {
    let queue = vec![running(1, 4, 60), waiting(2, 4, 120), waiting(3, 4, 45), waiting(4, 4, 45)];
    let forecast = forecast(with_maintenance(snapshot(queue), 2 * HOUR, 10 * HOUR));
    assert_eq!(
        [1, 2, 3].map(|index| likely(forecast.of_waiting(index)).wait.p50),
        [10 * HOUR, HOUR, 12 * HOUR]
    );
    assert_eq!(likely(forecast.of_new(&waiting(0, 4, 15))).wait.p50, HOUR + 45 * 60);
    let late = likely(forecast.of_new(&waiting(0, 4, 30)));
    assert_eq!(late.wait.p50, 12 * HOUR + 45 * 60);
    assert!(matches!(late.bounds[..], [Bound::Closure(_)]), "{late:?}");
}

#[test]
fn a_maintenance_is_named_where_only_a_late_start_would_meet_it() {
    // Earlier jobs ran for anything from a tenth of their limit to all of it.
    let ran = |tenths: i64| {
        let time = at(-10 * HOUR * tenths);
        (
            QueuedJob {
                submitted_at: time,
                started_at: Some(time),
                ..waiting(100 + tenths, 4, 100)
            },
            600 * tenths,
        )
    };
    let (past, now): (Vec<_>, _) = ((1..=10).map(ran).collect(), at(0).timestamp());
    let busy = || snapshot(vec![running(1, 4, 100)]);
    let ask = |snapshot| {
        likely(Forecast::new(snapshot, &past, Default::default(), now).of_new(&waiting(0, 4, 60)))
    };
    let open = ask(busy()).wait;
    let start = open.p10 + HOUR;
    let prospect = ask(with_maintenance(busy(), start, 10 * HOUR));
    assert_eq!(
        (prospect.wait.p10, prospect.wait.p90, prospect.bounds),
        (open.p10, 10 * HOUR, vec![Bound::Room])
    );
    assert_eq!(prospect.looming.map(|looming| looming.1), Some(open.p10));
}

#[test]
fn a_range_that_spans_a_maintenance_has_no_end_within_it() {
    let forecast = forecast(with_maintenance(snapshot(Vec::new()), 2 * HOUR, 10 * HOUR));
    let mut prospect = likely(forecast.of_new(&waiting(0, 1, 60)));
    prospect.wait.p90 = 12 * HOUR;
    let ends = prospect.ends();
    assert!(ends.iter().all(|end| *end <= 2 * HOUR || *end >= 11 * HOUR), "{ends:?}");
    assert!(ends.contains(&HOUR) && ends.contains(&(11 * HOUR)));
}

#[test]
fn nothing_starts_before_its_begin_time_or_its_dependencies() {
    let after = |job, other| QueuedJob {
        dependency: Some(format!("afterok:{other}")),
        ..waiting(job, 1, 60)
    };
    let held = QueuedJob { priority: Some(0), ..waiting(3, 1, 60) };
    let forecast = forecast(snapshot(vec![running(1, 1, 120), after(2, 1), held]));

    assert_eq!(likely(forecast.of_waiting(1)).wait.p10, 2 * HOUR);
    let chained = likely(forecast.of_new(&after(0, 2)));
    assert_eq!((chained.wait.p10, chained.bounds), (3 * HOUR, vec![Bound::Dependency]));
    assert_eq!(likely(forecast.of_new(&after(0, 99))).wait.p90, 0);
    assert_eq!(
        [forecast.of_waiting(2), forecast.of_new(&after(0, 3))],
        [Start::Blocked, Start::Blocked]
    );
    let later = QueuedJob { eligible_at: Some(at(5 * HOUR)), ..waiting(0, 1, 60) };
    assert_eq!(likely(forecast.of_new(&later)).wait.p10, 5 * HOUR);
}

#[test]
fn a_job_that_cannot_run_never_starts() {
    let over = QueuedJob { reason: Some("QOSMaxCpuPerJobLimit".to_owned()), ..waiting(1, 1, 60) };
    let forecast = forecast(snapshot(vec![over]));
    assert_eq!(forecast.of_waiting(0), Start::Never(Obstacle::Limit));
    assert!(matches!(
        forecast.of_new(&waiting(0, 5, 60)),
        Start::Never(Obstacle::Nodes | Obstacle::Processors { .. })
    ));
    assert_eq!(
        forecast.of_new(&waiting(0, 1, 1441)),
        Start::Never(Obstacle::TimeLimit { most: 24 * HOUR })
    );
}

fn rehearsed_minutes(forecast: &Forecast, job: &QueuedJob) -> Option<i64> {
    Some(forecast.rehearse(job, &likely(forecast.of_new(job)))?[0] / 60)
}

#[test]
fn a_rehearsal_puts_a_new_job_where_its_priority_does() {
    let qos = |(name, priority): (&str, &str)| Named {
        name: name.to_owned(),
        properties: [("Priority".to_owned(), priority.to_owned())].into(),
    };
    let settings = [("PriorityType", "priority/multifactor"), ("PriorityWeightQOS", "1000")];
    let ranked = |job, priority| QueuedJob { priority: Some(priority), ..waiting(job, 4, 60) };
    let forecast = forecast(Snapshot {
        qos: Some([("low", "1"), ("normal", "5"), ("high", "10")].map(qos).into()),
        settings: Some(settings.map(|pair| (pair.0.to_owned(), pair.1.to_owned())).into()),
        ..snapshot(vec![running(1, 4, 60), ranked(2, 200), ranked(3, 500)])
    });
    let hours = ["low", "normal", "high"].map(|name| {
        let job = QueuedJob { qos: Some(name.to_owned()), ..waiting(0, 4, 60) };
        rehearsed_minutes(&forecast, &job).unwrap() / 60
    });
    assert_eq!(hours, [3, 2, 1]);
}

#[test]
fn a_rehearsal_follows_nodes_and_is_left_out_for_a_long_queue() {
    // Twelve cores are free, but no whole node is.
    let most_of_a_node = |job| QueuedJob { cpus: 5, ..running(job, 1, 90) };
    let scattered = forecast(snapshot((1..=4).map(most_of_a_node).collect()));
    assert_eq!(rehearsed_minutes(&scattered, &waiting(0, 1, 60)), Some(90));

    let long = forecast(snapshot((1..=500).map(|job| waiting(job, 4, 60)).collect()));
    assert_eq!(rehearsed_minutes(&long, &waiting(0, 1, 60)), None);
}

#[test]
fn a_job_that_is_spread_thin_needs_all_its_nodes() {
    let forecast = forecast(snapshot(vec![running(1, 3, 60)]));
    let thin = QueuedJob { cpus: 8, ..waiting(0, 2, 30) };
    assert_eq!(likely(forecast.of_new(&thin)).bounds, [Bound::Room]);
    assert_eq!(rehearsed_minutes(&forecast, &thin), Some(60));
}
