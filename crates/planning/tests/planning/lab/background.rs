//! Experiments as background work.

use std::time::Duration;

use purser_domain::lab::{ExperimentState, Question};
use purser_planning::lab;
use purser_testing::{Centre, code, is_accepted, job};
use sqlx::PgPool;

use super::{centre, day_90};

async fn ask(centre: &Centre, percent: i64) -> purser_platform::Result<i32> {
    lab::create(
        &centre.portal,
        &centre.admin,
        &Question { limit_percent: Some(percent), ..day_90() },
    )
    .await
}

async fn state(centre: &Centre, id: i32) -> ExperimentState {
    lab::get(&centre.portal, &centre.admin, id).await.unwrap().state
}

#[sqlx::test(migrations = false)]
async fn a_manager_has_five_under_way_at_most_and_a_repeat_adds_none(db: PgPool) {
    let centre = centre(db).await;
    for percent in 101..=105 {
        ask(&centre, percent).await.unwrap();
    }
    assert_eq!(
        (ask(&centre, 101).await.unwrap(), code(ask(&centre, 106).await)),
        (1, "too_many_experiments")
    );
    lab::cancel(&centre.portal, &centre.admin, 2).await.unwrap();
    assert_eq!(ask(&centre, 106).await.unwrap(), 6);

    let servers = centre.servers(2).await;
    let (first, second) =
        tokio::join!(lab::work_off(&servers[0].portal), lab::work_off(&servers[1].portal));
    first.and(second).unwrap();
    let attempts: Vec<i32> = sqlx::query_scalar("select attempt from experiments order by id")
        .fetch_all(&centre.db)
        .await
        .unwrap();
    assert_eq!(attempts, [1, 0, 1, 1, 1, 1]);
    assert_eq!(
        lab::cancel(&centre.portal, &centre.admin, 1).await.unwrap().state,
        ExperimentState::Done
    );
    for server in servers.into_iter().chain([centre]) {
        server.finish().await;
    }
}

#[sqlx::test(migrations = false)]
async fn one_runs_at_a_time_and_that_of_a_dead_server_is_taken_over(db: PgPool) {
    let centre = centre(db).await;
    let (first, second) = (ask(&centre, 101).await.unwrap(), ask(&centre, 102).await.unwrap());
    let run_elsewhere = async |id: i32, attempt: i32, seconds_ago: i32| {
        let sql = "update experiments set state = 'running', comparison = null, attempt = $2,
            alive_at = now() - $3 * interval '1 second' where id = $1";
        sqlx::query(sql)
            .bind(id)
            .bind(attempt)
            .bind(seconds_ago)
            .execute(&centre.db)
            .await
            .unwrap();
        lab::work_off(&centre.portal).await.unwrap();
        [state(&centre, first).await, state(&centre, second).await]
    };
    use ExperimentState::*;
    assert_eq!(run_elsewhere(first, 1, 0).await, [Running, Queued]);
    assert_eq!(run_elsewhere(first, 1, 60).await, [Done, Done]);
    assert_eq!(run_elsewhere(second, 3, 60).await, [Done, Failed]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_long_run_shows_progress_leaves_holds_alone_and_can_be_cancelled(db: PgPool) {
    let centre = centre(db).await;
    centre.allocate("astro", 1_000_000).await;
    // Each of these ends early, and each end makes conservative backfilling plan for all the others.
    let copies = "insert into runs select (jsonb_populate_record(r, jsonb_build_object('id', -n, 'job_id', 1000 + n))).*
        from runs r, generate_series(1, 4000) n where job_id = 3";
    sqlx::query(copies).execute(&centre.db).await.unwrap();
    let question = Question { policy: Some("conservative".to_owned()), ..day_90() };
    let id = lab::create(&centre.portal, &centre.admin, &question).await.unwrap();

    let meanwhile = async {
        while lab::get(&centre.portal, &centre.admin, id).await.unwrap().percent == 0 {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        assert!(is_accepted(&centre.tell(job(9, 1).hold(10)).await));
        assert_eq!(state(&centre, id).await, ExperimentState::Running);
        lab::cancel(&centre.portal, &centre.admin, id).await.unwrap();
    };
    tokio::join!(lab::work_off(&centre.portal), meanwhile).0.unwrap();
    assert_eq!(state(&centre, id).await, ExperimentState::Cancelled);
    // The copies are in no sum of the ledger, so an audit would find them.
    centre.portal.close().await;
}

#[sqlx::test(migrations = false)]
async fn managers_take_turns(db: PgPool) {
    let centre = centre(db).await;
    for percent in 101..=103 {
        ask(&centre, percent).await.unwrap();
    }
    let other = centre.person("mo", &[purser_domain::Role::Manager]).await;
    lab::create(&centre.portal, &other, &Question { limit_percent: Some(104), ..day_90() })
        .await
        .unwrap();
    lab::work_off(&centre.portal).await.unwrap();
    let order = sqlx::query_scalar::<_, i32>("select id from experiments order by alive_at");
    assert_eq!(order.fetch_all(&centre.db).await.unwrap(), [1, 4, 2, 3]);
    centre.finish().await;
}
