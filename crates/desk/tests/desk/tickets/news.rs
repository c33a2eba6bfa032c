use mail_parser::{MessageParser, MimeHeaders};
use purser_desk::{dashboard, delivery, files};
use purser_domain::ticket::TicketState;
use purser_office::mail_delivery;
use purser_platform::notices::inbox;
use purser_platform::upload::Upload;
use purser_testing::relay::{ATTACHMENTS, Relay};

use super::*;

impl Desk {
    /// Newest first.
    pub(super) async fn unread(&self, who: &Actor) -> Vec<String> {
        let filter = inbox::Filter { unread: true, topic: None };
        let page = inbox::list(&self.portal, who, &filter, &Paging::default()).await.unwrap();
        page.items
            .into_iter()
            .filter(|notice| notice.link.starts_with("/tickets"))
            .map(|notice| notice.body)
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
    purser_platform::settings::set(portal, &desk.centre.admin, "mail", "on").await.unwrap();
    let (own, guests) = (desk.ask(ada, json!({})).await, desk.mail("kim@far.test", "\nHi").await.1);
    desk.letters().await;
    let both =
        [desk.upload(robin, "core", 8 << 20).await, desk.upload(robin, "größe.bin", 3).await];
    let answer = json!({ "body": "Here", "attachments": both });
    assert_eq!(code(desk.send(robin, guests, answer.clone()).await), "invalid_field");
    desk.send(robin, own, answer).await.unwrap();
    mail_delivery::deliver(portal, &relay.mailer).await.unwrap();
    let raw = relay.take().remove(0);
    let mail = MessageParser::default().parse(&raw).unwrap();
    let carried =
        Vec::from_iter(mail.attachments().map(|part| (part.attachment_name(), part.contents())));
    assert_eq!(carried, [(Some("größe.bin"), &[255; 3][..])]);
    assert!(raw.contains("Attached in the portal only: core"), "{raw}");

    relay.object(Some((ATTACHMENTS, "552 too large")));
    let answer =
        json!({ "body": "Run it", "attachments": [desk.upload(robin, "fix.sh", 3).await] });
    desk.send(robin, guests, answer).await.unwrap();
    mail_delivery::deliver(portal, &relay.mailer).await.unwrap();
    let raw = relay.take().remove(0);
    assert!(raw.contains("Run it") && raw.contains("not take the attachments: fix.sh"), "{raw}");
}

#[sqlx::test(migrations = false)]
async fn spam_is_never_open_and_what_shows_it_to_be_real_removes_the_tag(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { ada, robin, .. } = &desk;
    let spam = async |from: &str, number: u8| {
        let id =
            desk.mail(from, format!("Message-ID: <{number}@far.test>\n\nBuy {number}")).await.1;
        desk.change(robin, id, json!({ "add_tag": "spam" })).await.unwrap();
        id
    };
    let standing = async |id| {
        let summary = desk.read(robin, id).await.summary;
        (summary.state, summary.triage.unwrap().tags)
    };
    let answered = spam("kim@far.test", 1).await;
    assert_eq!(desk.mail("kim@far.test", "References: <1@far.test>\n\nMore").await.1, answered);
    assert_eq!(standing(answered).await, (TicketState::Resolved, vec!["spam".to_owned()]));

    let (reopened, replied) = (spam("ada@example.org", 2).await, spam("ada@example.org", 3).await);
    let (filed, merged) = (spam("ada@home.test", 4).await, spam("pat@far.test", 5).await);
    desk.change(ada, reopened, json!({ "state": "open" })).await.unwrap();
    desk.say(ada, replied, "It is me").await;
    assert_eq!(desk.unread(robin).await[0], "ada wrote: It is me");
    desk.change(robin, filed, json!({ "requester": "ada" })).await.unwrap();
    desk.merge(desk.ask(ada, json!({})).await, merged).await.unwrap();
    for id in [reopened, replied, filed, merged] {
        assert_eq!(standing(id).await, (TicketState::Open, vec![]), "{id}");
    }
}

#[sqlx::test(migrations = false)]
async fn a_consultant_learns_who_gets_no_mail_and_why(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { portal, ada, robin, .. } = &desk;
    let (own, guests) = (desk.ask(ada, json!({})).await, desk.mail("kim@far.test", "\nHi").await.1);
    let why =
        async |who, id| delivery::not_mailed(portal, who, &[id]).await.unwrap().unwrap_or_default();
    assert!(why(robin, guests).await.contains("switched off. kim@far.test has no account"));
    assert_eq!(why(ada, own).await, "");

    let relay = Relay::start(portal).await;
    purser_platform::settings::set(portal, &desk.centre.admin, "mail", "on").await.unwrap();
    assert_eq!([why(robin, own).await, why(robin, guests).await], [""; 2]);
    desk.prefer(ada, json!({ "ticket": "never" })).await;
    assert!(why(robin, own).await.starts_with("No mail went to ada, who wants none"));
    desk.edit("ada", json!({ "email": "" })).await;
    assert!(why(robin, own).await.contains("no verified address"));
    desk.edit("ada", json!({ "retired": true })).await;
    assert!(why(robin, own).await.contains("disabled"));

    desk.letters().await;
    desk.say(robin, guests, "Hello").await;
    relay.object(Some(("kim@far.test", "550 no such user")));
    mail_delivery::deliver(portal, &relay.mailer).await.unwrap();
    assert_eq!(desk.unread(robin).await[0], "The mail server refused the letter to kim@far.test.");
}

#[sqlx::test(migrations = false)]
async fn two_files_of_one_name_are_both_kept_and_one_that_is_sent_twice_once(db: PgPool) {
    let Desk { portal, ada, .. } = &Desk::new(db).await;
    for content in ["first", "second", "first", "second"] {
        let file = Upload { name: "slurm.out".into(), content: content.into() };
        files::upload(portal, ada, Some("form"), &file).await.unwrap();
    }
    let kept = files::unsent(portal, ada, "form", &[]).await.unwrap();
    let kept = Vec::from_iter(kept.iter().map(|file| (&*file.name, file.bytes)));
    assert_eq!(kept, [("slurm.out", 5), ("slurm (2).out", 6)]);
}
