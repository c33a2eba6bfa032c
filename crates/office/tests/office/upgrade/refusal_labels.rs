use purser_ledger::queries::refusals;
use purser_platform::paging::Paging;
use purser_testing::Centre;
use sqlx::PgPool;

#[sqlx::test(migrations = false)]
async fn a_refusal_takes_the_label_of_its_run(db: PgPool) {
    sqlx::migrate!("../../migrations").run_to(18, &db).await.unwrap();
    sqlx::raw_sql(include_str!("at_0018.sql")).execute(&db).await.unwrap();
    let refused = "update runs set label = '2_1' where job_id = 3;
        insert into failures (cluster_id, job_id, started_at, user_id, project_id, partition_id, cause,
            message, needed, available, billing, time_limit_minutes, partition_factor, qos_factor, held,
            holders, enforced, reserved)
        select 1, job, '2030-03-01T08:00Z', 1, 1, 1, 'no_allocation', '', 1, 0, 1, 1, 1000, 1000, 0, '[]', true, 0
        from unnest(array[3, 4]) job";
    sqlx::raw_sql(refused).execute(&db).await.unwrap();
    let centre = Centre::empty(db).await;
    let all =
        refusals::list(&centre.portal, &centre.admin, &Default::default(), &Paging::default())
            .await
            .unwrap();
    assert_eq!(Vec::from_iter(all.items.iter().map(|refusal| &*refusal.label)), ["4", "2_1"]);
    centre.finish().await;
}
