//! Tests how notices become mail: the site's switch, the preferences and the digest.

use chrono::Duration;
use purser_office::{mail_delivery, staff};
use purser_platform::mail;
use purser_platform::mail::switch;
use purser_platform::mail::switch::MailSwitch;
use purser_platform::notices::preferences;
use purser_platform::notices::preferences::Delivery;
use purser_testing::relay::Relay;

use super::*;

impl Team {
    pub async fn switch_on(&self, drop_waiting: bool) {
        let Centre { portal, admin, .. } = &self.centre;
        let seen = Some(switch::preview(portal, admin).await.unwrap().fingerprint);
        switch::set(portal, admin, &MailSwitch { on: true, seen, drop_waiting }).await.unwrap();
    }

    /// The recipient and subject of all that goes out now.
    pub async fn mailed(&self, relay: &Relay) -> Vec<String> {
        self.upkeep().await;
        mail_delivery::deliver(&self.centre.portal, &relay.mailer).await.unwrap();
        let summary = |message: &String| {
            let header = |name| message.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            format!("{}: {}", header("To: ").trim_end_matches("@example.org"), header("Subject: "))
        };
        relay.take().iter().map(summary).collect()
    }
}

#[sqlx::test(migrations = false)]
async fn mail_stays_off_until_an_admin_has_seen_what_would_go_out(db: PgPool) {
    let team = Team::new(db).await;
    let Centre { portal, admin, .. } = &team.centre;
    let on = async |seen| {
        switch::set(portal, admin, &MailSwitch { on: true, seen, drop_waiting: false }).await
    };
    assert_eq!(code(on(None).await), "no_mail_server");
    let relay = Relay::start(portal).await;
    team.be_refused(1, "ada", "bio").await;
    assert_eq!(team.mailed(&relay).await, [""; 0]);

    let preview = switch::preview(portal, admin).await.unwrap();
    assert_eq!((preview.total, &*preview.messages[0].to), (1, "ada@example.org"));
    assert_eq!(code(on(None).await), "preview_not_seen");
    team.be_refused(2, "bob", "bio").await;
    assert_eq!(code(on(Some(preview.fingerprint)).await), "preview_not_seen");
    assert!(!mail::is_on(portal).await.unwrap());

    team.switch_on(false).await;
    let backlog = ["ada: Job 1 was refused in bio", "bob: Job 2 was refused in bio"];
    assert_eq!(team.mailed(&relay).await, backlog);
    assert_eq!(team.mailed(&relay).await, [""; 0]);

    switch::set(portal, admin, &MailSwitch::default()).await.unwrap();
    team.be_refused(3, "ada", "chem").await;
    team.switch_on(true).await;
    team.be_refused(4, "bob", "chem").await;
    assert_eq!(team.mailed(&relay).await, ["bob: Job 4 was refused in chem"]);
    assert_eq!(team.told(&team.ada, Topic::Refusal).await.len(), 2);
    team.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn people_choose_at_once_daily_or_never(db: PgPool) {
    let team = Team::new(db).await;
    let Team { centre, grace, ada, bob } = &team;
    let relay = Relay::start(&centre.portal).await;
    team.switch_on(false).await;
    for (person, delivery) in [(ada, Delivery::Daily), (bob, Delivery::Never)] {
        preferences::set(&centre.portal, person, &[(Topic::Refusal, delivery)].into())
            .await
            .unwrap();
    }
    centre.set_clock(day(100) + Duration::hours(7));
    team.be_refused(1, "ada", "astro").await;
    team.be_refused(2, "ada", "bio").await;
    team.be_refused(3, "bob", "astro").await;
    assert_eq!(team.mailed(&relay).await, ["grace: Job 1 was refused in astro"]);
    assert_eq!(team.told(bob, Topic::Refusal).await.len(), 1);
    assert_eq!(team.told(grace, Topic::Refusal).await, ["2 jobs were refused in astro"]);

    centre.set_clock(day(101) + Duration::minutes(359));
    assert_eq!(team.mailed(&relay).await, [""; 0]);
    centre.set_clock(day(101) + Duration::hours(6));
    team.be_refused(4, "ada", "chem").await;
    assert_eq!(team.mailed(&relay).await, ["ada: Your daily digest: 2 notices"]);
    centre.set_clock(day(101) + Duration::hours(23));
    assert_eq!(team.mailed(&relay).await, [""; 0]);
    centre.set_clock(day(102) + Duration::hours(9));
    assert_eq!(team.mailed(&relay).await, ["ada: Your daily digest: 1 notice"]);
    team.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_digest_comes_in_the_centres_own_morning(db: PgPool) {
    let team = Team::new(db).await;
    let (centre, relay) = (&team.centre, Relay::start(&team.centre.portal).await);
    team.switch_on(false).await;
    centre.apply("timezone = \"America/Los_Angeles\"").await;
    for (person, delivery) in [(&team.ada, Delivery::Daily), (&team.grace, Delivery::Never)] {
        let choice = [(Topic::Refusal, delivery)].into();
        preferences::set(&centre.portal, person, &choice).await.unwrap();
    }
    centre.set_clock(day(100) + Duration::hours(20));
    team.be_refused(1, "ada", "astro").await;

    // In April, 06:00 there is 13:00 UTC.
    centre.set_clock(day(101) + Duration::hours(13) - Duration::minutes(1));
    assert_eq!(team.mailed(&relay).await, [""; 0]);
    centre.set_clock(day(101) + Duration::hours(13));
    assert_eq!(team.mailed(&relay).await, ["ada: Your daily digest: 1 notice"]);
    team.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn nothing_goes_to_an_unverified_address_or_a_disabled_user(db: PgPool) {
    let team = Team::new(db).await;
    let Centre { portal, admin, .. } = &team.centre;
    let relay = Relay::start(portal).await;
    team.switch_on(false).await;
    team.sql("update users set email_verified = false where name = 'ada'").await;
    team.be_refused(1, "ada", "astro").await;
    team.be_refused(2, "bob", "astro").await;
    assert_eq!(team.centre.count("outbox").await, 2);

    // Their letters are in the outbox already.
    staff::retire(portal, admin, "bob", true).await.unwrap();
    team.sql("update users set email = 'new@example.org' where name = 'grace'").await;
    assert_eq!(team.mailed(&relay).await, [""; 0]);
    team.be_refused(3, "bob", "bio").await;
    team.be_refused(4, "grace", "bio").await;
    assert_eq!(team.mailed(&relay).await, ["new: Job 4 was refused in bio"]);
    team.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_mailed_notice_gives_its_moments_in_the_readers_zone(db: PgPool) {
    let team = Team::new(db).await;
    let portal = &team.centre.portal;
    let relay = Relay::start(portal).await;
    team.switch_on(false).await;
    purser_accounts::people::zone::choose(portal, &team.ada, "Asia/Tokyo").await.unwrap();
    team.sql(
        r#"insert into notices (user_id, topic, key, subject, body, link, created_at)
        select id, 'maintenance', 'k', '"Down"', '{"at": "2030-03-01T23:00:00Z"}', '/status', '2100-01-01'
        from users where name in ('ada', 'bob')"#,
    )
    .await;
    team.upkeep().await;
    mail_delivery::deliver(portal, &relay.mailer).await.unwrap();
    let letters = relay.take();
    for (to, moment) in [("ada@", "2 Mar 2030, 08:00 JST"), ("bob@", "1 Mar 2030, 23:00 UTC")] {
        assert!(
            letters.iter().any(|letter| letter.contains(to) && letter.contains(moment)),
            "{letters:?}"
        );
    }
    team.centre.finish().await;
}
