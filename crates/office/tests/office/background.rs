//! Work that is left to the background holds up nothing else, and hides no usage.

use std::future::pending;
use std::time::Duration;

use purser_ledger::queries::attention::attention;
use purser_office::audit::audit;
use purser_platform::tasks;
use purser_platform::tasks::{Supervisor, Task};
use purser_testing::*;
use sqlx::{AssertSqlSafe, PgPool};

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
    tasks::run_each(&centre.portal, purser_office::background::tasks()).await.unwrap();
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
    tasks::run_each(portal, purser_office::background::tasks()).await.unwrap();
    assert_eq!(centre.figures(astro).await, [6000, 0, 100]);

    let needs = attention(portal, admin).await.unwrap();
    assert_eq!((needs.failed_rebookings, needs.is_rebooking), (1, false));
    assert!(
        audit(portal, admin).await.unwrap().differences[0].starts_with("the change \"Broken\"")
    );
    execute(&centre, "update rebookings set cluster_id = 1").await;
    centre.set_clock(day(101));
    tasks::run_each(portal, purser_office::background::tasks()).await.unwrap();
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_task_that_panics_or_hangs_is_shown_and_started_again_and_holds_up_no_other(db: PgPool) {
    let centre = Centre::empty(db).await;
    let portal = &centre.portal;
    let (soon, long) = (Duration::from_millis(10), Duration::from_hours(1));
    let all = vec![
        Task::new("endless", |_| Box::pin(pending())).paced(soon, long),
        Task::new("late", |_| Box::pin(pending())).paced(soon, soon),
        Task::new("panicking", |_| panic!("on purpose")).paced(soon, long),
        Task::new("sound", |_| Box::pin(async { Ok(()) })).paced(soon, long),
    ];
    let supervisor = Supervisor::start(portal, all);
    let shown = loop {
        tokio::time::sleep(soon).await;
        ["late", "panicking"].into_iter().for_each(|name| tasks::wake(portal, name));
        let shown = tasks::list(portal, &centre.admin).unwrap();
        if shown[1..3].iter().all(|task| task.failures_in_a_row > 1) {
            break shown;
        }
    };
    assert!(shown[0].running_since.is_some() && shown[3].succeeded_at.is_some(), "{shown:?}");
    assert_eq!(shown[1].failure.as_deref(), Some("It was stopped after 10ms"));
    assert!(shown[2].failure.as_ref().unwrap().starts_with("It panicked"));
    supervisor.stop().await;
    centre.finish().await;
}
