//! The limits on inputs that would otherwise cause a lot of work.

use purser_desk::inbound::receive;

use super::*;

#[sqlx::test(migrations = false)]
async fn a_full_ticket_takes_more_from_the_desk_alone(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { portal, ada, robin, .. } = &desk;
    let id = desk.ask(ada, json!({})).await;
    let [address, _] = desk.last_headers().await;
    let fill = "insert into ticket_messages (ticket_id, author_id, by_staff, by_mail, internal, is_event, body, created_at)
        select ticket_id, author_id, false, false, false, n > 998, 'More', created_at
        from ticket_messages, generate_series(1, 2500) n";
    sqlx::query(fill).execute(&desk.centre.db).await.unwrap();
    desk.say(ada, id, "The last").await;
    assert_eq!(code(desk.send(ada, id, json!({ "body": "And" })).await), "invalid_field");
    let mail = format!("From: ada@example.org\nTo: {address}\n\nAnd");
    assert_eq!(code(receive(portal, robin, mail.as_bytes(), None).await), "invalid_field");
    desk.say(robin, id, "Enough").await;
    let ticket = desk.read(ada, id).await;
    assert_eq!((ticket.messages.len(), ticket.events.len()), (1001, 1000));
}

#[sqlx::test(migrations = false)]
async fn a_long_run_of_joined_words_is_indexed_in_pieces_and_still_found(db: PgPool) {
    let desk = Desk::new(db).await;
    let path = String::from_iter((0..30).map(|number| format!("/folder{number}")));
    let id = desk.ask(&desk.ada, json!({ "body": format!("See /home{path}") })).await;
    assert_eq!(desk.find(&desk.robin, json!({ "q": path })).await, [id]);
    let longest =
        "select max(length(it)) from string_to_table(in_parts(repeat('a-', 9000)), ' ') it";
    let longest: i32 = sqlx::query_scalar(longest).fetch_one(&desk.centre.db).await.unwrap();
    assert!(longest < 100, "{longest}");
}

#[sqlx::test(migrations = false)]
async fn a_mails_long_text_is_attached_as_far_as_it_says(db: PgPool) {
    let desk = Desk::new(db).await;
    for (lines, remark, bytes) in
        [(20_000, "whole text", 2_000_000), (110_000, "first 10 MiB", 10 << 20)]
    {
        let text = format!("\n{}", format!("{:99}\n", "A line").repeat(lines));
        let id = desk.mail("kim@far.test", text).await.1;
        let message = desk.read(&desk.robin, id).await.messages.remove(0);
        assert!(message.body.contains(remark));
        assert_eq!(message.attachments[0].bytes, bytes);
    }
}
