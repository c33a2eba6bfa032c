//! Every route and server function, called by every role.

use std::collections::BTreeSet;

use sqlx::PgPool;

use crate::client::{Reply, Site, USERS};

/// Who gets through. Each string has a letter for the stranger and then one for each of `USERS`:
/// `+` allowed, `s` asked to sign in, `f` forbidden, `n` told that there is no such thing.
const ANYONE: &str = "+++++++++";
const SIGNED_IN: &str = "s++++++++";
const PROJECT: &str = "sn++++++n";
const PROJECT_LEAD: &str = "snf+ff++n";
const PROJECT_REFUNDER: &str = "snff+f++n";
const PROJECT_MANAGER: &str = "snffff++n";
const STAFF: &str = "sfff++++f";
const MANAGER: &str = "sfffff++f";
const ADMIN: &str = "sffffff+f";
const SCHEDULER: &str = "sffffff++";
const AUDITOR: &str = "sffff+f+f";
const STAFF_OR_SCHEDULER: &str = "sfff+++++";
/// The manager removes it, so the admin finds nothing.
const MANAGER_ONCE: &str = "sfffff+nf";

const CREDIT: &str = r#"{"amount":1,"reason":"Test"}"#;
const FACTOR: &str = r#"{"cluster":"lab","subject":"qos","name":"high","factor":2000}"#;
const MOVEMENT: &str = "amount=1&reason=Test&to=2&until=2199-01-01&ends_at=2199-01-01";
const NEW_ALLOCATION: &str = "project=new&resource=cpu&category=research&starts_at=2030-01-01&ends_at=2030-12-31&amount=1&reason=Test";

