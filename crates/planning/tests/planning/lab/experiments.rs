//! What each kind of change does to a day that can be worked out on paper.

use chrono::Duration;
use purser_domain::lab::{Closure, Comparison, FitVerdict, NodeChange, Question};
use purser_domain::snapshot::{QueuedJob, Snapshot};
use purser_ledger::clusters::snapshots;
use purser_planning::lab;
use purser_testing::{CLUSTER, code, day};
use sqlx::PgPool;

use super::{HOUR, centre, compare, conducted, day_90, ran};

/// Each project's mean wait in hours after the change, from the one that gains most.
fn hours_after(comparison: &Comparison) -> Vec<(&str, i64)> {
    comparison
        .by_project
        .iter()
        .map(|group| (group.name.as_str(), group.after.mean / HOUR))
        .collect()
}

fn closure(from: i64, to: i64, nodes: Option<i64>) -> Vec<Closure> {
    let [starts_at, ends_at] = [from, to].map(|hours| day(90) + Duration::hours(hours));
    vec![Closure { partition: Some("cpu".to_owned()), nodes, starts_at, ends_at }]
}

fn nodes(change: i64) -> Vec<NodeChange> {
    vec![NodeChange { partition: "cpu".to_owned(), change }]
}

#[sqlx::test(migrations = false)]
async fn the_unchanged_simulation_is_held_against_the_record(db: PgPool) {
    let centre = centre(db).await;
    let same = compare(&centre, day_90()).await;
    assert_eq!(
        (same.jobs, same.before, hours_after(&same)),
        (2, same.after, vec![("astro", 4), ("bio", 9)])
    );
    assert!((same.before.utilization - 18.0 / 48.0).abs() < 1e-9);
    assert_eq!(
        same.by_size.iter().map(|group| &*group.name).collect::<Vec<_>>(),
        ["1 node", "2–4 nodes"]
    );
    assert_eq!((same.course.before.len(), same.course.before[20].cores[2]), (96, 8.0));
    assert_eq!(same.course.recorded, same.course.before);
    assert_eq!(same.fit.map(|fit| (fit.verdict, fit.near)), Some((FitVerdict::Close, 1.0)));

    // It really waited for nine days on an empty machine, for a reason that no record shows.
    centre.tell(ran(4, "bio", 1, [20, 236, 1, 1])).await;
    let fit = compare(&centre, day_90()).await.fit.unwrap();
    assert_eq!(
        (fit.verdict, fit.recorded.waits.longest, fit.simulated.waits.longest),
        (FitVerdict::Poor, 216 * HOUR, 9 * HOUR)
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn each_kind_of_change_shows_who_gains_and_who_loses(db: PgPool) {
    let centre = centre(db).await;
    let favour_small =
        ["priority.size=1000", "priority.favor_small=true"].map(str::to_owned).into();
    for (question, expected) in [
        (Question { nodes: nodes(2), ..day_90() }, [("bio", 0), ("astro", 0)]),
        (Question { settings: favour_small, ..day_90() }, [("bio", 0), ("astro", 4)]),
        (
            Question { policy: Some("nersc-2020".to_owned()), ..day_90() },
            [("bio", 0), ("astro", 4)],
        ),
        (Question { limit_percent: Some(100), ..day_90() }, [("bio", 0), ("astro", 4)]),
        (Question { max_time_minutes: Some(150), ..day_90() }, [("bio", 0), ("astro", 4)]),
        (Question { maintenance: closure(5, 8, None), ..day_90() }, [("astro", 8), ("bio", 13)]),
        (
            Question { reservations: closure(6, 20, Some(1)), ..day_90() },
            [("bio", 3), ("astro", 20)],
        ),
    ] {
        assert_eq!(
            hours_after(&compare(&centre, question.clone()).await),
            expected,
            "{question:?}"
        );
    }
    let smaller = compare(&centre, Question { nodes: nodes(-1), ..day_90() }).await;
    assert_eq!((smaller.before.stranded, smaller.after.stranded, smaller.jobs), (0, 1, 1));
    assert!(smaller.notes[0].starts_with("After: Job 2 can never run"), "{:?}", smaller.notes);

    // Both nodes are busy at midnight. The one that is removed finishes its job, uncounted.
    centre.tell(ran(5, "astro", 1, [-1, -1, 30, 30])).await;
    let settings = ["qos.nromal.base=5", "qos.normal.priority=5", "qos.normal.base=5"]
        .map(str::to_owned)
        .into();
    let full = compare(&centre, Question { nodes: nodes(-1), settings, ..day_90() }).await;
    assert!((full.after.utilization - 6.0 / 24.0).abs() < 0.01, "{:?}", full.after);
    let [mistyped, weightless] = &full.warnings[..] else { panic!("{:?}", full.warnings) };
    assert!(mistyped.contains("nromal") && weightless.contains("priority.qos is 0"));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn todays_queue_runs_on_the_clusters_settings_and_its_users_habits(db: PgPool) {
    let centre = centre(db).await;
    centre.set_clock(day(92));
    let queued = |job, account: &str, started_at| QueuedJob {
        job,
        user: "ada".to_owned(),
        account: account.to_owned(),
        partition: "cpu".to_owned(),
        nodes: 2,
        cpus: 8,
        time_limit_minutes: Some(18 * 60),
        submitted_at: day(91),
        started_at,
        ..QueuedJob::default()
    };
    let held = QueuedJob { reason: Some("JobHeldUser".to_owned()), ..queued(13, "bio", None) };
    let snapshot = Snapshot {
        taken_at: day(92),
        queue: Some(vec![queued(11, "astro", Some(day(92))), queued(12, "bio", None), held].into()),
        settings: Some(
            [("PriorityWeightTRES", "CPU=9"), ("PriorityWeightAge", "7")]
                .map(|pair| (pair.0.into(), pair.1.into()))
                .into(),
        ),
        ..Snapshot::default()
    };
    snapshots::record(&centre.portal, &centre.admin, CLUSTER, snapshot).await.unwrap();
    assert_eq!(
        lab::setup(&centre.portal, &centre.admin, CLUSTER).await.unwrap().settings["priority.age"],
        "7"
    );

    let result =
        compare(&centre, Question { from: None, to: None, nodes: nodes(2), ..day_90() }).await;
    // Ada's jobs have used 1, 1 and 1/6 of their limits: 13 of 18 hours.
    assert!((result.before.waits.mean - 13 * HOUR).abs() <= 1, "{:?}", result.before);
    assert_eq!((result.after.waits.mean, result.before.stranded), (0, 1));
    assert_eq!(result.ignored, ["PriorityWeightTRES=CPU=9"]);
    assert_eq!(result.fit.map(|fit| (fit.to, fit.jobs)), Some((day(91).date_naive(), 3)));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_question_that_cannot_be_answered_says_why(db: PgPool) {
    let centre = centre(db).await;
    let on = |number| Some(day(number).date_naive());
    for (question, field, remedy) in [
        (Question { cluster: "moon".to_owned(), ..day_90() }, "cluster", "Name a cluster"),
        (Question { to: None, ..day_90() }, "to", "last day too"),
        (Question { from: on(-300), ..day_90() }, "to", "at most 366 days"),
        (Question { from: on(101), to: on(102), ..day_90() }, "from", "not in the future"),
        (Question { policy: Some("best".to_owned()), ..day_90() }, "policy", "nersc-2020"),
        (
            Question { settings: vec!["backfill.dept=1".to_owned()], ..day_90() },
            "settings",
            "unknown field `dept`",
        ),
        (
            Question { settings: vec!["max_time=1s".to_owned()], ..day_90() },
            "settings",
            "10m or more",
        ),
        (Question { nodes: nodes(-2), ..day_90() }, "nodes", "at least one node"),
        (Question { nodes: nodes(i64::MIN), ..day_90() }, "nodes", "cpu has 2 nodes up"),
        (Question { nodes: nodes(i64::MAX), ..day_90() }, "nodes", "at most 100,000"),
        (
            Question { maintenance: closure(30, 40, None), ..day_90() },
            "maintenance",
            "within the period",
        ),
        (
            Question { reservations: closure(1, 2, Some(3)), ..day_90() },
            "reservations",
            "cpu has 2 nodes up",
        ),
        (Question { limit_percent: Some(99), ..day_90() }, "limit_percent", "from 100"),
    ] {
        let errors =
            lab::create(&centre.portal, &centre.admin, &question).await.unwrap_err().field_errors();
        assert!(
            errors[0].field == field && errors[0].message.replace('\u{a0}', " ").contains(remedy),
            "{errors:?}"
        );
    }
    for (from, cause) in [(on(50), "No job with a size"), (None, "has not sent its queue")] {
        let failure = conducted(&centre, Question { from, to: from, ..day_90() }).await.failure;
        assert!(failure.as_ref().unwrap().contains(cause), "{failure:?}");
    }
    purser_ledger::clusters::get_or_create(&centre.portal, &centre.admin, "bare").await.unwrap();
    let bare = Question { cluster: "bare".to_owned(), ..day_90() };
    assert_eq!(code(lab::create(&centre.portal, &centre.admin, &bare).await), "size_unknown");
    centre.finish().await;
}
