use purser_accounts::sign_in;
use purser_accounts::sign_in::identities;
use purser_accounts::sign_in::policy::Rules;
use serde_json::{Value, json};
use sqlx::PgPool;

use super::*;

async fn vouched(centre: &Centre, provider: &Provider, claims: Value) -> Result<SignedIn> {
    let claims = serde_json::from_value(claims).unwrap();
    identities::sign_in(&centre.portal, &centre.admin, provider, &claims).await
}

async fn sign_on(centre: &Centre, provider: &Provider, claims: Value) -> String {
    centre.who(vouched(centre, provider, claims).await).await
}

fn named(subject: &str, name: &str) -> Value {
    json!({ "sub": subject, "preferred_username": name })
}

#[sqlx::test(migrations = false)]
async fn a_name_counts_once_and_the_subject_ever_after(db: PgPool) {
    let (centre, provider) = (Centre::empty(db).await, &provider());
    centre.person("ada", &[]).await;
    for (subject, name, expected) in [
        ("1", "Ada", "ada"),
        ("1", "renamed", "ada"),
        ("2", "ada", "name_is_taken"),
        ("3", "Newcomer", "newcomer"),
        ("4", "Scheduler@lab", "no_user_name"),
        ("5", "(system)", "no_user_name"),
        ("6", "two words", "no_user_name"),
    ] {
        assert_eq!(sign_on(&centre, provider, named(subject, name)).await, expected, "{name}");
    }
    let elsewhere = Provider { issuer: "https://other.example".to_owned(), ..provider.clone() };
    assert_eq!(sign_on(&centre, &elsewhere, named("1", "bo")).await, "bo");

    let (portal, admin) = (&centre.portal, &centre.admin);
    let session = vouched(&centre, provider, named("1", "ada")).await;
    let identity = identities::list(portal, admin, "ada").await.unwrap()[0].id;
    identities::disconnect(portal, admin, identity).await.unwrap();
    assert_eq!(centre.who(session).await, "not_signed_in");
    assert_eq!(sign_on(&centre, provider, named("2", "ada")).await, "ada");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_claim_needs_its_ending_and_a_site_can_refuse_newcomers(db: PgPool) {
    let centre = Centre::empty(db).await;
    centre.person("ada", &[]).await;
    let (claim, suffix) = ("eppn".to_owned(), Some("@example.edu".to_owned()));
    let provider = &Provider { claim, suffix, creates_users: false, ..provider() };
    for (eppn, expected) in [
        (json!("ada@other.edu"), "no_user_name"),
        (json!("ada@example.edu.other.org"), "no_user_name"),
        (json!("ada"), "no_user_name"),
        (json!("@example.edu"), "no_user_name"),
        (json!("ééééééé."), "no_user_name"),
        (json!(["ada@example.edu", "bo@example.edu"]), "no_user_name"),
        (json!(["bo@example.edu"]), "unknown_user"),
        (json!("bo@example.edu"), "unknown_user"),
        (json!("ada@Example.EDU"), "ada"),
    ] {
        let claims = json!({ "sub": "1", "eppn": eppn, "preferred_username": "ada" });
        assert_eq!(sign_on(&centre, provider, claims).await, expected, "{eppn}");
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn an_address_links_accounts_only_if_both_sides_have_verified_it(db: PgPool) {
    let (centre, provider) = (Centre::empty(db).await, &provider());
    let mailbox = |subject: &str, name: &str, verified: Value| json!({ "sub": subject, "email": format!("{name}@example.edu"), "email_verified": verified });
    for (name, address) in [("ada", "ada"), ("twin1", "twins"), ("twin2", "twins")] {
        centre.person(name, &[]).await;
        let address = json!({ "email": format!("{address}@example.edu") });
        centre.change_person(name, address).await.unwrap();
    }
    links::invite(&centre.portal, &centre.admin, "bo", "bo@example.edu").await.unwrap();
    let (claim, suffix) = ("email".to_owned(), Some("@example.edu".to_owned()));
    let by_address = &Provider { claim, suffix, ..provider.clone() };
    for (provider, claims, expected) in [
        (provider, mailbox("1", "ada", json!(false)), "no_user_name"),
        (provider, mailbox("1", "ada", Value::Null), "no_user_name"),
        (by_address, mailbox("1", "ada", json!(false)), "no_user_name"),
        (provider, mailbox("2", "bo", json!(true)), "no_user_name"),
        (provider, mailbox("3", "twins", json!(true)), "no_user_name"),
        (provider, mailbox("1", "ada", json!(true)), "ada"),
        (by_address, mailbox("4", "cy", json!(true)), "cy"),
    ] {
        assert_eq!(sign_on(&centre, provider, claims.clone()).await, expected, "{claims}");
    }
    let unverified = json!({ "sub": "5", "preferred_username": "eve", "email": "ada@example.edu" });
    assert_eq!(sign_on(&centre, provider, unverified).await, "eve");
    assert!(!centre.record_of("eve").await.email_verified);
    assert!(centre.record_of("cy").await.email_verified);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_name_alone_opens_no_account_with_a_password_or_a_role(db: PgPool) {
    let (centre, provider) = (Centre::empty(db).await, &provider());
    let (portal, admin) = (&centre.portal, &centre.admin);
    purser_platform::settings::set(portal, admin, "mail", "on").await.unwrap();
    centre.with_password("lea", &[]).await;
    centre.person("boss", &[Role::Admin]).await;
    for name in ["lea", "boss"] {
        centre
            .change_person(name, json!({ "email": format!("{name}@example.edu") }))
            .await
            .unwrap();
        let claims = |mailbox: &str, verified: bool| json!({ "sub": name, "preferred_username": name, "email": format!("{mailbox}@example.edu"), "email_verified": verified });
        for refused in [named(name, name), claims("eve", true), claims(name, false)] {
            assert_eq!(sign_on(&centre, provider, refused).await, "not_connected", "{name}");
        }
        for _ in 0..2 {
            assert_eq!(sign_on(&centre, provider, claims(name, true)).await, name);
        }
        let told =
            format!("outbox where recipient = '{name}@example.edu' and subject like '%Campus'");
        assert_eq!(centre.count(&told).await, 1);
    }
    assert_eq!(sign_on(&centre, provider, named("3", "newcomer")).await, "newcomer");
    assert_eq!(centre.count("notices where topic = 'account'").await, 2);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn switching_passwords_off_closes_every_local_way_in(db: PgPool) {
    let (centre, provider) = (Centre::empty(db).await, &provider());
    let (portal, system) = (&centre.portal, &centre.admin);
    let off = Rules { local_sign_in: Some(false), staff_totp: None };
    let (session, boss) =
        (centre.with_password("ada", &[]).await, centre.person("boss", &[Role::Admin]).await);
    let link = links::for_user(portal, system, "ada").await.unwrap();
    assert_eq!(code(policy::set_rules(portal, &boss, off).await), "no_provider");
    policy::set_provider(portal, system, provider, Some("secret")).await.unwrap();
    assert_eq!(code(policy::set_rules(portal, &boss, off).await), "would_lock_out");
    centre.change_person("boss", json!({ "email": "boss@example.edu" })).await.unwrap();
    let claims = json!({ "sub": "1", "email": "boss@example.edu", "email_verified": true });
    let signed_on = vouched(&centre, provider, claims).await;
    policy::set_rules(portal, &boss, off).await.unwrap();

    assert_eq!(centre.who(signed_on).await, "boss");
    assert_eq!(centre.who(Ok(session)).await, "not_signed_in");
    assert_eq!(code(links::redeem(portal, &link, "", PASSWORD).await), "invalid_field");
    for refused in [
        sign_in::with_password(portal, "ada", PASSWORD, None).await.map(drop),
        links::for_user(portal, system, "ada").await.map(drop),
        links::ask_for_reset(portal, "ada", None).await,
    ] {
        assert_eq!(code(refused), "local_sign_in_is_off");
    }
    assert_eq!(code(policy::remove_provider(portal, &boss).await), "would_lock_out");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_client_secret_never_goes_to_another_issuer(db: PgPool) {
    let centre = Centre::empty(db).await;
    let (portal, system) = (&centre.portal, &centre.admin);
    let keeps_secret = async |issuer: &str, secret| {
        let provider = Provider { issuer: issuer.to_owned(), ..provider() };
        policy::set_provider(portal, system, &provider, secret).await?;
        policy::get(portal, system).await.map(|policy| policy.has_client_secret)
    };
    assert!(keeps_secret("https://a.example", Some("secret")).await.unwrap());
    assert!(keeps_secret("https://a.example", None).await.unwrap());
    assert_eq!(code(keeps_secret("https://b.example", None).await), "secret_would_be_lost");
    assert!(!keeps_secret("https://b.example", Some("")).await.unwrap());
    for issuer in ["http://a.example", "a.example", "ftp://a.example", ""] {
        assert_eq!(code(keeps_secret(issuer, None).await), "invalid_field", "{issuer}");
    }
    centre.finish().await;
}
