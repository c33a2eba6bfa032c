//! Tests that data stored by earlier releases survives the migrations.

mod credit;
mod desk;
mod refusal_labels;
mod secrets;
mod spellings;

use purser_domain::{AllocationId, RunId};
use purser_ledger::clusters::partitions;
use purser_ledger::queries::job;
use purser_testing::*;
use sqlx::PgPool;

async fn upgraded(db: PgPool) -> Centre {
    sqlx::migrate!("../../migrations").run_to(18, &db).await.unwrap();
    sqlx::raw_sql(include_str!("at_0018.sql")).execute(&db).await.unwrap();
    Centre::empty(db).await
}

#[sqlx::test(migrations = false)]
async fn the_parts_of_a_resized_job_become_one_run_that_holds_nothing(db: PgPool) {
    let centre = upgraded(db).await;
    assert_eq!(centre.figures(AllocationId(1)).await, [60_000, 1800, 750]);
    let job = job::get(&centre.portal, &centre.admin, RunId(3)).await.unwrap().job;
    assert_eq!((job.id, job.state.as_str(), job.debit.0), (RunId(1), "COMPLETED", 750));
    assert_eq!((centre.count("runs").await, centre.count("runs_to_mend").await), (2, 0));
    assert!(sqlx::query("delete from runs").execute(&centre.db).await.is_err());
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn weights_in_thousandths_keep_their_values(db: PgPool) {
    let centre = upgraded(db).await;
    let partition = partitions::list(&centre.portal, &centre.admin).await.unwrap().remove(0);
    assert_eq!(
        partition.weights.unwrap().to_string(),
        "CPU=1,Mem=0.031G,GRES/gpu=0 under MAX_TRES"
    );
    assert_eq!(partition.rounded_weights.unwrap().memory_gib, 31);
    centre.finish().await;
}
