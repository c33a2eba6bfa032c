//! Mail as particular programs write it.

use purser_desk::files;
use purser_desk::inbound::MailOutcome::*;
use purser_domain::ticket::TicketState;
use purser_domain::why::Cause;

use super::*;

const KIM: &str = "kim@far.test";

#[sqlx::test(migrations = false)]
async fn thunderbirds_wrapped_and_quoted_error_is_shown_and_diagnosed(db: PgPool) {
    let desk = Desk::new(db).await;
    let mail = "Message-ID: <1@far.test>\r\nSubject: Full\r\nCc: Pat <pat@far.test>, help@hpc.test\r\n\
        Content-Type: text/plain; format=flowed\r\n\r\nAll my \r\njobs say\r\n   indented\r\n\
        > cp: error writing 'a': Disk quota \r\n> exceeded\r\n";
    let id = desk.mail(KIM, mail).await.1;
    let ticket = desk.read(&desk.robin, id).await;
    let whole = "All my jobs say\n  indented\n> cp: error writing 'a': Disk quota exceeded";
    assert_eq!(ticket.messages[0].body, whole);
    assert_eq!(ticket.summary.triage.unwrap().cause, Some(Cause::DiskQuota));
    assert!(ticket.events[0].internal && ticket.events[0].body.ends_with(": pat@far.test"));

    let forward = format!(
        "Subject: WG: Full\nIn-Reply-To: <1@far.test>\n\nVon: {KIM}\nBetreff: Full\n\nAs Outlook has it"
    );
    assert_eq!(desk.mail("robin@example.org", forward).await, (Duplicate, id));
}

#[sqlx::test(migrations = false)]
async fn the_answer_to_a_lists_mail_goes_to_its_writer_and_not_to_the_list(db: PgPool) {
    let desk = Desk::new(db).await;
    let list = "List-Post: <mailto:users@lists.test>\nPrecedence: list";
    for writer in [
        format!("X-Original-From: Kim <{KIM}>"),
        format!("Reply-To: users@lists.test, {KIM}"),
        format!("Reply-To: users@lists.test\nCc: {KIM}"),
    ] {
        let id =
            desk.mail("users@lists.test", format!("{list}\n{writer}\n\n{}", writer.len())).await.1;
        desk.say(&desk.robin, id, "Which job?").await;
        assert_eq!(desk.recipients().await, [KIM], "{writer}");
    }
}

#[sqlx::test(migrations = false)]
async fn exchanges_absence_and_postfixs_bounce_are_notes_and_answer_nothing(db: PgPool) {
    let desk = Desk::new(db).await;
    let id = desk.ask(&desk.ada, json!({})).await;
    desk.change(&desk.wren, id, json!({ "assignee": "robin" })).await.unwrap();
    let [_, letter] = desk.last_headers().await;
    for header in ["Auto-Submitted: auto-generated", "Precedence: bulk"] {
        let away = format!("{header}\nIn-Reply-To: <{letter}@hpc.test>\n\nAway");
        assert_eq!(desk.mail("robin@example.org", away).await, (Added, id));
    }
    let bounce = format!(
        "Content-Type: multipart/report; report-type=delivery-status; boundary=b\n\n--b\n\nUser unknown\n\
        --b\nContent-Type: text/rfc822-headers\n\nMessage-ID: <{letter}@hpc.test>\n--b--\n"
    );
    assert_eq!(desk.mail("MAILER-DAEMON@hpc.test", bounce).await, (Added, id));
    assert_eq!(desk.bodies(&desk.robin, id).await[1..], ["Away", "Away", "User unknown"]);
    let seen = desk.read(&desk.ada, id).await;
    assert_eq!((seen.messages.len(), seen.summary.state), (1, TicketState::Open));
    assert_eq!(desk.recipients().await, [""; 0]);
}

#[sqlx::test(migrations = false)]
async fn an_attached_text_file_keeps_its_bytes_and_the_mails_text_loses_its_colours(db: PgPool) {
    let desk = Desk::new(db).await;
    let file = |encoding: &str, content: &[u8]| {
        let headers = format!(
            "\r\n--b\r\nContent-Type: text/plain; charset=latin1\r\nContent-Disposition: attachment\r\n\
            Content-Transfer-Encoding: {encoding}\r\n\r\n"
        );
        [headers.as_bytes(), content].concat()
    };
    let mail = [
        b"Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n\r\n\x1b[31mFailed\x1b[0m"
            .to_vec(),
        file("base64", b"R3L832UNCg==\r\n"),
        file("quoted-printable", b"Gr=FC=\r\n=DFe\r\n"),
        file("8bit", b"Gr\xfc\xdfe\r\n"),
        b"\r\n--b--\r\n".to_vec(),
    ];
    let enclosing = format!("Content-Type: message/rfc822\r\n\r\nFrom: {KIM}\r\n");
    for (sender, above) in [("pat@far.test", ""), ("robin@example.org", &*enclosing)] {
        let id = desk.mail(sender, [above.as_bytes(), &mail.concat()].concat()).await.1;
        let message = desk.read(&desk.robin, id).await.messages.remove(0);
        assert_eq!((&*message.body, message.attachments.len()), ("Failed", 3));
        for attachment in message.attachments {
            let file = files::download(&desk.portal, &desk.robin, attachment.id).await.unwrap();
            assert_eq!(file.content, b"Gr\xfc\xdfe\r\n", "{sender} {}", attachment.id);
        }
    }
}

#[sqlx::test(migrations = false)]
async fn outlooks_logo_is_kept_once_and_a_signature_never(db: PgPool) {
    let desk = Desk::new(db).await;
    let parts = "Content-Type: multipart/mixed; boundary=b\n\n--b\n\nHello\n\
        --b\nContent-Type: image/png; name=image001.png\nContent-ID: <a>\n\nLogo\n\
        --b\nContent-Type: application/pkcs7-signature; name=smime.p7s\n\nSigned\n--b--\n";
    let id = desk.mail(KIM, format!("Message-ID: <1@far.test>\n{parts}")).await.1;
    desk.mail(KIM, format!("References: <1@far.test>\n{parts}")).await;
    let messages = desk.read(&desk.robin, id).await.messages;
    assert_eq!(Vec::from_iter(messages.iter().map(|message| message.attachments.len())), [1, 0]);
}
