use std::net::IpAddr;

use chrono::Duration;
use futures_util::future::join_all;
use purser_accounts::{device_login, tokens};
use purser_domain::device_login::DeviceCodes;
use purser_office::staff;
use purser_platform::{Actor, tasks};
use sqlx::PgPool;

use super::*;

const NAME: &str = "sproject for ada@login1";

fn login_node(number: u8) -> Option<IpAddr> {
    Some([192, 0, 2, number].into())
}

trait LoggingIn {
    async fn begin_login(&self) -> DeviceCodes;
    async fn decide_login(&self, actor: &Actor, codes: &DeviceCodes, approves: bool) -> Result<()>;
    async fn why_no_token(&self, codes: &DeviceCodes) -> &'static str;
}

impl LoggingIn for Centre {
    async fn begin_login(&self) -> DeviceCodes {
        device_login::begin(&self.portal, NAME, false, login_node(1)).await.unwrap()
    }

    async fn decide_login(&self, actor: &Actor, codes: &DeviceCodes, approves: bool) -> Result<()> {
        device_login::decide(&self.portal, actor, &codes.user_code, approves).await
    }

    async fn why_no_token(&self, codes: &DeviceCodes) -> &'static str {
        device_login::collect(&self.portal, &codes.device_code).await.unwrap_err().code()
    }
}

#[sqlx::test(migrations = false)]
async fn an_approved_login_gives_one_token_of_whoever_approved(db: PgPool) {
    let centre = Centre::empty(db).await;
    let (portal, ada) = (&centre.portal, centre.person("ada", &[]).await);
    let codes = centre.begin_login().await;
    assert_eq!(centre.why_no_token(&codes).await, "authorization_pending");
    let stored = sqlx::query_scalar("select d::text from device_logins d").fetch_one(&centre.db);
    let stored: String = stored.await.unwrap();
    for secret in [&codes.device_code, &codes.user_code, &codes.user_code.replace('-', "")] {
        assert!(!stored.contains(secret), "{stored}");
    }

    let typed = format!(" {} ", codes.user_code.to_lowercase().replace('-', " "));
    let shown = device_login::find(portal, &ada, &typed).await.unwrap();
    assert_eq!((&*shown.name, shown.address.as_deref()), (NAME, Some("192.0.2.1")));
    centre.decide_login(&ada, &codes, true).await.unwrap();
    let bob = centre.person("bob", &[]).await;
    assert_eq!(code(centre.decide_login(&bob, &codes, true).await), "invalid_field");
    assert_eq!(code(device_login::collect(portal, &codes.user_code).await), "expired_token");

    let at_once = join_all((0..5).map(|_| device_login::collect(portal, &codes.device_code))).await;
    let [token] = Vec::from_iter(at_once.into_iter().flatten()).try_into().unwrap();
    assert_eq!(tokens::authenticate(portal, &token.token).await.unwrap().name, "ada");
    let listed = tokens::list(portal, &ada, "ada").await.unwrap();
    assert_eq!(Vec::from_iter(listed.iter().map(|token| &token.name)), [NAME]);
    assert_eq!(listed[0].expires_at, Some(day(190)));

    let reading = device_login::begin(portal, NAME, true, None).await.unwrap();
    centre.decide_login(&ada, &reading, true).await.unwrap();
    let token = device_login::collect(portal, &reading.device_code).await.unwrap().token;
    assert_eq!(code(tokens::authenticate(portal, &token).await), "forbidden");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_login_that_is_refused_late_or_of_a_disabled_user_gives_none(db: PgPool) {
    let centre = Centre::empty(db).await;
    let (portal, ada) = (&centre.portal, centre.person("ada", &[]).await);
    let refused = centre.begin_login().await;
    centre.decide_login(&ada, &refused, false).await.unwrap();
    assert_eq!(code(centre.decide_login(&ada, &refused, true).await), "invalid_field");
    assert_eq!(centre.why_no_token(&refused).await, "access_denied");

    let (unseen, uncollected) = (centre.begin_login().await, centre.begin_login().await);
    centre.decide_login(&ada, &uncollected, true).await.unwrap();
    centre.set_clock(portal.now() + Duration::minutes(10));
    assert_eq!(code(centre.decide_login(&ada, &unseen, true).await), "invalid_field");
    assert_eq!(centre.why_no_token(&uncollected).await, "expired_token");
    tasks::run_each(portal, purser_accounts::tasks()).await.unwrap();
    assert_eq!(centre.count("device_logins").await, 0);

    let approved = centre.begin_login().await;
    centre.decide_login(&ada, &approved, true).await.unwrap();
    for (is_disabled, cause) in [(true, "user_is_disabled"), (false, "expired_token")] {
        staff::retire(portal, &centre.admin, "ada", is_disabled).await.unwrap();
        assert_eq!(centre.why_no_token(&approved).await, cause);
    }
    assert_eq!(centre.count("api_tokens").await, 0);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn guesses_and_strangers_requests_are_bounded(db: PgPool) {
    let centre = Centre::empty(db).await;
    let (portal, ada) = (&centre.portal, centre.person("ada", &[]).await);
    for name in ["", "two\nlines", "\u{202e}reversed", &"x".repeat(101)] {
        assert_eq!(code(device_login::begin(portal, name, false, None).await), "invalid_field");
    }

    let codes = centre.begin_login().await;
    for _ in 0..10 {
        device_login::find(portal, &ada, &codes.user_code).await.unwrap();
        assert_eq!(code(device_login::find(portal, &ada, "AAAA-AAAA").await), "invalid_field");
    }
    assert_eq!(code(centre.decide_login(&ada, &codes, true).await), "too_many_attempts");

    let flood = "insert into device_logins (hash, user_code_hash, name, address, created_at, expires_at)
        select int4send(n), int4send(n), '', '192.0.2.2', 'infinity', 'infinity' from generate_series(2, 10000) n";
    sqlx::query(flood).execute(&centre.db).await.unwrap();
    let behind_the_same_proxy =
        device_login::begin(portal, NAME, false, login_node(2)).await.unwrap();
    assert_eq!(centre.count("device_logins").await, 10_000);
    for kept in [codes, behind_the_same_proxy] {
        assert_eq!(centre.why_no_token(&kept).await, "authorization_pending");
    }
    centre.finish().await;
}
