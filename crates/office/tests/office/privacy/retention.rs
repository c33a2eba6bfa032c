use purser_desk::merges;
use purser_desk::merges::TicketMerge;
use purser_office::privacy::retention;
use purser_platform::tasks;

use super::*;

#[sqlx::test(migrations = false)]
async fn resolved_tickets_go_with_every_copy_once_their_period_has_passed(db: PgPool) {
    let centre = Centre::new(db).await;
    let Centre { portal, admin, .. } = &centre;
    let (ada, robin) =
        (centre.person("ada", &[]).await, centre.person("robin", &[Role::Helpdesk]).await);
    centre.describe("ada", json!({ "email": "ada@example.org" })).await;
    let resolve = || json!({ "body": "Solved", "state": "resolved" });
    let [old, merged] =
        [centre.ticket_of(&ada, "Old").await, centre.ticket_of(&ada, "Again").await];
    merges::merge(portal, &robin, merged, &TicketMerge { into: old, join_readers: false })
        .await
        .unwrap();
    centre.answer(&robin, old, resolve()).await;
    let [open, recent] =
        [centre.ticket_of(&ada, "Open").await, centre.ticket_of(&ada, "Late").await];
    centre.set_clock(day(102));
    centre.answer(&robin, recent, resolve()).await;
    let copies = "select link from notices union all select concat(thread) from outbox";
    let is_of_old = |place: &String| place.contains("ticket") && place.ends_with(&old.to_string());
    assert!(centre.texts(copies).await.iter().any(is_of_old));

    centre.set_clock(day(131));
    tasks::run_each(portal, purser_office::background::tasks()).await.unwrap();
    assert_eq!(centre.count("tickets").await, 4, "they are kept for ever unless the site says so");
    assert_eq!(code(retention::set(portal, admin, 3).await), "invalid_field");
    assert_eq!(retention::set(portal, admin, 30).await.unwrap().due, 1);
    tasks::run_each(portal, purser_office::background::tasks()).await.unwrap();
    let left = centre.texts("select id::text from tickets order by id").await;
    assert_eq!(left, [open, recent].map(|id| id.to_string()));
    assert_eq!(centre.count("ticket_files").await, 2);
    assert!(!centre.texts(copies).await.iter().any(is_of_old));

    let blocking = "select distinct conrelid::regclass::text from pg_constraint
        where confrelid in ('tickets'::regclass, 'ticket_messages'::regclass) and confdeltype in ('a', 'r')
        order by 1";
    let deleted = ["desk_mail", "ticket_files", "ticket_messages", "tickets"];
    assert_eq!(centre.texts(blocking).await, deleted, "any other table must cascade");
    centre.finish().await;
}
