use purser_service::Actor;
use purser_service::organisations::sources;
use purser_service::rules::{self, NewRules};

use super::*;

const PROJECT_OVERSEER: &str = "snf+++++n";

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("PUT /api/v1/allocations/{id}/order", r#"{"rank":2}"#, PROJECT_MANAGER),
    ("POST /allocations/{id}/order", "rank=1", PROJECT_MANAGER),
    ("GET /api/v1/allocations/{id}/projects", "", PROJECT),
    ("POST /api/v1/allocations/{id}/shares", r#"{"project":"pilot","amount":5,"reason":"Pilot"}"#, PROJECT_MANAGER),
    ("POST /allocations/{id}/shares", "project=pilot&amount=1&reason=Pilot", PROJECT_MANAGER),
    ("PUT /api/v1/organisations/{id}/account", r#"{"account":"climate"}"#, "snnnff++n"),
    ("POST /organisations/{id}/account", "account=climate", "snnnff++n"),
    ("POST /api/v1/projects/{name}/nodes", r#"{"name":"ROLE","cluster":"lab","qos":"own","cores":4,"first_day":"2026-01-01","last_day":"2030-01-01"}"#, PROJECT_MANAGER),
    ("POST /projects/{name}/nodes", "name=More&cluster=lab&qos=own&cores=4&first_day=2026-01-01&last_day=2030-01-01", PROJECT_MANAGER),
    ("GET /api/v1/projects/{name}/nodes", "", PROJECT),
    ("GET /projects/{name}/nodes", "", PROJECT),
    ("POST /projects/{name}/nodes/last-day", "id=1&last_day=2029-01-01", PROJECT_MANAGER),
    ("PATCH /api/v1/owned-nodes/{id}", r#"{"last_day":"2029-01-01"}"#, PROJECT_MANAGER),
    ("DELETE /api/v1/owned-nodes/{id}", "", "snffff+nn"),
    ("PUT /api/v1/projects/{name}/monthly-limit", r#"{"amount":"250","currency":"EUR"}"#, PROJECT_LEAD),
    ("POST /projects/{name}/monthly-limit", "amount=300&currency=EUR", PROJECT_LEAD),
    ("GET /projects/{name}/costs", "", PROJECT_OVERSEER),
    ("GET /api/v1/projects/{name}/monthly-limit", "", PROJECT_OVERSEER),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    let (site, system) = (Site::new(db).await, &Actor::system());
    purser_service::projects::add(&site.portal, system, "pilot").await.unwrap();
    sources::follow_slurm(&site.portal, None, &[("pilot", "climate"), ("climate", "root")])
        .await
        .unwrap();
    // With a second currency and a unit of its own, the forms have all of their fields.
    let price = |unit, currency| {
        format!("[[price]]\nunit = '{unit}'\ncurrency = '{currency}'\nper_unit = 1\n")
    };
    let text = format!("[units.nh]\n{}{}", price("cpu", "EUR"), price("gpu", "USD"));
    rules::apply(&site.portal, system, &NewRules { text, ..NewRules::default() }).await.unwrap();
    check(site, ROUTES, fill_in).await;
}
