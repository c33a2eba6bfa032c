//! Work that is left to the background holds up nothing else, and hides no usage.

use futures_util::FutureExt;
use purser_service::ledger::audit::audit;
use purser_service::reports::attention::attention;
use purser_service::upkeep;
use sqlx::{AssertSqlSafe, PgPool};

use crate::centre::*;

async fn execute(centre: &Centre, sql: &str) {
    sqlx::raw_sql(AssertSqlSafe(sql.to_owned())).execute(&centre.db).await.unwrap();
}

#[sqlx::test(migrations = false)]
async fn usage_that_waits_to_be_booked_counts_against_a_hold(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.tell(job(1, 100).completed(3000)).await;
    centre.tell(Job { partition: "gpu", ..job(2, 100) }.completed(3000)).await;
    // As if the allocation's own request had run out of time.
    let later = "create function later() returns trigger language plpgsql as
        $$ begin new.failure = ''; new.retry_at = '2030-07-01'; return new; end $$;
        create trigger later before insert on rebookings for each row execute function later()";
    execute(&centre, later).await;
    let astro = centre.allocate("astro", 6000).await;
    assert_eq!(centre.figures(astro).await, [6000, 0, 0]);

    assert!(refusal_of(centre.tell(job(3, 100).hold(60)).await).ends_with("1000 < 6000"));
    assert!(is_accepted(&centre.tell(job(4, 100).hold(10)).await));
    centre.set_clock(day(200));
    upkeep::run(&centre.portal).await.unwrap();
    assert_eq!(centre.figures(astro).await, [6000, 1000, 5000]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_rebooking_that_fails_is_set_aside_and_reported(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    centre.tell(job(1, 10).completed(600)).await;
    let broken = "insert into rebookings (cluster_id, project_id, starts_at, actor_id, reason)
        values (99, 1, '2030-01-01', 0, 'Broken')";
    execute(&centre, broken).await;
    let astro = centre.allocate("astro", 6000).await;
    upkeep::run(portal).await.unwrap();
    assert_eq!(centre.figures(astro).await, [6000, 0, 100]);

    let needs = attention(portal, admin).await.unwrap();
    assert_eq!((needs.failed_rebookings, needs.is_rebooking), (1, false));
    assert!(
        audit(portal, admin).await.unwrap().differences[0].starts_with("the change \"Broken\"")
    );
    execute(&centre, "update rebookings set cluster_id = 1").await;
    centre.set_clock(day(101));
    upkeep::run(portal).await.unwrap();
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_job_that_panics_has_only_failed(db: PgPool) {
    let centre = Centre::empty(db).await;
    let job = upkeep::Job { name: "nothing", work: |_| async { panic!("on purpose") }.boxed() };
    assert_eq!(code(job.run(&centre.portal).await), "internal");
    centre.finish().await;
}
