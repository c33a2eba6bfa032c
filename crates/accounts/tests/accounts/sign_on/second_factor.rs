use chrono::{DateTime, Duration};
use futures_util::future::join_all;
use purser_accounts::sign_in;
use purser_accounts::sign_in::policy::Rules;
use purser_accounts::sign_in::{SecondStep, passwords, totp};
use sqlx::PgPool;

use super::*;

/// The key of RFC 6238's examples, and two of their times with the last six digits of their codes.
const SECRET: &str = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ";
const EARLIER: (i64, &str) = (1_234_567_890, "005924");
const LATER: (i64, &str) = (2_000_000_000, "279037");

fn set_clock(centre: &Centre, seconds: i64) {
    centre.set_clock(DateTime::from_timestamp(seconds, 0).unwrap());
}

/// Ada's recovery codes. The clock is left at the later time.
async fn enrol(centre: &Centre) -> Vec<String> {
    set_clock(centre, EARLIER.0);
    let ada = centre.with_password("ada", &[]).await.actor(&centre.portal).await.unwrap();
    let enrol =
        async |password, code| totp::enrol(&centre.portal, &ada, password, SECRET, code).await;
    assert!(enrol("wrong", EARLIER.1).await.is_err() && enrol(PASSWORD, LATER.1).await.is_err());
    let enrolled = enrol(PASSWORD, EARLIER.1).await.unwrap();
    set_clock(centre, LATER.0);
    enrolled.recovery_codes
}

async fn password_only(centre: &Centre) -> SignedIn {
    sign_in::with_password(&centre.portal, "ada", PASSWORD, None).await.unwrap()
}

async fn pass(centre: &Centre, session: SignedIn, code: &str) -> String {
    centre.who(totp::pass(&centre.portal, session, code).await.map(|passed| passed.0)).await
}

#[sqlx::test(migrations = false)]
async fn each_code_works_once_however_many_send_it(db: PgPool) {
    let centre = Centre::empty(db).await;
    let recovery_codes = enrol(&centre).await;
    let session = password_only(&centre).await;
    assert_eq!(centre.who(Ok(session)).await, "not_signed_in");
    set_clock(&centre, LATER.0 + 60);
    assert_eq!(pass(&centre, session, LATER.1).await, "invalid_field");
    set_clock(&centre, LATER.0 + 30);
    for code in ["279 037", &recovery_codes[3].to_uppercase()] {
        let mut outcomes = join_all((0..3).map(|_| pass(&centre, session, code))).await;
        outcomes.sort();
        assert_eq!(outcomes, ["ada", "invalid_field", "invalid_field"]);
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn guessing_codes_is_stopped_whatever_the_password_does(db: PgPool) {
    let centre = Centre::empty(db).await;
    let recovery_code = &enrol(&centre).await[0];
    let session = password_only(&centre).await;
    for _ in 0..5 {
        assert_eq!(pass(&centre, session, "000000").await, "invalid_field");
    }
    assert_eq!(pass(&centre, password_only(&centre).await, LATER.1).await, "too_many_attempts");
    centre.set_clock(centre.portal.now() + Duration::minutes(15));
    assert_eq!(pass(&centre, session, recovery_code).await, "not_signed_in");
    assert_eq!(pass(&centre, password_only(&centre).await, recovery_code).await, "ada");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn neither_a_link_nor_a_new_key_gets_round_the_app(db: PgPool) {
    let centre = Centre::empty(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    enrol(&centre).await;
    let waiting = centre.with_password("ada", &[]).await;
    assert_eq!(centre.who(Ok(waiting)).await, "not_signed_in");
    assert!(totp::enrol_to_sign_in(portal, waiting, SECRET, LATER.1).await.is_err());

    let session = totp::pass(portal, waiting, LATER.1).await.unwrap().0;
    let ada = session.actor(portal).await.unwrap();
    let changed = passwords::change(portal, &ada, PASSWORD, PASSWORD).await.unwrap();
    assert_eq!(centre.who(Ok(changed.after(session))).await, "ada");

    totp::reset(portal, admin, "ada").await.unwrap();
    assert_eq!(centre.who(Ok(changed)).await, "not_signed_in");
    assert_eq!(centre.who(Ok(password_only(&centre).await)).await, "ada");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_requirement_holds_from_the_moment_someone_is_staff(db: PgPool) {
    let centre = Centre::empty(db).await;
    let portal = &centre.portal;
    set_clock(&centre, LATER.0);
    let session = centre.with_password("ada", &[]).await;
    let rules = Rules { local_sign_in: None, staff_totp: Some(true) };
    policy::set_rules(portal, &centre.admin, rules).await.unwrap();
    assert_eq!(centre.who(Ok(session)).await, "ada");
    centre.person("ada", &[Role::Helpdesk]).await;
    assert_eq!(centre.who(Ok(session)).await, "not_signed_in");
    assert_eq!(session.second_step(portal).await.unwrap().unwrap().0, SecondStep::Enrol);
    let enrolled = totp::enrol_to_sign_in(portal, session, SECRET, LATER.1).await;
    assert_eq!(centre.who(enrolled.map(|enrolled| enrolled.signed_in)).await, "ada");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn stored_secrets_follow_the_key_and_are_forgotten_only_on_request(db: PgPool) {
    use purser_office::operations::reseal::{Lost, reseal};
    use purser_platform::vault::Vault;

    let mut centre = Centre::empty(db).await;
    enrol(&centre).await;
    policy::set_provider(&centre.portal, &centre.admin, &provider(), Some("hunter2"))
        .await
        .unwrap();
    let [first, second] = ["1", "2"].map(|digit| Vault::with_key(&digit.repeat(64)).unwrap());
    let none = Vault::default();
    for (key, old, outcome, is_readable) in [
        (&first, &none, Ok(0), false),
        (&none, &none, Err("wrong_secret_key"), false),
        (&second, &none, Err("wrong_secret_key"), false),
        (&none, &first, Ok(0), true),
        (&first, &none, Ok(0), false),
        (&second, &first, Ok(0), false),
    ] {
        centre.portal = centre.portal.clone().with_vault(key.clone());
        let resealed =
            reseal(&centre.portal, &centre.admin, std::slice::from_ref(old), Lost::Refuse).await;
        assert_eq!(resealed.map_err(|error| error.code()), outcome);
        let both = sqlx::query_scalar(
            "select secret || client_secret from second_factors, sign_in_policy",
        );
        let both: String = both.fetch_one(&centre.db).await.unwrap();
        assert_eq!([SECRET, "hunter2"].map(|secret| both.contains(secret)), [is_readable; 2]);
    }
    assert_eq!(pass(&centre, password_only(&centre).await, LATER.1).await, "ada");

    let waiting = password_only(&centre).await;
    centre.portal = centre.portal.clone().with_vault(first);
    assert_eq!(reseal(&centre.portal, &centre.admin, &[], Lost::Forget).await.unwrap(), 3);
    assert_eq!(centre.who(Ok(waiting)).await, "not_signed_in");
    assert_eq!(centre.who(Ok(password_only(&centre).await)).await, "ada");

    centre.portal.close().await;
}
