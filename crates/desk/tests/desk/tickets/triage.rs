use purser_desk::merges::TicketMerge;
use purser_desk::{dashboard, incidents, merges};
use purser_domain::ticket::TicketState;

use super::*;

#[sqlx::test(migrations = false)]
async fn targets_count_working_hours_and_pause_while_it_is_the_users_turn(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { portal, ada, robin, .. } = &desk;
    let id = desk.ask(ada, json!({})).await;
    let due = async || desk.read(robin, id).await.summary.triage.unwrap().due_at;
    let at = |number, hour| Some(day(number) + Duration::hours(hour));
    assert_eq!((due().await, desk.view(TicketView::Unassigned).await), (at(105, 10), vec![id]));
    desk.wait(25);
    desk.send(robin, id, json!({ "body": "Hm", "internal": true })).await.unwrap();
    assert_eq!(desk.view(TicketView::Overdue).await, [id]);

    desk.say(robin, id, "Which job?").await;
    desk.wait(7 * 24);
    assert_eq!((due().await, desk.view(TicketView::Overdue).await), (None, vec![]));
    assert_eq!(
        (desk.view(TicketView::Waiting).await, desk.view(TicketView::Mine).await),
        (vec![id], vec![id])
    );
    desk.say(ada, id, "Job 7").await;
    assert_eq!(due().await, at(113, 11));
    desk.wait(1);
    desk.send(robin, id, json!({ "body": "Looking", "state": "open" })).await.unwrap();
    // Of its 40 hours, 10 are gone by this Tuesday at noon.
    assert_eq!(due().await, at(118, 10));
    desk.wait(2);
    desk.change(robin, id, json!({ "state": "resolved" })).await.unwrap();

    let report = dashboard::get(portal, robin, Default::default()).await.unwrap();
    assert_eq!(
        (report.first_response.median_seconds, report.first_response.within_target),
        (Some(9 * 3600), 0)
    );
    assert_eq!(
        (report.resolution.median_seconds, report.resolution.within_target),
        (Some(12 * 3600), 1)
    );
    assert_eq!(
        Vec::from_iter(report.days.iter().map(|day| (day.opened, day.resolved))),
        [(1, 0), (0, 1)]
    );
}

#[sqlx::test(migrations = false)]
async fn of_two_answers_written_at_once_one_is_stopped(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { ada, robin, wren, .. } = &desk;
    let id = desk.ask(ada, json!({})).await;
    let seen = desk.read(robin, id).await.seen;
    let answer = json!({ "body": "Try this", "seen": seen });
    let (first, second) =
        tokio::join!(desk.send(robin, id, answer.clone()), desk.send(wren, id, answer));
    assert_eq!(first.is_ok(), second.is_err());
    assert_eq!(code(first.and(second)), "answered_meanwhile");

    let seen = desk.read(ada, id).await.seen;
    desk.send(wren, id, json!({ "body": "A note", "internal": true })).await.unwrap();
    desk.send(ada, id, json!({ "body": "Thanks", "seen": seen })).await.unwrap();
    assert_eq!(desk.bodies(ada, id).await, ["Since Monday", "Try this", "Thanks"]);
}

#[sqlx::test(migrations = false)]
async fn a_search_finds_parts_of_paths_and_whole_phrases(db: PgPool) {
    let desk = Desk::new(db).await;
    let body = "slurm-4711.out says that netcdf/4.7 ran out of memory in <libmpi.so>";
    let id = desk.ask(&desk.ada, json!({ "body": body })).await;
    desk.ask(&desk.ada, json!({})).await;
    let found = [
        "4711",
        "netcdf",
        "netcdf/4.7",
        "libmpi -monday",
        "\"ran out of memory\"",
        "a/b or libmpi",
    ];
    for who in [&desk.ada, &desk.robin] {
        for q in found {
            assert_eq!(desk.find(who, json!({ "q": q })).await, [id], "{q}");
        }
        for q in ["netcdf/4.8", "\"memory ran\"", "4711 -netcdf/4.7"] {
            assert_eq!(desk.find(who, json!({ "q": q })).await, [0; 0], "{q}");
        }
    }
}

