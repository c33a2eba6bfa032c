use purser_service::Actor;
use purser_service::rules::{self, NewRules};

use super::*;

const LEAD_OR_STAFF: &str = "sff+++++f";
const PROJECT_OVERSEER: &str = "snf+++++n";

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("POST /api/v1/cost-centres", r#"{"name":"4711"}"#, MANAGER),
    ("POST /cost-centres", "name=4712", MANAGER),
    ("GET /api/v1/cost-centres", "", STAFF),
    ("PUT /api/v1/projects/{name}/payers", r#"{"shares":[{"cost_centre":"4711","basis_points":10000}]}"#, PROJECT_MANAGER),
    ("POST /projects/{name}/payers", "shares=4711", PROJECT_MANAGER),
    ("GET /api/v1/projects/{name}/payers", "", PROJECT_OVERSEER),
    ("GET /projects/{name}/costs", "", PROJECT_OVERSEER),
    ("PUT /api/v1/bills/{month}/adjustments", r#"{"payer":"4711","currency":"EUR","amount":"-5","reason":"Outage"}"#, MANAGER),
    ("POST /bills/{month}/adjustments", "payer=4711&currency=EUR&amount=7&reason=Course", MANAGER),
    ("GET /bills", "", LEAD_OR_STAFF),
    ("GET /api/v1/bills", "", LEAD_OR_STAFF),
    ("GET /bills/{month}", "", LEAD_OR_STAFF),
    ("GET /bills/{month}/lines.csv", "", LEAD_OR_STAFF),
    ("GET /bills/{month}/statement", "", LEAD_OR_STAFF),
    ("POST /bills/{month}/close", "", MANAGER),
    ("POST /api/v1/bills/{month}/close", "", MANAGER),
    ("GET /api/v1/bills/{month}", "", LEAD_OR_STAFF),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    let site = Site::new(db).await;
    let text = "[[price]]\nunit = 'cpu'\ncurrency = 'EUR'\nper_unit = 1".to_owned();
    rules::apply(&site.portal, &Actor::system(), &NewRules { text, ..NewRules::default() })
        .await
        .unwrap();
    check(site, ROUTES, fill_in).await;
}
