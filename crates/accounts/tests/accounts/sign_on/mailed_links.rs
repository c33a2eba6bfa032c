use chrono::Duration;
use purser_accounts::people::email;
use purser_accounts::sign_in::identities;
use purser_platform::settings;
use serde_json::json;
use sqlx::PgPool;

use super::*;

async fn with_mail(db: PgPool) -> Centre {
    let centre = Centre::empty(db).await;
    settings::set(&centre.portal, &centre.admin, "mail", "on").await.unwrap();
    centre
}

/// Takes the outbox: each letter's recipient, and the secret of its link.
async fn letters(centre: &Centre) -> Vec<(String, String)> {
    let sql = "delete from outbox returning recipient,
        coalesce((select split_part(link, '/', -1) from outbox_links where letter_id = id), '')";
    sqlx::query_as(sql).fetch_all(&centre.db).await.unwrap()
}

async fn address_of(centre: &Centre, name: &str) -> (String, bool) {
    let person = centre.record_of(name).await;
    (person.email.unwrap_or_default(), person.email_verified)
}

#[sqlx::test(migrations = false)]
async fn an_address_counts_once_its_own_user_has_followed_the_link(db: PgPool) {
    let centre = with_mail(db).await;
    let portal = &centre.portal;
    let ada = centre.with_password("ada", &[]).await.actor(portal).await.unwrap();
    let eve = centre.person("eve", &[]).await;
    assert_eq!(
        code(email::propose(portal, &ada, "eve@example.edu", "a guess").await),
        "invalid_field"
    );
    for bad in ["", "ada", "a@b.org, c@d.org", "a@b.org\nBcc: c@d.org", "Ada <a@b.org>"] {
        assert_eq!(
            code(email::propose(portal, &ada, bad, PASSWORD).await),
            "invalid_field",
            "{bad}"
        );
    }
    email::propose(portal, &ada, "old@example.edu", PASSWORD).await.unwrap();
    let secret = &letters(&centre).await[0].1;
    assert_eq!(code(email::confirm(portal, &eve, secret).await), "not_found");
    assert_eq!(links::purpose(portal, secret).await.unwrap(), None);
    assert_eq!(address_of(&centre, "ada").await, ("old@example.edu".to_owned(), false));
    email::confirm(portal, &ada, secret).await.unwrap();

    email::propose(portal, &ada, "new@example.edu", PASSWORD).await.unwrap();
    assert_eq!(address_of(&centre, "ada").await, ("old@example.edu".to_owned(), true));
    email::confirm(portal, &ada, &letters(&centre).await[0].1).await.unwrap();
    assert_eq!(address_of(&centre, "ada").await, ("new@example.edu".to_owned(), true));
    assert_eq!(letters(&centre).await, [("old@example.edu".to_owned(), String::new())]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_reset_goes_only_to_a_verified_address_and_lasts_an_hour(db: PgPool) {
    let centre = with_mail(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let earlier_session = centre.with_password("ada", &[]).await;
    centre.change_person("ada", json!({ "email": "ada@example.edu" })).await.unwrap();
    centre.person("gone", &[]).await;
    centre
        .change_person("gone", json!({ "email": "g@example.edu", "retired": true }))
        .await
        .unwrap();
    links::invite(portal, admin, "unverified", "u@example.edu").await.unwrap();
    let claims = json!({ "sub": "1", "preferred_username": "sso", "email": "s@example.edu", "email_verified": true });
    identities::sign_in(portal, admin, &provider(), &serde_json::from_value(claims).unwrap())
        .await
        .unwrap();
    letters(&centre).await;

    let ask = async |who| {
        links::ask_for_reset(portal, who, None).await.unwrap();
        letters(&centre).await.pop()
    };
    for who in ["nobody", "gone", "unverified", "u@example.edu", "sso"] {
        assert_eq!(ask(who).await, None, "{who}");
    }
    let (to, stale) = ask("Ada").await.unwrap();
    assert_eq!(to, "ada@example.edu");
    centre.set_clock(portal.now() + Duration::hours(1));
    assert_eq!(links::purpose(portal, &stale).await.unwrap(), None);

    let to_old_address = ask("ADA@example.edu").await.unwrap().1;
    centre.change_person("ada", json!({ "email": "moved@example.edu" })).await.unwrap();
    assert_eq!(links::purpose(portal, &to_old_address).await.unwrap(), None);
    let secret = ask("ada").await.unwrap().1;
    assert_eq!(centre.who(Ok(earlier_session)).await, "ada");
    assert_eq!(centre.who(links::redeem(portal, &secret, "", PASSWORD).await).await, "ada");
    assert_eq!(centre.who(Ok(earlier_session)).await, "not_signed_in");

    for is_sent in [true, true, true, false] {
        assert_eq!(ask("ada").await.is_some(), is_sent);
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn an_invitation_is_a_first_sign_in_and_only_an_admin_sends_one(db: PgPool) {
    let centre = with_mail(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let manager = centre.person("manager", &[Role::Manager]).await;
    assert_eq!(code(links::invite(portal, &manager, "bo", "bo@example.edu").await), "forbidden");
    links::invite(portal, admin, "bo", "bo@example.edu").await.unwrap();
    let secret = &letters(&centre).await[0].1;
    assert_eq!(centre.who(links::redeem(portal, secret, "", PASSWORD).await).await, "bo");
    assert_eq!(code(links::invite(portal, admin, "bo", "eve@example.edu").await), "has_sign_in");
    assert_eq!(address_of(&centre, "bo").await, ("bo@example.edu".to_owned(), true));
    centre.finish().await;
}
