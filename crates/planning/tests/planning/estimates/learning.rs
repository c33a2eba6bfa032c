//! Training in the background, and the scorecard.

use purser_domain::JobState;
use purser_ledger::ledger::report::{RunReport, report_runs};
use purser_planning::estimates::scorecard;
use purser_planning::estimates::scorecard::Score;
use purser_platform::tasks;

use super::*;

/// A run of Ada's that took ten minutes of a four-hour limit.
fn ran(id: i64, started: i64, wait: i64) -> RunReport {
    let mut report =
        Job { start: after(started), ..job(id, 8) }.row(JobState::Completed, -wait, 600);
    let details = &mut report.facts.details;
    (details.submitted_at, details.time_limit_minutes, details.cpus) =
        (Some(after(started - wait)), Some(240), Some(8));
    report
}

#[sqlx::test(migrations = false)]
async fn history_corrects_the_simulation_on_every_server(db: PgPool) {
    let (centre, ada) = centre(db).await;
    // Something that no snapshot shows has delayed every job by an hour.
    let history = (1..=600).map(|id| ran(id, -2 * HOUR * id, HOUR)).collect();
    report_runs(&centre.portal, &centre.admin, CLUSTER, history).await.unwrap();
    let mut busy = queue(Vec::new());
    busy.nodes.iter_mut().flatten().for_each(|node| node.cpus_in_use = 1);
    send(&centre, busy).await;
    assert_eq!(ask(&centre, &ada, "-n 8 -t 240").await.timing.wait_seconds.unwrap().p50, 0);

    tasks::run_each(&centre.portal, purser_planning::tasks()).await.unwrap();
    let other = &centre.servers(1).await[0];
    let learned = async {
        loop {
            match ask(other, &ada, "-n 8 -t 240").await {
                answer if answer.basis.learned_from > 0 => break answer,
                _ => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
            }
        }
    };
    let answer = tokio::time::timeout(std::time::Duration::from_secs(120), learned).await.unwrap();
    assert_eq!(answer.basis.learned_from, 600);
    let (wait, end) = (answer.timing.wait_seconds.unwrap().p50, answer.timing.end.unwrap().p50);
    assert!((HOUR * 3 / 4..HOUR * 5 / 4).contains(&wait), "{wait}");
    assert!((after(wait + 540)..after(wait + 660)).contains(&end), "{end} after {wait}");
    assert!(
        answer.alternatives.iter().any(|offer| offer.directives == ["#SBATCH --time=00:15:00"]),
        "{answer:?}"
    );
    let trial = scorecard::list(&centre.portal, &ada).await.unwrap()[0].trial.unwrap();
    assert_eq!((trial.jobs, trial.started_in_time), (150, 150));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_scorecard_keeps_the_first_estimate_beside_slurms(db: PgPool) {
    let (centre, ada) = centre(db).await;
    let guessed = QueuedJob { expected_start: Some(after(2 * HOUR)), ..waiting(2, 1, 60) };
    let (stuck, cancelled) = (waiting(3, 1, 60), waiting(4, 1, 60));
    send(&centre, queue(vec![running(1, 4, 60), guessed.clone(), stuck.clone(), cancelled])).await;
    tasks::run_each(&centre.portal, purser_planning::tasks()).await.unwrap();
    centre.set_clock(after(600));
    send(&centre, queue(vec![guessed, stuck.clone()])).await;
    tasks::run_each(&centre.portal, purser_planning::tasks()).await.unwrap();

    centre.set_clock(after(5 * HOUR));
    centre.tell(ran(2, 3000, 3000)).await;
    send(&centre, queue(vec![stuck])).await;
    let card = scorecard::list(&centre.portal, &ada).await.unwrap().remove(0);
    let score = |jobs, error| Score {
        jobs,
        started_in_time: 1,
        mean_wait_seconds: Some(3000),
        mean_error_seconds: Some(error),
    };
    assert_eq!(
        [card.all, card.with_slurm, card.slurm],
        [score(2, 600), score(1, 600), score(1, 4200)]
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_busy_cluster_is_scored_on_a_fair_sample(db: PgPool) {
    let (centre, ada) = centre(db).await;
    let every_other_long = "insert into wait_estimates
        select id, job, '', $1, $1, job % 2 * 600, 900 from clusters, generate_series(1, 6000) job";
    sqlx::query(every_other_long).bind(after(0)).execute(&centre.db).await.unwrap();
    centre.set_clock(after(HOUR));
    send(&centre, queue((1..=6000).map(|id| waiting(id, 1, 60)).collect())).await;
    let card = scorecard::list(&centre.portal, &ada).await.unwrap().remove(0);
    assert_eq!(card.one_in, 2);
    assert!((2850..3150).contains(&card.all.jobs), "{card:?}");
    assert!((1350..1650).contains(&card.long.jobs), "{card:?}");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn ten_tasks_of_an_array_are_scored_under_the_ids_that_they_get_later(db: PgPool) {
    let (centre, ada) = centre(db).await;
    let task = |index: i64| QueuedJob { label: Some(format!("50_{index}")), ..waiting(50, 4, 60) };
    send(&centre, queue((0..100).map(task).chain([running(1, 4, 60)]).collect())).await;
    tasks::run_each(&centre.portal, purser_planning::tasks()).await.unwrap();
    centre.set_clock(after(60));
    send(&centre, queue((1..100).map(task).collect())).await;
    tasks::run_each(&centre.portal, purser_planning::tasks()).await.unwrap();

    centre.set_clock(after(200 * HOUR));
    let started = |index: i64| {
        let mut report = ran(900 + index, (index + 1) * HOUR - 60, (index + 1) * HOUR - 60);
        report.facts.details.label = Some(format!("50_{index}"));
        report
    };
    report_runs(&centre.portal, &centre.admin, CLUSTER, (0..100).map(started).collect())
        .await
        .unwrap();
    let all = scorecard::list(&centre.portal, &ada).await.unwrap()[0].all;
    assert_eq!((all.jobs, all.started_in_time, all.mean_error_seconds), (10, 10, Some(60)));
    centre.finish().await;
}