/// Method and path as the router has them, a valid body, and who gets through.
#[rustfmt::skip]
const ROUTES: &[(&str, &str, &str)] = &[
    ("GET /", "", SIGNED_IN),
    ("GET /sign-in", "", ANYONE),
    ("POST /sign-in", "_form=sign-in&name=a&password=b", ANYONE),
    ("POST /sign-out", "", ANYONE),
    ("POST /demo/sign-in", "user=member", ANYONE),
    ("GET /welcome/{secret}", "", "nnnnnnnnn"),
    ("POST /welcome/{secret}", "_form=welcome", ANYONE),
    ("GET /account", "", SIGNED_IN),
    ("POST /account/unit", "unit=minutes", SIGNED_IN),
    ("POST /account/password", "_form=password", SIGNED_IN),
    ("POST /account/tokens", "name=Test", SIGNED_IN),

    ("GET /allocations", "", SIGNED_IN),
    ("GET /allocations/new", "", MANAGER),
    ("POST /allocations", NEW_ALLOCATION, MANAGER),
    ("GET /allocations/{id}", "", PROJECT),
    ("GET /allocations/{id}/burn-down.csv", "", PROJECT),
    ("GET /allocations/{id}/users.csv", "", PROJECT),
    ("GET /allocations/{id}/days.csv", "", PROJECT),
    ("GET /allocations/{id}/statement", "", PROJECT),
    ("GET /allocations/{id}/statement.csv", "", PROJECT),
    ("GET /allocations/{id}/credit", "", PROJECT_MANAGER),
    ("POST /allocations/{id}/grants", MOVEMENT, PROJECT_MANAGER),
    ("POST /allocations/{id}/transfers", MOVEMENT, PROJECT_MANAGER),
    ("POST /allocations/{id}/overdrafts", MOVEMENT, PROJECT_MANAGER),
    ("POST /allocations/{id}/caps", "user=member", PROJECT_LEAD),
    ("POST /allocations/{id}/withdrawals", MOVEMENT, PROJECT_MANAGER),
    ("POST /allocations/{id}/end", MOVEMENT, PROJECT_MANAGER),
    ("GET /categories", "", MANAGER),
    ("POST /categories", "category=startup&resource=cpu&cap=5", MANAGER),

    ("GET /projects", "", SIGNED_IN),
    ("GET /projects/{name}", "", PROJECT),
    ("GET /projects/{name}/users.csv", "", PROJECT),
    ("GET /projects/{name}/days.csv", "", PROJECT),
    ("GET /projects/{name}/settings", "", PROJECT_MANAGER),
    ("POST /projects/{name}/settings", "title=Climate", PROJECT_MANAGER),
    ("POST /projects/{name}/members", "user=newcomer", PROJECT_MANAGER),

    ("GET /jobs", "", SIGNED_IN),
    ("GET /jobs.csv", "", SIGNED_IN),
    ("GET /jobs/{id}", "", PROJECT),
    ("POST /jobs/{id}/refunds", MOVEMENT, PROJECT_REFUNDER),
    ("GET /refusals", "", SIGNED_IN),
    ("GET /refusals/{id}", "", PROJECT),
    ("GET /queue", "", SIGNED_IN),
    ("GET /plan", "", SIGNED_IN),
    ("POST /fn/what-if", r#"{"query":"partition=1&cpus=1&time_limit_minutes=1"}"#, SIGNED_IN),

    ("GET /partitions", "", STAFF),
    ("GET /partitions/{id}", "", MANAGER),
    ("POST /partitions/{id}/resource", "resource=cpu", MANAGER),
    ("POST /partitions/{id}/description", "cpu=1&memory_gib=0&gpu=0", MANAGER),
    ("GET /factors", "", STAFF),
    ("POST /factors", "cluster=lab&subject=qos&name=high&factor=2", MANAGER),
    ("POST /clusters/{id}/mode", "mode=enforce", MANAGER),
    ("POST /clusters/{id}/name", "name=lab", MANAGER),

    ("GET /people", "", STAFF),
    ("POST /people", "name=newcomer", ADMIN),
    ("GET /people/{name}", "", STAFF),
    ("POST /people/{name}", "full_name=Someone", ADMIN),
    ("POST /people/{name}/link", "", ADMIN),
    ("POST /people/{name}/run-as", "", AUDITOR),
    ("POST /run-as/stop", "", SIGNED_IN),
    ("GET /journal", "", AUDITOR),
    ("GET /api-reference", "", ANYONE),

    ("GET /api/v1/allocations", "", SIGNED_IN),
    ("POST /api/v1/allocations", r#"{"project":"for-ROLE","resource":"cpu","category":"research","starts_at":"2030-01-01T00:00:00Z","ends_at":"2031-01-01T00:00:00Z","amount":1,"reason":"Test"}"#, MANAGER),
    ("GET /api/v1/allocations/{id}", "", PROJECT),
    ("PATCH /api/v1/allocations/{id}", r#"{"reason":"Test"}"#, PROJECT_MANAGER),
    ("GET /api/v1/allocations/{id}/usage", "", PROJECT),
    ("GET /api/v1/allocations/{id}/statement", "", PROJECT),
    ("POST /api/v1/allocations/{id}/grants", CREDIT, PROJECT_MANAGER),
    ("POST /api/v1/allocations/{id}/withdrawals", CREDIT, PROJECT_MANAGER),
    ("POST /api/v1/allocations/{id}/transfers", r#"{"amount":1,"reason":"Test","to":2}"#, PROJECT_MANAGER),
    ("POST /api/v1/allocations/{id}/overdrafts", r#"{"amount":1,"reason":"Test","until":"2199-01-01T00:00:00Z"}"#, PROJECT_MANAGER),
    ("PUT /api/v1/allocations/{id}/caps/{user}", "{}", PROJECT_LEAD),
    ("GET /api/v1/categories", "", SIGNED_IN),
    ("PUT /api/v1/categories/{name}", r#"{"resource":"cpu"}"#, MANAGER),
    ("DELETE /api/v1/categories/{name}", "", MANAGER_ONCE),
    ("GET /api/v1/entries", "", STAFF),
    ("GET /api/v1/audit", "", AUDITOR),

    ("POST /api/v1/quotes", r#"{"partition":1,"project":"climate","cpus":1,"time_limit_minutes":1}"#, PROJECT),
    ("POST /api/v1/holds", r#"{"cluster":"lab","job":7004,"started_at":"2030-01-01T00:00:00Z","user":"member","account":"climate","partition":"cpu","billing":0,"time_limit_minutes":1}"#, SCHEDULER),
    ("GET /api/v1/holds", "", SIGNED_IN),
    ("GET /api/v1/jobs", "", SIGNED_IN),
    ("GET /api/v1/jobs/{id}", "", PROJECT),
    ("POST /api/v1/jobs/{id}/refunds", CREDIT, PROJECT_REFUNDER),
    ("GET /api/v1/failures", "", SIGNED_IN),
    ("GET /api/v1/failures/{id}", "", PROJECT),

    ("GET /api/v1/projects", "", SIGNED_IN),
    ("POST /api/v1/projects", r#"{"name":"new"}"#, MANAGER),
    ("GET /api/v1/projects/{name}", "", PROJECT),
    ("PATCH /api/v1/projects/{name}", "{}", PROJECT_MANAGER),
    ("GET /api/v1/projects/{name}/usage", "", PROJECT),
    ("GET /api/v1/projects/{name}/members", "", PROJECT),
    ("PUT /api/v1/projects/{name}/members/{user}", "{}", PROJECT_MANAGER),

    ("GET /api/v1/clusters", "", SIGNED_IN),
    ("POST /api/v1/clusters", r#"{"name":"new"}"#, ADMIN),
    ("GET /api/v1/clusters/{name}", "", SIGNED_IN),
    ("PATCH /api/v1/clusters/{name}", "{}", MANAGER),
    ("PUT /api/v1/clusters/{name}/mode", r#"{"mode":"enforce","project":"climate"}"#, MANAGER),
    ("GET /api/v1/clusters/{name}/queue", "", SIGNED_IN),
    ("POST /api/v1/clusters/{name}/runs", r#"{"runs":[]}"#, SCHEDULER),
    ("GET /api/v1/clusters/{name}/snapshot", "", STAFF_OR_SCHEDULER),
    ("PUT /api/v1/clusters/{name}/snapshot", r#"{"taken_at":"2020-01-01T00:00:00Z"}"#, SCHEDULER),
    ("GET /api/v1/clusters/{name}/balances", "", STAFF_OR_SCHEDULER),
    ("PUT /api/v1/clusters/{name}/paid-reservations/{reservation}", r#"{"starts_at":"2030-01-01T00:00:00Z","ends_at":"2031-01-01T00:00:00Z"}"#, MANAGER),
    ("GET /api/v1/partitions", "", SIGNED_IN),
    ("POST /api/v1/partitions", r#"{"cluster":"lab","name":"new"}"#, MANAGER),
    ("GET /api/v1/partitions/{id}", "", SIGNED_IN),
    ("PATCH /api/v1/partitions/{id}", "{}", MANAGER),
    ("GET /api/v1/factors", "", STAFF),
    ("POST /api/v1/factors", FACTOR, MANAGER),
    ("POST /api/v1/factors/preview", FACTOR, MANAGER),

    ("GET /api/v1/me", "", SIGNED_IN),
    ("GET /api/v1/users", "", STAFF),
    ("POST /api/v1/users", r#"{"name":"new"}"#, ADMIN),
    ("GET /api/v1/users/{name}", "", STAFF),
    ("PATCH /api/v1/users/{name}", "{}", ADMIN),
    ("POST /api/v1/users/{name}/link", "", ADMIN),
    ("GET /api/v1/users/{name}/tokens", "", "sf+ff+f+f"),
    ("POST /api/v1/users/{name}/tokens", r#"{"name":"new"}"#, "sf+ffff+f"),
    ("GET /api/v1/journal", "", AUDITOR),

    // Last, because they take away what the others need.
    ("DELETE /api/v1/allocations/{id}", "", PROJECT_MANAGER),
    ("DELETE /api/v1/projects/{name}/members/{user}", "", "snffff+nn"),
    // Token 1 is the outsider's. Once they have revoked it, they are a stranger to the API.
    ("DELETE /api/v1/tokens/{id}", "", "s+nnnnnnn"),
    // Token 2 is the member's.
    ("POST /account/tokens/{id}/revoke", "", "sn+nnnnnn"),
];

#[test]
fn the_table_has_every_route() {
    let pages =
        purser_app::route_list(true).into_iter().map(|(method, path)| format!("{method} {path}"));
    let api = purser_api::route_list().into_iter().map(|(method, path)| format!("{method} {path}"));
    let served: BTreeSet<String> = pages.chain(api).collect();
    let listed: BTreeSet<String> = ROUTES.iter().map(|it| it.0.to_owned()).collect();
    assert_eq!(served.symmetric_difference(&listed).collect::<Vec<_>>(), [""; 0]);
}

fn fill_in(path: &str) -> String {
    let names = [("/projects/", "climate"), ("/clusters/", "lab")];
    let name = names.iter().find(|it| path.contains(it.0)).map_or("member", |it| it.1);
    let id = if path.starts_with("/account/") { "2" } else { "1" };
    let values = [
        ("{id}", id),
        ("{name}", name),
        ("{user}", "member"),
        ("{secret}", "unknown"),
        ("{reservation}", "beam"),
    ];
    values.iter().fold(path.to_owned(), |path, (parameter, value)| path.replace(parameter, value))
}

fn verdict(route: &str, reply: &Reply) -> char {
    match reply.status {
        303 if reply.header("location").starts_with("/sign-in") && route != "POST /sign-out" => 's',
        200 | 201 | 204 | 303 => '+',
        401 => 's',
        403 => 'f',
        404 => 'n',
        status => panic!("{route} gave {status}: {}", reply.body),
    }
}

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    let site = Site::new(db).await;
    let mut wrong = Vec::new();
    for (route, body, expected) in ROUTES {
        let (method, path) = route.split_once(' ').unwrap();
        let path = fill_in(path);
        let mut verdicts = String::new();
        for role in std::iter::once("stranger").chain(USERS) {
            let body = body.replace("ROLE", role);
            let reply = match (path.starts_with("/api/"), role) {
                (true, _) => site.call(role, method, &path, &body).await,
                (false, "stranger") => site.browse("", method, &path, &body).await,
                (false, _) => site.browse(&site.sign_in(role).await, method, &path, &body).await,
            };
            verdicts.push(verdict(route, &reply));
            let is_outside = matches!(role, "stranger" | "outsider")
                || (role == "scheduler" && !path.contains("/clusters"));
            // A page's own address comes back in its forms, and tells nobody anything.
            let shown = reply.body.replace(&path, "");
            for secret in ["climate", "7001", "7002", "7003"]
                .map(|it| [format!(">{it}"), format!("\"{it}\""), format!(",{it},")])
                .concat()
            {
                assert!(
                    !(is_outside && shown.contains(&secret)),
                    "{route} shows {secret} to {role}"
                );
            }
        }
        if verdicts != *expected {
            wrong.push(format!("{route}: {verdicts} instead of {expected}"));
        }
    }
    assert_eq!(wrong, [""; 0]);
    site.finish().await;
}
