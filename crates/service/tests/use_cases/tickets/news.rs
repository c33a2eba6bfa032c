use mail_parser::{MessageParser, MimeHeaders};
use purser_domain::ticket::TicketState;
use purser_service::mail::outbox;
use purser_service::notices::inbox;
use purser_service::tickets::dashboard;
use purser_service::tickets::files::{self, Upload};

use super::*;
use crate::notices::relay::{ATTACHMENTS, Relay};

impl Desk {
    /// Newest first.
    async fn unread(&self, who: &Actor) -> Vec<String> {
        let filter = inbox::Filter { unread: true, topic: None };
        let page = inbox::list(&self.portal, who, &filter, &Paging::default()).await.unwrap();
        page.items
            .into_iter()
            .filter(|it| it.link.starts_with("/tickets"))
            .map(|it| it.body)
            .collect()
    }

    async fn upload(&self, who: &Actor, name: &str, bytes: usize) -> i64 {
        let file = Upload { name: name.into(), content: vec![255; bytes] };
        files::upload(&self.portal, who, None, &file).await.unwrap().id
    }
}

#[sqlx::test(migrations = false)]
async fn the_desk_hears_of_a_ticket_until_it_is_somebodys(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { portal, ada, robin, wren, .. } = &desk;
    desk.prefer(wren, json!({ "desk": "at_once" })).await;
    desk.prefer(ada, json!({ "ticket": "daily" })).await;
    let id = desk.ask(ada, json!({})).await;
    assert_eq!(desk.recipients().await, ["wren@example.org"]);
    assert_eq!(desk.unread(robin).await, ["ada wrote: Since Monday"]);
    assert_eq!(desk.unread(&desk.centre.admin).await, [""; 0]);

    desk.change(wren, id, json!({ "assignee": "robin" })).await.unwrap();
    desk.send(wren, id, json!({ "body": "Secret", "internal": true })).await.unwrap();
    let assigned = "This ticket is now assigned to you. ada wrote: Since Monday";
    assert_eq!(desk.unread(robin).await, ["A colleague has added an internal note.", assigned]);
    desk.say(robin, id, "Which job?").await;
    assert_eq!(desk.recipients().await, ["robin@example.org"]);
    assert_eq!(desk.unread(wren).await, [""; 0]);
    assert_eq!(desk.unread(ada).await, ["robin wrote: Which job?"]);
    let for_digests = sqlx::query_scalar::<_, String>(
        "select email from mailable_notices where link like '/tickets%'",
    );
    assert_eq!(for_digests.fetch_all(&desk.centre.db).await.unwrap(), ["ada@example.org"]);
    inbox::read_about(portal, ada, &format!("/tickets/{id}")).await.unwrap();
    assert_eq!(desk.unread(ada).await, [""; 0]);
}

#[sqlx::test(migrations = false)]
async fn a_missed_target_is_told_once_and_silence_resolves_a_ticket(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { portal, ada, robin, .. } = &desk;
    let id = desk.ask(ada, json!({})).await;
    let after = async |hours| {
        desk.wait(hours);
        tickets::upkeep(portal).await.unwrap();
        (desk.unread(robin).await.len(), desk.read(ada, id).await.summary.state)
    };
    assert_eq!([after(23).await.0, after(1).await.0, after(1).await.0], [1, 2, 2]);
    desk.say(robin, id, "Which job?").await;
    assert_eq!(after(14 * 24 - 1).await.1, TicketState::Waiting);
    assert_eq!(after(1).await.1, TicketState::Resolved);
    assert!(desk.unread(ada).await[0].starts_with("Resolved after 14 days without a reply"));
}

#[sqlx::test(migrations = false)]
async fn spam_is_closed_in_silence_and_a_strangers_ticket_can_become_a_users(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { portal, ada, robin, .. } = &desk;
    let spam = desk.mail("offers@far.test", "\nBuy").await.1;
    let private = desk.mail("ada@home.test", "\nIt fails").await.1;
    desk.letters().await;
    desk.change(robin, spam, json!({ "state": "resolved", "add_tag": "spam" })).await.unwrap();
    assert_eq!(desk.recipients().await, [""; 0]);
    assert_eq!(dashboard::get(portal, robin, Default::default()).await.unwrap().days[0].opened, 1);
    desk.say(robin, spam, "Sorry, our mistake").await;
    assert_eq!(desk.recipients().await, ["offers@far.test"]);

    let hers = json!({ "requester": "ada" });
    assert_eq!(code(desk.change(ada, private, hers.clone()).await), "not_found");
    desk.change(robin, private, hers).await.unwrap();
    assert_eq!(desk.find(ada, json!({})).await, [private]);
    let bobs = json!({ "requester": "bob" });
    assert_eq!(code(desk.change(robin, private, bobs).await), "invalid_field");
}

#[sqlx::test(migrations = false)]
async fn a_letter_carries_the_files_that_fit_and_goes_without_them_if_it_must(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { portal, ada, robin, .. } = &desk;
    let relay = Relay::start(portal).await;
    purser_service::settings::set(portal, &desk.centre.admin, "mail", "on").await.unwrap();
    let (own, guests) = (desk.ask(ada, json!({})).await, desk.mail("kim@far.test", "\nHi").await.1);
    desk.letters().await;
    let both =
        [desk.upload(robin, "core", 8 << 20).await, desk.upload(robin, "größe.bin", 3).await];
    let answer = json!({ "body": "Here", "attachments": both });
    assert_eq!(code(desk.send(robin, guests, answer.clone()).await), "invalid_field");
    desk.send(robin, own, answer).await.unwrap();
    outbox::deliver(portal, &relay.mailer).await.unwrap();
    let raw = relay.take().remove(0);
    let mail = MessageParser::default().parse(&raw).unwrap();
    let carried =
        Vec::from_iter(mail.attachments().map(|it| (it.attachment_name(), it.contents())));
    assert_eq!(carried, [(Some("größe.bin"), &[255; 3][..])]);
    assert!(raw.contains("Attached in the portal only: core"), "{raw}");

    relay.object(Some((ATTACHMENTS, "552 too large")));
    let answer =
        json!({ "body": "Run it", "attachments": [desk.upload(robin, "fix.sh", 3).await] });
    desk.send(robin, guests, answer).await.unwrap();
    outbox::deliver(portal, &relay.mailer).await.unwrap();
    let raw = relay.take().remove(0);
    assert!(raw.contains("Run it") && raw.contains("not take the attachments: fix.sh"), "{raw}");
}
