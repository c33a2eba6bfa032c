//! The outbox, when the mail server objects and when several servers empty it.

use chrono::Duration;
use futures_util::future::join_all;
use purser_office::mail_delivery;
use purser_platform::mail::outbox::{LetterState, ListedLetter};
use purser_platform::mail::{outbox, switch};
use purser_testing::relay::{GREETING, Relay};

use super::*;

const SECRET: &str = "0123456789abcdef";

impl Team {
    /// Queues a letter the way an invitation is queued.
    async fn write_to(&self, name: &str, subject: &str) {
        let insert = "insert into outbox (recipient, subject, body, link, created_at)
            values ($1 || '@example.org', $2, 'Come in', '/welcome/' || $3, $4)";
        let insert = sqlx::query(insert).bind(name).bind(subject).bind(SECRET);
        insert.bind(self.centre.portal.now()).execute(&self.centre.db).await.unwrap();
    }

    /// Newest first.
    async fn letters(&self) -> Vec<ListedLetter> {
        let Centre { portal, admin, .. } = &self.centre;
        outbox::list(portal, admin, &Default::default(), &Paging::default()).await.unwrap().items
    }

    async fn stored_secrets(&self) -> i64 {
        self.centre.count(&format!("outbox where outbox::text like '%{SECRET}%'")).await
    }
}

#[sqlx::test(migrations = false)]
async fn a_letter_waits_out_an_outage_with_ever_longer_pauses(db: PgPool) {
    let team = Team::new(db).await;
    let centre = &team.centre;
    let relay = Relay::start(&centre.portal).await;
    team.switch_on(false).await;
    team.write_to("cy", "Welcome").await;
    let mut pauses = Vec::new();
    for objection in [("@", "530 not now"), (GREETING, "554 not now")].repeat(5) {
        relay.object(Some(objection));
        let trouble = mail_delivery::deliver(&centre.portal, &relay.mailer).await.unwrap();
        assert!(trouble.unwrap().contains("not now"));
        assert_eq!(mail_delivery::deliver(&centre.portal, &relay.mailer).await.unwrap(), None);
        let next = team.letters().await[0].next_attempt_at.unwrap();
        pauses.push((next - centre.portal.now()).num_seconds());
        centre.set_clock(next);
    }
    assert_eq!(pauses, [5, 10, 20, 40, 80, 160, 320, 640, 900, 900]);
    relay.object(None);
    assert_eq!(team.mailed(&relay).await, ["cy: Welcome"]);
    team.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_secret_is_shown_to_nobody_and_kept_no_longer_than_needed(db: PgPool) {
    let team = Team::new(db).await;
    let Centre { portal, admin, .. } = &team.centre;
    let relay = Relay::start(portal).await;
    team.write_to("cy", "Welcome").await;
    team.write_to("di", "Welcome\r\nBcc: eve@example.org").await;
    let preview = switch::preview(portal, admin).await.unwrap();
    assert!(preview.total == 2 && !format!("{preview:?}").contains(SECRET));

    team.switch_on(false).await;
    relay.object(Some(("cy@", "554 we distrust /welcome/0123456789abcdef")));
    mail_delivery::deliver(portal, &relay.mailer).await.unwrap();
    let [sent] = &relay.take()[..] else { panic!("one refusal must not hold up the other") };
    assert!(sent.contains(&format!("/welcome/{SECRET}\n")) && !sent.contains("\nBcc:"), "{sent}");
    let letters = team.letters().await;
    assert_eq!((letters[0].state, letters[1].state), (LetterState::Sent, LetterState::Refused));
    assert!(letters[1].error.as_ref().unwrap().ends_with("we distrust /welcome/…"));
    assert_eq!(team.stored_secrets().await, 1);

    relay.object(None);
    assert_eq!(team.mailed(&relay).await, [""; 0]);
    assert_eq!(outbox::retry(portal, admin).await.unwrap(), 1);
    assert_eq!(team.mailed(&relay).await, ["cy: Welcome"]);

    team.write_to("ed", "Too late").await;
    team.centre.set_clock(day(100) + Duration::days(7));
    assert_eq!((team.mailed(&relay).await.len(), team.stored_secrets().await), (0, 0));
    team.centre.set_clock(day(130));
    team.upkeep().await;
    assert_eq!(team.centre.count("outbox").await, 0);
    team.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn several_servers_send_each_letter_once(db: PgPool) {
    let team = Team::new(db).await;
    let relay = Relay::start(&team.centre.portal).await;
    team.switch_on(false).await;
    for number in 0..12 {
        team.write_to(&format!("user{number}"), "Welcome").await;
    }
    let servers = team.centre.servers(3).await;
    let rounds = servers.iter().map(|server| mail_delivery::deliver(&server.portal, &relay.mailer));
    assert!(join_all(rounds).await.into_iter().all(|outage| outage.unwrap().is_none()));
    assert_eq!(relay.take().len(), 12);
    assert_eq!(team.centre.count("outbox where state = 'sent' and attempts = 1").await, 12);
    join_all(servers.into_iter().map(Centre::finish)).await;
    team.centre.finish().await;
}
