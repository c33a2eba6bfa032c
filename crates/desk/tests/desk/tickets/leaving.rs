//! Losing a role, an account or a place on a ticket.

use purser_desk::inbound::MailOutcome;
use purser_desk::leaving;
use purser_office::{mail_delivery, staff};
use purser_testing::relay::Relay;

use super::*;

impl Desk {
    pub(super) async fn edit(&self, name: &str, change: Value) {
        let change = from_value(change).unwrap();
        staff::change(&self.portal, &self.centre.admin, name, &change).await.unwrap();
    }
}

#[sqlx::test(migrations = false)]
async fn a_consultant_who_leaves_hands_their_tickets_back_to_the_desk(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { portal, ada, robin, wren, .. } = &desk;
    desk.prefer(robin, json!({ "desk": "at_once" })).await;
    for (loss, remedy) in [
        (json!({ "roles": [] }), json!({ "roles": ["manager"] })),
        (json!({ "retired": true }), json!({ "retired": false })),
    ] {
        let (open, resolved) = (desk.ask(ada, json!({})).await, desk.ask(ada, json!({})).await);
        desk.change(robin, open, json!({ "assignee": "wren" })).await.unwrap();
        desk.change(robin, resolved, json!({ "assignee": "wren", "state": "resolved" }))
            .await
            .unwrap();
        desk.edit("wren", json!({ "full_name": "Wren" })).await;
        assert_eq!(leaving::assigned(portal, robin, "wren").await.unwrap(), 1);
        desk.letters().await;

        desk.edit("wren", loss.clone()).await;
        assert!(desk.view(TicketView::Unassigned).await.contains(&open));
        assert!(desk.unread(robin).await[0].contains("wren has left the help desk"));
        desk.say(ada, open, "More").await;
        desk.say(ada, resolved, "Again").await;
        assert_eq!(desk.recipients().await, ["robin@example.org"; 3]);
        assert_eq!(desk.unread(wren).await.is_empty(), loss["roles"].is_array());
        desk.edit("wren", remedy).await;
        assert_eq!(desk.find(robin, json!({ "assignee": "wren" })).await, [0; 0]);
    }
}

#[sqlx::test(migrations = false)]
async fn who_loses_a_ticket_gets_no_waiting_letter_and_cannot_write_to_it(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { portal, ada, bob, robin, .. } = &desk;
    let id = desk.ask(ada, json!({ "copies": ["bob"] })).await;
    let [bobs_address, _] = desk.last_headers().await;
    let first = format!("To: {bobs_address}\nMessage-ID: <1@bob.test>\n\nMe too");
    desk.mail("bob@example.org", first).await;
    desk.merge(desk.mail("kim@far.test", "\nAnd me").await.1, id).await.unwrap();
    let [kims_address, _] = desk.last_headers().await;
    desk.change(robin, id, json!({ "assignee": "wren" })).await.unwrap();
    desk.say(ada, id, "A secret").await;
    desk.say(robin, id, "I see").await;

    for name in ["bob", "kim@far.test"] {
        desk.change(robin, id, json!({ "remove_reader": name })).await.unwrap();
    }
    desk.edit("wren", json!({ "roles": [] })).await;
    let relay = Relay::start(portal).await;
    purser_platform::settings::set(portal, &desk.centre.admin, "mail", "on").await.unwrap();
    mail_delivery::deliver(portal, &relay.mailer).await.unwrap();
    let sent = relay.take();
    assert!(sent.len() == 1 && sent[0].contains("To: ada@example.org"), "{sent:?}");
    assert_eq!(desk.unread(bob).await, [""; 0]);
    for (from, to) in [("bob@example.org", bobs_address), ("kim@far.test", kims_address)] {
        let again = format!("To: {to}\nReferences: <1@bob.test>\n\nHello?");
        assert_eq!(desk.mail(from, again).await.0, MailOutcome::Opened, "{from}");
    }
}
