//! What a consultant forwards, and what a user pastes.

use purser_desk::inbound::MailOutcome::*;

use super::*;

const ADA: &str = "ada@example.org";
const ROBIN: &str = "robin@example.org";

fn inline(from: &str, text: &str) -> String {
    format!(
        "Subject: Fwd: It fails\n\nA pest\n\n---- Forwarded message ----\nFrom: {from}\nSubject: Re: It fails\n\n{text}"
    )
}

fn enclosed(from: &str, text: &str) -> String {
    format!(
        "Content-Type: multipart/mixed; boundary=b\n\n--b\n\nA pest\n--b\nContent-Type: message/rfc822\n\nFrom: {from}\n\n{text}\n--b--\n"
    )
}

#[sqlx::test(migrations = false)]
async fn the_remark_above_a_forward_is_a_note_however_it_finds_its_ticket(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { ada, robin, wren, .. } = &desk;
    for forward in [inline, enclosed] {
        for way in 0..4 {
            let id = desk.ask(ada, json!({})).await;
            let [_, adas_letter] = desk.last_headers().await;
            desk.change(wren, id, json!({ "assignee": "robin" })).await.unwrap();
            let [robins_address, _] = desk.last_headers().await;
            let (from, header) = match way {
                0 => (ROBIN, format!("References: <{adas_letter}@hpc.test>")),
                1 => (ROBIN, format!("To: {robins_address}")),
                2 => ("robin@home.test", format!("References: <{adas_letter}@hpc.test>")),
                _ => ("robin@home.test", format!("To: {robins_address}")),
            };
            let text = format!("Job {id}");
            assert_eq!(
                desk.mail(from, format!("{header}\n{}", forward(ADA, &text))).await,
                (Added, id)
            );
            assert_eq!(desk.bodies(ada, id).await, ["Since Monday", &text]);
            assert_eq!(desk.bodies(robin, id).await, ["Since Monday", &text, "A pest"]);
            let letters = desk.letters().await;
            assert!(
                letters.iter().all(|letter| letter.0 == ROBIN || !letter.1.contains("pest")),
                "{way}: {letters:?}"
            );
        }
    }
}

#[sqlx::test(migrations = false)]
async fn a_third_partys_mail_and_a_forward_that_cannot_be_parted_stay_with_the_desk(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { ada, robin, wren, .. } = &desk;
    let id = desk.ask(ada, json!({})).await;
    desk.change(wren, id, json!({ "assignee": "robin" })).await.unwrap();
    let [address, _] = desk.last_headers().await;
    for forward in
        [inline("bob@example.org", "Mine too"), "Subject: Fwd: A\n\nOdd\n> Hm".to_owned()]
    {
        assert_eq!(desk.mail(ROBIN, format!("To: {address}\n{forward}")).await, (Added, id));
    }
    assert_eq!(desk.bodies(robin, id).await[1..], ["Mine too", "A pest", "Odd\n> Hm"]);
    assert_eq!(desk.bodies(ada, id).await, ["Since Monday"]);
    assert_eq!((desk.recipients().await, desk.view(TicketView::Open).await), (vec![], vec![id]));
}

#[sqlx::test(migrations = false)]
async fn a_pasted_mail_and_the_question_below_it_are_mailed_and_found(db: PgPool) {
    let desk = Desk::new(db).await;
    let id = desk.ask(&desk.ada, json!({})).await;
    desk.say(&desk.robin, id, "Which job?").await;
    let [address, _] = desk.last_headers().await;
    let new = "This one:\n\nFrom: help@hpc.test\nDate: Monday\nSubject: Slurm Job_id=7 Failed\n\nWhat is a walrus?";
    let history = "From: Purser\nSent: Monday\n\nrobin wrote:\n\nWhich job?";
    desk.mail(ADA, format!("To: {address}\n\n{new}\n\n{history}")).await;
    let message = desk.read(&desk.robin, id).await.messages.pop().unwrap();
    assert_eq!((&*message.body, message.quoted.as_deref()), (new, Some(history)));
    assert!(desk.letters().await[0].1.contains("walrus"));
    assert_eq!(desk.find(&desk.robin, json!({ "q": "walrus" })).await, [id]);
}
