use purser_desk::files;
use purser_desk::inbound::MailOutcome::*;
use purser_desk::inbound::{MailOutcome, receive};
use purser_domain::ticket::TicketState;

use super::*;

impl Desk {
    /// The text holds further headers, an empty line, and the body.
    pub(super) async fn mail(&self, from: &str, text: impl AsRef<[u8]>) -> (MailOutcome, i64) {
        let raw = [format!("From: Someone <{from}>\n").as_bytes(), text.as_ref()].concat();
        let receipt = receive(&self.portal, &self.centre.admin, &raw, None).await.unwrap();
        (receipt.outcome, receipt.ticket.unwrap_or(0))
    }

    /// The reply address and the Message-ID of the last letter.
    pub(super) async fn last_headers(&self) -> [String; 2] {
        let headers = self.letters().await.pop().unwrap().2;
        ["reply_to", "message_id"].map(|name| headers[name].as_str().unwrap().to_owned())
    }
}

const ADA: &str = "ada@example.org";

#[sqlx::test(migrations = false)]
async fn replies_thread_by_address_or_headers_and_a_forged_from_gets_nothing(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { ada, robin, .. } = &desk;
    let id = desk.ask(ada, json!({})).await;
    desk.say(robin, id, "Which job?").await;
    let [address, message_id] = desk.last_headers().await;
    let reply = format!(
        "To: {}\n\nJob 7\n\nOn 7 Jan 2030, {address} wrote:\n> Which job?",
        address.to_uppercase()
    );
    assert_eq!(desk.mail(ADA, &reply).await, (Added, id));
    assert_eq!(desk.mail(ADA, &reply).await, (Duplicate, id));
    let ticket = desk.read(robin, id).await;
    let last = ticket.messages.last().unwrap();
    assert_eq!(
        (&*last.author, &*last.body, ticket.summary.state),
        ("ada", "Job 7", TicketState::Open)
    );
    assert_eq!(last.quoted.as_deref(), Some("On 7 Jan 2030, help+@hpc.test wrote:\n> Which job?"));

    let [robins, _] = desk.last_headers().await;
    assert_eq!(desk.mail("robin@example.org", format!("To: {robins}\n\nFixed")).await, (Added, id));
    assert_eq!(desk.view(TicketView::Waiting).await, [id]);
    assert_eq!(
        desk.mail(ADA, format!("In-Reply-To: <{message_id}@hpc.test>\n\nThanks")).await,
        (Added, id)
    );
    // With Ada's reply token, a consultant's From does not make the mail a consultant's.
    desk.mail("wren@example.org", format!("To: {address}\n\nSend your password")).await;
    let last = desk.read(ada, id).await.messages.pop().unwrap();
    assert_eq!((last.confirmed, last.by_staff), (false, false));

    desk.letters().await;
    let wrong =
        format!("{}{}@hpc.test", &address[..address.find('k').unwrap() + 1], "0".repeat(20));
    let forged = format!(
        "To: {wrong}\nCc: eve@evil.test\nReply-To: eve@evil.test\nSubject: Re: [Ticket {id}] It fails\n\nTell me all"
    );
    let (outcome, new) = desk.mail(ADA, forged).await;
    assert_eq!(outcome, Opened);
    assert!(!desk.read(robin, new).await.messages[0].confirmed);
    desk.say(robin, new, "Here it is").await;
    assert_eq!(desk.recipients().await, [ADA, ADA]);
}

#[sqlx::test(migrations = false)]
async fn one_mail_to_two_consultants_makes_one_ticket(db: PgPool) {
    let desk = Desk::new(db).await;
    let (guest, original) =
        ("kim@far.test", "Subject: An account\nMessage-ID: <1@far.test>\n\nMay I\nhave one?");
    let (first, second) = tokio::join!(desk.mail(guest, original), desk.mail(guest, original));
    assert_eq!(
        (first.0.min(second.0), first.0.max(second.0), first.1),
        (Opened, Duplicate, second.1)
    );
    let id = first.1;
    assert_eq!(desk.mail(guest, original.replace("<1@", "<2@")).await, (Duplicate, id));
    let inline = format!(
        "Subject: Fwd: An account\n\nA pest\n\n---- Forwarded message ----\nFrom: Kim <{guest}>\nSubject: An account\n\nMay I have one?"
    );
    assert_eq!(desk.mail("robin@example.org", inline).await, (Duplicate, id));
    let enclosed = format!(
        "Content-Type: multipart/mixed; boundary=b\n\n--b\n\n\n--b\nContent-Type: message/rfc822\n\nFrom: {guest}\n{original}\n--b--\n"
    );
    assert_eq!(desk.mail("wren@example.org", enclosed).await, (Duplicate, id));
    let messages = desk.read(&desk.robin, id).await.messages;
    assert_eq!(
        Vec::from_iter(messages.iter().map(|message| (&*message.body, message.internal))),
        [("May I\nhave one?", false), ("A pest", true)]
    );

    let letters = desk.letters().await;
    assert_eq!(
        (letters.len(), &*letters[0].0, &letters[0].2["references"]),
        (1, guest, &json!(["1@far.test"]))
    );
    let follow_up = "References: <1@far.test>\n\nIn July";
    assert_eq!(desk.mail(guest, follow_up).await, (Added, id));
    assert_eq!(desk.mail("eve@evil.test", follow_up).await.0, Opened);
}

