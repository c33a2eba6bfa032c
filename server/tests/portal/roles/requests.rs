use super::*;

/// The lead's request, which the project's members do not see.
const READER: &str = "snn+++++n";
const AUTHOR: &str = "snn+ffffn";
/// The manager decides it, so the admin comes too late.
const DECIDER: &str = "snnfff+cn";
/// A page tells of the conflict by bringing its form back.
const DECIDER_ON_A_PAGE: &str = "snnfff++n";

const SUPPLEMENT: &str =
    r#"{"kind":"supplement","allocation":1,"amount":60,"justification":"Test"}"#;
const FORM: &str = "_form=request&kind=supplement&allocation=1&amount=1&justification=Test";
const REASON: &str = r#"{"reason":"Test"}"#;

/// Each route that decides has a request of its own: see `ids`.
#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("GET /requests", "", SIGNED_IN),
    ("GET /requests/new", "", SIGNED_IN),
    ("POST /requests", FORM, PROJECT_LEAD),
    ("GET /requests/{id}", "", READER),
    ("GET /requests/{id}/edit", "", READER),
    ("POST /requests/{id}/approve", "_form=approve&amount=1", DECIDER_ON_A_PAGE),
    ("POST /requests/{id}/objection", "_form=objection&reason=Test", DECIDER_ON_A_PAGE),
    ("POST /requests/{id}", FORM, AUTHOR),
    ("POST /requests/{id}/withdraw", "_form=withdraw", AUTHOR),
    ("POST /decisions", "_form=several&requests=1:1", MANAGER),
    ("GET /categories", "", MANAGER),
    ("POST /categories", "opened=startup&cpu_cap=5", MANAGER),
    ("POST /categories/rates", "cpu_hour=1&gpu_hour=1&gib_year=1&storage_gib=1", MANAGER),

    ("GET /api/v1/requests", "", SIGNED_IN),
    ("POST /api/v1/requests", SUPPLEMENT, PROJECT_LEAD),
    ("GET /api/v1/requests/{id}", "", READER),
    ("GET /api/v1/requests/{id}/history", "", READER),
    ("GET /api/v1/requests/{id}/evidence", "", READER),
    ("POST /api/v1/requests/{id}/request-changes", REASON, DECIDER),
    ("PUT /api/v1/requests/{id}", r#"{"allocation":1,"amount":1,"justification":"Test","draft":true}"#, AUTHOR),
    ("POST /api/v1/requests/{id}/submit", "", AUTHOR),
    ("POST /api/v1/requests/{id}/approve", "", DECIDER),
    ("POST /api/v1/requests/{id}/decline", REASON, DECIDER),
    ("DELETE /api/v1/requests/{id}", "", AUTHOR),
    ("POST /api/v1/decisions", r#"{"requests":[1],"decision":"approve"}"#, MANAGER),
    ("GET /api/v1/commitments", "", STAFF),
    ("GET /api/v1/categories", "", SIGNED_IN),
    ("PUT /api/v1/categories/{name}", r#"{"resource":"cpu"}"#, MANAGER),
    ("PUT /api/v1/categories/{name}/rules", r#"{"first_percent":50,"carry_over_percent":0}"#, MANAGER),
    ("DELETE /api/v1/categories/{name}", "", MANAGER_ONCE),
    ("GET /api/v1/request-rules", "", SIGNED_IN),
    ("PUT /api/v1/request-rules", r#"{"cpu_hour":1,"gpu_hour":1,"gib_year":1,"storage_gib":1}"#, MANAGER),
];

fn ids(path: &str) -> String {
    let own =
        [("/approve", "2"), ("/decline", "3")].into_iter().find(|pair| path.ends_with(pair.0));
    fill_in(&path.replace("{id}", own.map_or("1", |pair| pair.1)))
}

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    let site = Site::new(db).await;
    for _ in 1..=3 {
        assert_eq!(site.call("lead", "POST", "/api/v1/requests", SUPPLEMENT).await.status, 201);
    }
    check(site, ROUTES, ids).await;
}
