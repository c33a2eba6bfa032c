//! Links, passwords and tokens.

use chrono::Duration;
use purser_accounts::sign_in::{links, passwords};
use purser_accounts::{people, sign_in, tokens};
use purser_domain::Role;
use purser_ledger::clusters;
use purser_ledger::ledger::report::report_runs;
use purser_office::staff;
use purser_testing::*;
use sqlx::PgPool;

const PASSWORD: &str = "a long enough phrase";

async fn with_password(centre: &Centre, name: &str) -> sign_in::SignedIn {
    centre.person(name, &[]).await;
    let link = links::for_user(&centre.portal, &centre.admin, name).await.unwrap();
    links::redeem(&centre.portal, &link, "", PASSWORD).await.unwrap()
}

#[sqlx::test(migrations = false)]
async fn the_first_link_makes_one_admin(db: PgPool) {
    let centre = Centre::empty(db).await;
    let portal = &centre.portal;
    let link = links::for_first_admin(portal, &centre.admin).await.unwrap().unwrap();
    assert_eq!(code(links::redeem(portal, &link, "ada", "short").await), "invalid_field");
    let ada = links::redeem(portal, &link, "ada", PASSWORD).await.unwrap();
    assert_eq!(ada.actor(portal).await.unwrap().roles(), [Role::Admin]);
    assert!(links::redeem(portal, &link, "eve", PASSWORD).await.is_err());
    assert_eq!(links::for_first_admin(portal, &centre.admin).await.unwrap(), None);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_link_ends_with_its_week_or_with_a_newer_one(db: PgPool) {
    let centre = Centre::empty(db).await;
    centre.person("ada", &[]).await;
    let issue = async || links::for_user(&centre.portal, &centre.admin, "ada").await.unwrap();
    let works = async |link| links::purpose(&centre.portal, link).await.unwrap().is_some();
    let (older, newer) = (issue().await, issue().await);
    assert_eq!((works(&older).await, works(&newer).await), (false, true));
    centre.set_clock(day(107));
    assert!(!works(&newer).await);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn guessing_is_stopped_for_a_quarter_of_an_hour(db: PgPool) {
    let centre = Centre::empty(db).await;
    with_password(&centre, "ada").await;
    let attempt =
        async |password| sign_in::with_password(&centre.portal, "Ada", password, None).await;
    for _ in 0..10 {
        assert_eq!(code(attempt("a guess").await), "invalid_field");
    }
    assert_eq!(code(attempt(PASSWORD).await), "too_many_attempts");
    centre.set_clock(day(100) + Duration::minutes(15));
    attempt(PASSWORD).await.unwrap();
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_new_password_ends_other_sessions(db: PgPool) {
    let centre = Centre::empty(db).await;
    let portal = &centre.portal;
    let elsewhere = with_password(&centre, "ada").await;
    let ada = elsewhere.actor(portal).await.unwrap();
    assert_eq!(
        code(passwords::change(portal, &ada, "wrong", "another long phrase").await),
        "invalid_field"
    );
    let here = passwords::change(portal, &ada, PASSWORD, "another long phrase").await.unwrap();
    assert_eq!(code(elsewhere.actor(portal).await), "not_signed_in");
    here.actor(portal).await.unwrap();
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn secrets_are_stored_hashed_and_only_the_owner_revokes_a_token(db: PgPool) {
    let centre = Centre::empty(db).await;
    let portal = &centre.portal;
    let (ada, bo) = (
        with_password(&centre, "ada").await.actor(portal).await.unwrap(),
        centre.person("bo", &[]).await,
    );
    let secret = tokens::create(portal, &ada, "ada", "script").await.unwrap().token;
    assert_eq!(tokens::authenticate(portal, &secret).await.unwrap().name, "ada");
    assert_eq!(centre.count(&format!("api_tokens where hash = sha256('{secret}')")).await, 1);
    assert_eq!(centre.count("users where password_hash like '$argon2id$%'").await, 1);

    let token = tokens::list(portal, &ada, "ada").await.unwrap()[0].id;
    assert_eq!(code(tokens::revoke(portal, &bo, token).await), "not_found");
    tokens::revoke(portal, &ada, token).await.unwrap();
    assert_eq!(code(tokens::authenticate(portal, &secret).await), "not_signed_in");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_retired_user_has_no_way_in(db: PgPool) {
    let centre = Centre::empty(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let session = with_password(&centre, "ada").await;
    let token = tokens::create(portal, admin, "ada", "script").await.unwrap().token;
    staff::retire(portal, admin, "ada", true).await.unwrap();
    assert_eq!(code(session.actor(portal).await), "not_signed_in");
    assert_eq!(code(tokens::authenticate(portal, &token).await), "not_signed_in");
    assert_eq!(code(sign_in::with_password(portal, "ada", PASSWORD, None).await), "invalid_field");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_schedulers_token_ends_with_its_revocation_or_its_cluster(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let user = people::make_scheduler(portal, admin, CLUSTER).await.unwrap();
    let token = tokens::create(portal, admin, &user, "agent").await.unwrap();
    let report = async || {
        let scheduler = tokens::authenticate(portal, &token.token).await?;
        report_runs(portal, &scheduler, CLUSTER, vec![job(1, 1).running()]).await
    };
    report().await.unwrap();
    let cluster = clusters::get(portal, admin, CLUSTER).await.unwrap().id;
    clusters::retire(portal, admin, cluster, true).await.unwrap();
    assert_eq!(code(report().await), "forbidden");
    tokens::revoke(portal, admin, token.id).await.unwrap();
    assert_eq!(code(report().await), "not_signed_in");
    centre.finish().await;
}
