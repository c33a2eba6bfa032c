//! Users whom a release stored under two spellings, and members whom it removed.

use purser_accounts::people;
use purser_testing::*;
use sqlx::PgPool;

#[sqlx::test(migrations = false)]
async fn both_spellings_keep_their_account_and_a_leaver_stays_out(db: PgPool) {
    sqlx::migrate!("../../migrations").run_to(18, &db).await.unwrap();
    sqlx::raw_sql(include_str!("at_0018.sql")).execute(&db).await.unwrap();
    let stored = "insert into users (name, full_name) values ('Ben', 'First'), ('ben', 'Second');
        delete from memberships";
    sqlx::raw_sql(stored).execute(&db).await.unwrap();
    let centre = Centre::empty(db).await;
    for (typed, full_name) in [("Ben", "First"), ("ben", "Second"), ("BEN", "Second")] {
        let person = people::get(&centre.portal, &centre.admin, typed).await.unwrap();
        assert_eq!(person.full_name.unwrap(), full_name);
    }
    centre.tell(job(900, 1).completed(60)).await;
    assert_eq!(centre.count("memberships").await, 0);
    centre.finish().await;
}
