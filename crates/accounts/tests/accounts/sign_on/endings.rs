//! What ends with a password, an identity, a role or an account.

use purser_accounts::sign_in::{identities, passwords};
use purser_accounts::tokens;
use purser_ledger::clusters;
use purser_ledger::members::roster::Part;
use purser_ledger::members::{class_list, roster};
use purser_office::staff;
use purser_planning::reservations::feed;
use purser_platform::{Actor, settings};
use serde_json::json;
use sqlx::PgPool;

use super::*;

/// Whether `ending` leaves Ada's token, and her calendar.
async fn survivors(centre: &Centre, ending: impl Future) -> [bool; 2] {
    let (portal, ada) = (&centre.portal, &centre.person("ada", &[]).await);
    let token = tokens::create(portal, ada, "ada", "script").await.unwrap().token;
    feed::new_address(portal, ada).await.unwrap();
    ending.await;
    [tokens::authenticate(portal, &token).await.is_ok(), centre.count("calendar_feeds").await == 1]
}

#[sqlx::test(migrations = false)]
async fn tokens_end_with_a_reset_a_removal_or_a_disconnection(db: PgPool) {
    let centre = &Centre::empty(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let by_link = || centre.with_password("ada", &[]);
    assert_eq!(survivors(centre, by_link()).await, [true; 2], "a first password");
    assert_eq!(survivors(centre, by_link()).await, [false; 2]);
    let removal = async { passwords::remove(portal, admin, "ada").await.unwrap() };
    assert_eq!(survivors(centre, removal).await, [false; 2]);

    let by_mail = async {
        settings::set(portal, admin, "mail", "on").await.unwrap();
        centre.change_person("ada", json!({ "email": "ada@example.edu" })).await.unwrap();
        links::ask_for_reset(portal, "ada", None).await.unwrap();
        let secret = sqlx::query_scalar("select split_part(link, '/', -1) from outbox_links");
        let secret: String = secret.fetch_one(&centre.db).await.unwrap();
        links::redeem(portal, &secret, "", PASSWORD).await.unwrap();
    };
    assert_eq!(survivors(centre, by_mail).await, [false; 2]);

    let disconnection = async {
        let claims = json!({ "sub": "1", "email": "ada@example.edu", "email_verified": true });
        let claims = serde_json::from_value(claims).unwrap();
        identities::sign_in(portal, admin, &provider(), &claims).await.unwrap();
        identities::disconnect(portal, admin, 1).await.unwrap();
    };
    assert_eq!(survivors(centre, disconnection).await, [false; 2]);
    let disabling = async { staff::retire(portal, admin, "ada", true).await.unwrap() };
    assert_eq!(survivors(centre, disabling).await, [false; 2]);
    portal.close().await;
}

#[sqlx::test(migrations = false)]
async fn a_former_admin_keeps_no_way_into_other_peoples_accounts(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, boss) =
        (&centre.portal, &centre.person("boss", &[Role::Admin, Role::Helpdesk]).await);
    centre.person("ada", &[]).await;
    let made = async |user| tokens::create(portal, boss, user, "script").await.unwrap().token;
    let all = [
        made("ada").await,
        made("boss").await,
        clusters::new_token(portal, boss, CLUSTER).await.unwrap(),
    ];
    let link = links::for_user(portal, boss, "ada").await.unwrap();
    for (roles, expected) in
        [(json!(["admin"]), [true; 4]), (json!([]), [false, false, true, true])]
    {
        centre.change_person("boss", json!({ "roles": roles })).await.unwrap();
        let mut working = vec![links::purpose(portal, &link).await.unwrap().is_some()];
        for token in &all {
            working.push(tokens::authenticate(portal, token).await.is_ok());
        }
        assert_eq!(working, expected);
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn what_an_admin_made_and_what_that_made_end_with_their_password(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, boss) = (&centre.portal, &centre.person("boss", &[Role::Admin]).await);
    centre.person("ada", &[]).await;
    let first = tokens::create(portal, boss, "ada", "first").await.unwrap().token;
    let as_ada = tokens::authenticate(portal, &first).await.unwrap();
    let second = tokens::create(portal, &as_ada, "ada", "second").await.unwrap().token;
    let link = links::for_user(portal, boss, "ada").await.unwrap();
    passwords::remove(portal, &centre.admin, "boss").await.unwrap();
    for token in [first, second] {
        assert_eq!(code(tokens::authenticate(portal, &token).await), "not_signed_in");
    }
    assert!(links::purpose(portal, &link).await.unwrap().is_none());
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn invitations_and_waiting_mail_end_with_the_part_that_gave_them(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    centre.allocate("astro", 100).await;
    roster::add_member(portal, admin, "astro", "lea", true).await.unwrap();
    let people: [Actor; 2] =
        [centre.person("lea", &[]).await, centre.person("max", &[Role::Manager]).await];
    for (user, topic, link) in
        [(&people[0], "spending", "/allocations/1"), (&people[1], "request", "/requests/1")]
    {
        class_list::enrol(portal, user, "astro", &format!("{}2@example.org", user.name))
            .await
            .unwrap();
        let told = "with told as (insert into notices (user_id, topic, key, subject, body, link, created_at)
                values ($1, $2, '', to_jsonb(text 'News'), to_jsonb(text ''), $3, now()))
            insert into outbox (recipient, user_id, subject, body, link, created_at) values ('', $1, 'News', '', $3, now())";
        sqlx::query(told).bind(user.id.0).bind(topic).bind(link).execute(&centre.db).await.unwrap();
    }
    let left = async || {
        let mail = [
            centre.count("notices where awaits_mail").await,
            centre.count("outbox where state = 'waiting'").await,
        ];
        (centre.count("invitations").await, mail)
    };
    roster::set_part(portal, admin, "astro", "lea", Part::Delegate).await.unwrap();
    assert_eq!(left().await, (2, [2, 2]));
    roster::remove(portal, admin, "astro", "lea").await.unwrap();
    assert_eq!(left().await, (1, [1, 1]));
    centre.change_person("max", json!({ "roles": ["helpdesk"] })).await.unwrap();
    assert_eq!(left().await, (0, [0, 0]));
    centre.finish().await;
}
