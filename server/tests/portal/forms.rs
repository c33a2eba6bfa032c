//! Forms keep what was typed, and read it as it was meant.

use chrono::Duration;
use purser_service::members::roster;
use serde_json::json;
use sqlx::PgPool;

use crate::client::Site;

const SUPPLEMENT: &str = "_form=request&kind=supplement&justification=A+longer+spin-up";

/// The page that answers a form.
pub async fn send(site: &Site, cookie: &str, path: &str, form: &str) -> String {
    let sent = site.browse(cookie, "POST", path, form).await;
    site.browse(cookie, "GET", sent.header("location"), "").await.body
}

pub fn effect_in(page: &str) -> Option<&str> {
    page.split_once("name=\"_confirmed\" value=\"")?.1.split('"').next()
}

#[sqlx::test(migrations = false)]
async fn what_would_be_refused_gets_no_review(db: PgPool) {
    let site = Site::new(db).await;
    let cookie = site.sign_in("manager").await;
    for (page, path, id, limit) in [
        ("/allocations/1/credit", "/allocations/1/transfers", "transfer", "998.33"),
        ("/allocations/1/credit", "/allocations/1/withdrawals", "withdrawal", "998.33"),
        ("/jobs/1", "/jobs/1/refunds", "refund", "1.67"),
    ] {
        let form =
            |amount| format!("_form={id}&_return_to={page}&to=2&reason=Test&amount={amount}");
        let refused = send(&site, &cookie, path, &form("5000")).await;
        assert!(
            effect_in(&refused).is_none() && refused.contains(&format!("{limit} hours")),
            "{id}"
        );
        assert!(effect_in(&send(&site, &cookie, path, &form(limit)).await).is_some(), "{id}");
    }
    assert_eq!(
        site.call("manager", "GET", "/api/v1/allocations/1", "").await.json()["balance"],
        59_900
    );
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn going_back_from_a_review_keeps_what_was_typed_and_books_nothing(db: PgPool) {
    let site = Site::new(db).await;
    let (cookie, path) = (site.sign_in("manager").await, "/allocations/1/grants");
    let form = "_form=grant&_return_to=/allocations/1/credit&amount=5&reason=A+longer+spin-up";
    let review = send(&site, &cookie, path, form).await;
    let back = format!("{form}&_confirmed={}&_back=true", effect_in(&review).unwrap());

    let page = send(&site, &cookie, path, &back).await;
    assert!(effect_in(&page).is_none() && page.contains("value=\"A longer spin-up\""));
    assert!(page.contains("<title>Credit for climate · CPU · Purser</title>"));
    assert_eq!(
        site.call("manager", "GET", "/api/v1/allocations/1", "").await.json()["credit"],
        60_000
    );
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_member_and_their_lead_learn_that_a_cap_is_reached(db: PgPool) {
    let site = Site::new(db).await;
    let (lead, member) = (site.sign_in("lead").await, site.sign_in("member").await);
    for (hours, said) in
        [(12, "Your cap leaves you 10\u{a0}h of 12\u{a0}h"), (1, "You have reached your cap")]
    {
        let form = format!("_form=cap&_return_to=/&user=member&cap={hours}");
        let leads_page = send(&site, &lead, "/allocations/1/caps", &form).await;
        assert_eq!(leads_page.contains("can start no more jobs"), hours == 1);
        assert!(!leads_page.contains(said));
        assert!(site.browse(&member, "GET", "/", "").await.body.contains(said), "{said}");
    }
    let job = json!({"cluster": "lab", "account": "climate", "partition": "cpu", "cpus": 1, "time_limit_minutes": 60});
    let estimate = site.call("member", "POST", "/api/v1/estimates", &job.to_string()).await.json();
    assert_eq!(estimate["funding"]["is_capped"], true, "{estimate}");
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_second_supplement_is_told_of_the_first(db: PgPool) {
    let site = Site::new(db).await;
    let (cookie, form) = (site.sign_in("lead").await, "/requests/new?kind=supplement&allocation=1");
    assert!(!site.browse(&cookie, "GET", form, "").await.body.contains("still open"));
    site.browse(&cookie, "POST", "/requests", &format!("{SUPPLEMENT}&allocation=1&amount=5")).await;
    assert!(site.browse(&cookie, "GET", form, "").await.body.contains("still open"));
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_form_sent_after_the_session_ended_comes_back_after_signing_in(db: PgPool) {
    let site = Site::new(db).await;
    let back = "_return_to=%2Frequests%2Fnew%3Fkind%3Dsupplement%26allocation%3D1";
    let sent =
        site.browse("", "POST", "/requests", &format!("{SUPPLEMENT}&allocation=1&{back}")).await;
    let (_, next) = sent.header("location").split_once('?').unwrap();
    let entered =
        site.browse(&sent.cookie(), "POST", "/demo/sign-in", &format!("user=lead&{next}")).await;

    let page = site.browse(&entered.cookie(), "GET", entered.header("location"), "").await.body;
    assert!(page.contains("this form was not sent") && page.contains("A longer spin-up"));
    assert_eq!(site.call("lead", "GET", "/api/v1/requests", "").await.json()["items"], json!([]));
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_draft_is_saved_without_what_is_no_number(db: PgPool) {
    let site = Site::new(db).await;
    let cookie = site.sign_in("lead").await;
    let draft = format!("{SUPPLEMENT}&allocation=1&amount=ask+Kim&action=draft");
    let saved = site.browse(&cookie, "POST", "/requests", &draft).await;

    let page = site.browse(&cookie, "GET", saved.header("location"), "").await.body;
    assert!(page.contains("The draft is saved") && page.contains("value=\"ask Kim\""));
    let request = site.call("lead", "GET", "/api/v1/requests/1", "").await.json();
    assert_eq!([&request["state"], &request["justification"]], ["draft", "A longer spin-up"]);
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn more_storage_is_asked_for_in_gib_and_its_manager_learns_that_the_asker_has_left(
    db: PgPool,
) {
    let site = Site::new(db).await;
    let today = purser_domain::Calendar::default().midnight(site.portal.now().date_naive());
    let storage = json!({"project": "climate", "resource": "storage", "category": "research", "amount": 1000,
        "starts_at": today + Duration::days(1), "ends_at": today + Duration::days(11), "reason": "Test"});
    let id = &site
        .call("manager", "POST", "/api/v1/allocations", &storage.to_string())
        .await
        .json()["id"];
    let form = format!("{SUPPLEMENT}&allocation={id}&amount=500");
    site.browse(&site.sign_in("lead").await, "POST", "/requests", &form).await;

    let request = site.call("manager", "GET", "/api/v1/requests/1", "").await.json();
    assert_eq!(request["amount"], 500 * 10 * 24 * 60);
    assert_eq!(request["requester_has_left"], false);

    let system = purser_service::Actor::system();
    roster::add_member(&site.portal, &system, "climate", "member", true).await.unwrap();
    roster::add_member(&site.portal, &system, "climate", "lead", false).await.unwrap();
    let page = site.browse(&site.sign_in("manager").await, "GET", "/requests/1", "").await.body;
    assert!(page.contains("500\u{a0}GiB") && page.contains("no longer leads the project"));
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_manager_allocates_and_grants_storage_in_gib(db: PgPool) {
    let site = Site::new(db).await;
    let (cookie, today) = (site.sign_in("manager").await, site.portal.now().date_naive());
    let [first, last] = [1, 10].map(|days| today + Duration::days(days));
    let new = format!(
        "_form=new&project=climate&resource=storage&category=research&starts_at={first}&ends_at={last}"
    );
    let confirm = async |path: &str, form: String, gib: i64| {
        let form = format!("{form}&amount={gib}+GiB&reason=Test");
        let review = send(&site, &cookie, path, &form).await;
        let effect = effect_in(&review).unwrap();
        assert!(effect.contains(&format!("gets {gib}\u{a0}GiB")), "{effect}");
        let done = site.browse(&cookie, "POST", path, &format!("{form}&_confirmed={effect}")).await;
        done.header("location").to_owned()
    };
    let page = confirm("/allocations", format!("{new}&_return_to=/allocations/new"), 500).await;
    let back = format!("_return_to={page}/credit");
    confirm(&format!("{page}/grants"), format!("_form=grant&{back}"), 20).await;

    let form = format!("_form=withdrawal&amount=521&reason=Test&{back}");
    let refusal = send(&site, &cookie, &format!("{page}/withdrawals"), &form).await;
    assert!(refusal.contains("520 GiB to its end"));
    let form = format!("_form=end&ends_at={}&reason=Test&{back}", today + Duration::days(5));
    let review = send(&site, &cookie, &format!("{page}/end"), &form).await;
    assert!(review.contains("1,040\u{a0}GiB on average instead of 520"));

    let allocation = site.call("manager", "GET", &format!("/api/v1{page}"), "").await.json();
    assert_eq!(allocation["credit"], 520 * 10 * 24 * 60);
    site.finish().await;
}
