//! Forms keep what was typed, and read it as it was meant.

use chrono::Duration;
use purser_domain::midnight;
use serde_json::json;
use sqlx::PgPool;

use crate::client::Site;

const SUPPLEMENT: &str = "_form=request&kind=supplement&justification=A+longer+spin-up";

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
    let today = midnight(site.portal.now().date_naive());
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
    purser_service::projects::add_member(&site.portal, &system, "climate", "member", true)
        .await
        .unwrap();
    purser_service::projects::add_member(&site.portal, &system, "climate", "lead", false)
        .await
        .unwrap();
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
    for (page, path, form, gib) in [
        ("/allocations/new", "/allocations", &*new, 500),
        ("/allocations/3/credit", "/allocations/3/grants", "_form=grant", 20),
    ] {
        let form = format!("{form}&amount={gib}&reason=Test&_return_to={page}");
        site.browse(&cookie, "POST", path, &form).await;
        let review = site.browse(&cookie, "GET", page, "").await.body;
        let effect =
            review.split('"').find(|it| it.contains(&format!("gets {gib}\u{a0}GiB"))).unwrap();
        site.browse(&cookie, "POST", path, &format!("{form}&_confirmed={effect}")).await;
    }
    let allocation = site.call("manager", "GET", "/api/v1/allocations/3", "").await.json();
    assert_eq!(allocation["credit"], 520 * 10 * 24 * 60);
    site.finish().await;
}
