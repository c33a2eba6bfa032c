//! Guesses are limited, and lock nobody else out.

use std::net::IpAddr;

use purser_accounts::sign_in;
use purser_accounts::sign_in::Origin;
use purser_platform::settings;
use serde_json::json;
use sqlx::PgPool;

use super::*;

fn client(number: u8) -> Option<IpAddr> {
    Some([192, 0, 2, number].into())
}

#[sqlx::test(migrations = false)]
async fn a_busy_address_gets_fewer_guesses_and_still_signs_in(db: PgPool) {
    let centre = Centre::empty(db).await;
    let portal = &centre.portal;
    settings::set(portal, &centre.admin, "mail", "on").await.unwrap();
    centre.with_password("ada", &[]).await;
    centre.change_person("ada", json!({ "email": "ada@example.edu" })).await.unwrap();
    for _ in 0..210 {
        links::ask_for_reset(portal, "nobody", client(1)).await.unwrap();
    }
    let attempt = async |name, password| {
        centre.who(sign_in::with_password(portal, name, password, client(1)).await).await
    };
    for expected in ["invalid_field", "invalid_field", "invalid_field", "too_many_attempts"] {
        assert_eq!(attempt("bo", "a guess").await, expected);
    }
    assert_eq!(attempt("ada", PASSWORD).await, "ada");
    for _ in 0..2 {
        links::ask_for_reset(portal, "ada", client(1)).await.unwrap();
        assert_eq!(centre.count("outbox").await, 1);
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn guesses_at_a_name_do_not_lock_its_owner_out(db: PgPool) {
    let centre = Centre::empty(db).await;
    let portal = &centre.portal;
    let mark = centre.with_password("ada", &[]).await.browser_mark(portal).await.unwrap();
    let attempt = async |password, number, mark: Option<&str>| {
        let origin = Origin::Browser { address: client(number), mark };
        centre.who(sign_in::with_password(portal, "ada", password, origin).await).await
    };
    let guess_from = async |number| {
        for _ in 0..40 {
            attempt("a guess", number, None).await;
        }
    };
    guess_from(1).await;
    assert_eq!(attempt(PASSWORD, 1, Some("made up")).await, "too_many_attempts");
    assert_eq!(attempt(PASSWORD, 9, None).await, "ada");
    guess_from(2).await;
    guess_from(3).await;
    assert_eq!(attempt(PASSWORD, 9, None).await, "too_many_attempts");
    assert_eq!(attempt(PASSWORD, 1, mark.as_deref()).await, "ada");
    centre.finish().await;
}
