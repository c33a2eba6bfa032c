//! The policy lab: what a change to the scheduler or the machine would do.

mod background;
mod experiments;

use chrono::Duration;
use purser_domain::JobState;
use purser_domain::lab::{Comparison, Question};
use purser_domain::plan::Hardware;
use purser_domain::run::Details;
use purser_ledger::clusters::partitions;
use purser_ledger::clusters::partitions::Description;
use purser_ledger::ledger::report::RunReport;
use purser_planning::lab;
use purser_testing::{CLUSTER, Centre, Job, day, job};
use sqlx::PgPool;

const HOUR: i64 = 3600;

/// A job of day 90, in hours: when it came, when it started, and how long it asked for and ran.
fn ran(
    id: i64,
    account: &'static str,
    nodes: i64,
    [came, started, limit, ran]: [i64; 4],
) -> RunReport {
    let start = day(90) + Duration::hours(started);
    let mut report =
        Job { start, account, ..job(id, 4 * nodes) }.row(JobState::Completed, 0, ran * HOUR);
    report.facts.details = Details {
        submitted_at: Some(day(90) + Duration::hours(came)),
        time_limit_minutes: Some(60 * limit),
        nodes: Some(nodes),
        cpus: Some(4 * nodes),
        qos: Some("normal".to_owned()),
        ..Details::default()
    };
    report
}

/// Two nodes of four cores. On day 90 a job of the day before had one until 04:00, then `astro` had
/// both for six hours, and `bio`, whose long limit kept it out of the gap, had one for two.
async fn centre(db: PgPool) -> Centre {
    let centre = Centre::new(db).await;
    let hardware = Hardware {
        nodes: 2,
        cores_per_node: 4,
        gpus_per_node: 0,
        memory_gib_per_node: 0,
        max_time_minutes: None,
    };
    let description = Description { hardware: Some(hardware), weights: None };
    partitions::describe(&centre.portal, &centre.admin, centre.partition("cpu").await, description)
        .await
        .unwrap();
    for report in [
        ran(1, "astro", 1, [-2, -2, 6, 6]),
        ran(2, "astro", 2, [0, 4, 6, 6]),
        ran(3, "bio", 1, [1, 10, 12, 2]),
    ] {
        centre.tell(report).await;
    }
    centre
}

fn day_90() -> Question {
    let day = Some(day(90).date_naive());
    Question { cluster: CLUSTER.to_owned(), from: day, to: day, ..Question::default() }
}

async fn conducted(centre: &Centre, question: Question) -> lab::Experiment {
    let id = lab::create(&centre.portal, &centre.admin, &question).await.unwrap();
    lab::work_off(&centre.portal).await.unwrap();
    lab::get(&centre.portal, &centre.admin, id).await.unwrap()
}

async fn compare(centre: &Centre, question: Question) -> Comparison {
    let experiment = conducted(centre, question).await;
    experiment.comparison.unwrap_or_else(|| panic!("{:?}", experiment.failure))
}