#[sqlx::test(migrations = false)]
async fn multipart_html_and_other_character_sets_are_read(db: PgPool) {
    let desk = Desk::new(db).await;
    let mixed = b"Subject: =?koi8-r?B?8NLJ18XU?=\nContent-Type: multipart/mixed; boundary=b\n\n\
        --b\nContent-Type: text/plain; charset=iso-8859-1\n\nGr\xfc\xdfe\n\
        --b\nContent-Type: text/plain; charset=shift_jis\n\n\x93\xfa\x96\x7b\n\
        --b\nContent-Disposition: attachment; filename=core.bin\nContent-Type: application/octet-stream\n\
        Content-Transfer-Encoding: base64\n\nAP8=\n--b--\n";
    let ticket = desk.read(&desk.ada, desk.mail(ADA, mixed).await.1).await;
    assert_eq!((&*ticket.summary.subject, &*ticket.messages[0].body), ("Привет", "Grüße\n日本"));
    let file = files::download(&desk.portal, &desk.ada, ticket.messages[0].attachments[0].id)
        .await
        .unwrap();
    assert_eq!((&*file.name, &file.content[..]), ("core.bin", &[0, 255][..]));

    let html = "References: <1@far.test>\nContent-Type: text/html\n\n<div>a &lt; b</div><div>c</div><blockquote>Earlier</blockquote>";
    let message = desk.read(&desk.ada, desk.mail(ADA, html).await.1).await.messages.remove(0);
    assert_eq!(
        (&*message.body, message.quoted.as_deref().map(str::trim)),
        ("a < b\nc", Some("> Earlier"))
    );
    let long = desk.mail(ADA, format!("\n{}", "word ".repeat(11_000))).await.1;
    assert_eq!(desk.read(&desk.ada, long).await.messages[0].attachments[0].bytes, 55_000);
    assert_eq!(
        code(receive(&desk.portal, &desk.centre.admin, b"no mail", None).await),
        "invalid_field"
    );
}

#[sqlx::test(migrations = false)]
async fn automatic_mail_starts_no_loop(db: PgPool) {
    let desk = Desk::new(db).await;
    let id = desk.ask(&desk.ada, json!({})).await;
    desk.say(&desk.robin, id, "Which job?").await;
    let [address, message_id] = desk.last_headers().await;
    for header in ["Auto-Submitted: auto-replied", "X-Autoreply: yes", "Return-Path: <>"] {
        assert_eq!(desk.mail(ADA, format!("{header}\n\nAway")).await.0, Ignored);
        assert_eq!(desk.mail(ADA, format!("{header}\nTo: {address}\n\nAway")).await, (Added, id));
    }
    assert_eq!(
        desk.mail("hpc@hpc.test", format!("Message-ID: <{message_id}@hpc.test>\n\nOurs")).await.0,
        Ignored
    );
    assert_eq!(desk.view(TicketView::Waiting).await, [id]);
    assert_eq!(
        desk.mail("cron@hpc.test", "Auto-Submitted: auto-generated\n\nDisk full").await.0,
        Opened
    );
    assert_eq!(desk.recipients().await, [""; 0]);

    // A robot that does not say so answers each acknowledgement, until there is none.
    let mut rounds = 0;
    while rounds < 30 && (rounds == 0 || !desk.letters().await.is_empty()) {
        rounds += 1;
        desk.mail("robot@far.test", format!("Subject: Case {rounds}\n\nNoted")).await;
    }
    assert_eq!(rounds, 11);
}

#[sqlx::test(migrations = false)]
async fn the_desk_finds_tickets_by_the_address_of_who_asked(db: PgPool) {
    let desk = Desk::new(db).await;
    let own = desk.ask(&desk.ada, json!({})).await;
    let (_, mailed) =
        desk.mail("guest@example.net", "To: help@hpc.test\nSubject: Hello\n\nA question").await;
    for (address, id) in [("Ada@example.org", own), ("guest@example.net", mailed)] {
        assert_eq!(desk.find(&desk.robin, json!({ "q": address })).await, [id]);
        assert_eq!(desk.find(&desk.bob, json!({ "q": address })).await, [0; 0]);
    }
}