#[sqlx::test(migrations = false)]
async fn merging_and_splitting_move_messages_and_their_words(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { portal, ada, bob, robin, .. } = &desk;
    let kept = desk.ask(ada, json!({ "body": "apples" })).await;
    let old = desk.ask(bob, json!({ "body": "pears" })).await;
    desk.change(robin, kept, json!({ "state": "resolved" })).await.unwrap();
    let merge = async |id, into, join_readers| {
        merges::merge(portal, robin, id, &TicketMerge { into, join_readers }).await
    };
    assert_eq!(code(merge(old, kept, false).await), "different_readers");
    merge(old, kept, true).await.unwrap();
    assert_eq!(code(merge(kept, old, true).await), "invalid_field");
    let plums = desk.say(bob, old, "plums").await;
    assert_eq!(desk.bodies(bob, old).await, ["apples", "pears", "plums"]);
    assert_eq!(desk.view(TicketView::All).await, [kept]);
    assert_eq!(desk.find(ada, json!({ "q": "pear", "view": "open" })).await, [kept]);

    let split = async |messages| desk.split(kept, messages, None).await;
    assert_eq!(code(split((1..=plums).collect()).await), "invalid_field");
    let new = split(vec![plums]).await.unwrap();
    assert_eq!(desk.bodies(bob, new).await, ["plums"]);
    assert_eq!(desk.find(robin, json!({ "q": "plums" })).await, [new]);
}

#[sqlx::test(migrations = false)]
async fn tickets_with_one_cause_in_a_short_time_are_answered_together(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { portal, ada, bob, robin, wren, .. } = &desk;
    let full = || json!({ "details": { "error": "cp: error writing 'a': Disk quota exceeded" } });
    desk.ask(wren, full()).await;
    desk.wait(3);
    let mut ids =
        vec![desk.ask(ada, full()).await, desk.ask(ada, full()).await, desk.ask(bob, full()).await];
    desk.ask(wren, json!({})).await;
    assert!(incidents::list(portal, robin).await.unwrap().is_empty());
    ids.push(desk.ask(wren, full()).await);
    assert_eq!(incidents::list(portal, robin).await.unwrap()[0].tickets, ids);

    let tag = from_value(json!({ "add_tag": "Lustre", "assignee": "robin" })).unwrap();
    assert_eq!(
        code(tickets::triage::change_all(portal, robin, &[ids[0], 99], &tag).await),
        "not_found"
    );
    assert!(desk.view(TicketView::Mine).await.is_empty());
    tickets::triage::change_all(portal, robin, &ids, &tag).await.unwrap();
    assert_eq!(desk.find(robin, json!({ "tag": "lustre" })).await.len(), 4);
    desk.letters().await;
    let answer = NewMessage {
        body: "Fixed, {name}".into(),
        state: Some(TicketState::Resolved),
        ..Default::default()
    };
    conversation::reply_to_all(portal, robin, &ids, &answer).await.unwrap();
    assert_eq!(desk.bodies(bob, ids[2]).await[1], "Fixed, bob");
    assert_eq!(
        desk.recipients().await,
        ["ada", "ada", "bob", "wren"].map(|name| format!("{name}@example.org"))
    );
    assert!(incidents::list(portal, robin).await.unwrap().is_empty());
}

#[sqlx::test(migrations = false)]
async fn the_desks_hours_are_in_the_centres_zone_until_they_are_saved(db: PgPool) {
    let centre = Centre::new(db).await;
    let Centre { portal, admin, .. } = &centre;
    centre.apply("timezone = 'Asia/Tokyo'").await;
    let usual = desk_settings::get(portal, admin).await.unwrap();
    assert_eq!(usual.timezone, "Asia/Tokyo");

    desk_settings::set(portal, admin, &usual).await.unwrap();
    centre.apply("timezone = 'Europe/Oslo'").await;
    assert_eq!(desk_settings::get(portal, admin).await.unwrap(), usual);
}
