use super::*;

const PEOPLE: &str = "s+++++++f";
const DESK: &str = "sfff+f++f";
/// Ticket 1 is the member's, and is not shared.
const TICKET: &str = "sn+n+n++f";
const TICKET_DESK: &str = "snfn+n++f";
/// The help desk does it, and then there is nothing left.
const DESK_ONCE: &str = "sfff+fnnf";

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("GET /tickets", "", PEOPLE),
    ("GET /tickets/new", "", PEOPLE),
    ("POST /tickets/new", "error=Killed", PEOPLE),
    ("POST /fn/beside-form", r#"{"place":"suggestions","typed":"jobs=7001"}"#, SIGNED_IN),
    ("POST /tickets", "subject=A&body=B", PEOPLE),
    ("GET /tickets/{id}", "", TICKET),
    ("POST /tickets/{id}", "priority=low", TICKET_DESK),
    ("POST /tickets/{id}/messages", "body=B", TICKET),
    ("POST /tickets/{id}/refunds", "_form=refund&run=1&amount=0.1&reason=R", TICKET_DESK),
    ("POST /tickets/{id}/merge", "_form=merge&into=2", TICKET_DESK),
    ("POST /tickets/{id}/split", "_form=split", TICKET_DESK),
    ("POST /tickets/{id}/unmerge", "_form=unmerge", TICKET_DESK),
    ("POST /tickets/{id}/readers/remove", "_form=removal&remove_reader=lead", TICKET_DESK),
    ("GET /attachments/{id}", "", TICKET),
    ("POST /desk/changes", "ids=1&tags=a", DESK),
    ("POST /desk/filters", "name=A&filter=tag%3Da", DESK),
    ("POST /desk/filters/{id}/delete", "", DESK),
    ("GET /desk/incidents/{id}", "", DESK),
    ("POST /desk/replies", "ids=1&body=B", DESK),
    ("GET /desk/dashboard", "", DESK),
    ("GET /desk/dashboard.csv", "", DESK),
    ("GET /desk/settings", "", DESK),
    ("POST /desk/settings", "_form=hours", ADMIN),
    ("POST /desk/canned-replies", "title=A&body=B", DESK),
    ("POST /desk/canned-replies/{id}/delete", "", DESK),
    ("GET /articles", "", SIGNED_IN),
    ("GET /articles/new", "", DESK),
    ("POST /articles", "title=A&body=B", DESK),
    ("GET /articles/{id}", "", SIGNED_IN),
    ("POST /articles/{id}", "title=A&body=C", DESK),
    ("GET /api/v1/tickets", "", PEOPLE),
    ("POST /api/v1/tickets", r#"{"subject":"A","body":"B"}"#, PEOPLE),
    ("POST /api/v1/tickets/preview", r#"{"details":{"jobs":"7001 "}}"#, PEOPLE),
    ("GET /api/v1/tickets/{id}", "", TICKET),
    ("PATCH /api/v1/tickets/{id}", r#"{"subject":"C"}"#, TICKET),
    ("POST /api/v1/tickets/{id}/messages", r#"{"body":"B","internal":true}"#, TICKET_DESK),
    ("GET /api/v1/tickets/{id}/viewers", "", TICKET_DESK),
    ("GET /api/v1/tickets/{id}/context", "", TICKET_DESK),
    ("POST /api/v1/tickets/{id}/refunds", r#"{"run":1,"amount":1,"reason":"R"}"#, TICKET_DESK),
    // A repeat is refused as invalid, so the test of notes has those who get through.
    ("POST /api/v1/tickets/{id}/merge", r#"{"into":2}"#, "snnnnnnnf"),
    ("POST /api/v1/tickets/{id}/split", r#"{"subject":"A","messages":[1]}"#, "snnnnnnnf"),
    ("POST /api/v1/tickets/{id}/unmerge", "", "snfncnccf"),
    ("POST /api/v1/attachments", "A log", PEOPLE),
    ("GET /api/v1/attachments/{id}", "", TICKET),
    ("POST /api/v1/desk/changes", r#"{"ids":[1],"change":{"priority":"low"}}"#, DESK),
    ("POST /api/v1/desk/replies", r#"{"ids":[1],"body":"B"}"#, DESK),
    ("GET /api/v1/desk/incidents", "", DESK),
    ("GET /api/v1/desk/dashboard", "", DESK),
    ("POST /api/v1/desk/mail", "From: a@example.org\n\nHello", DESK),
    ("GET /api/v1/desk/settings", "", DESK),
    ("PUT /api/v1/desk/settings", r#"{"timezone":"UTC","opens":"08:00","closes":"16:00","days":[1],"holidays":[],
        "response_hours":{"urgent":1,"high":1,"normal":1,"low":1},"resolution_hours":{"urgent":9,"high":9,"normal":9,"low":9}}"#, ADMIN),
    ("GET /api/v1/desk/canned-replies", "", DESK),
    ("POST /api/v1/desk/canned-replies", r#"{"title":"A","body":"B"}"#, DESK),
    ("DELETE /api/v1/desk/canned-replies/{id}", "", DESK),
    ("GET /api/v1/desk/filters", "", DESK),
    ("POST /api/v1/desk/filters", r#"{"name":"A","filter":{"view":"mine"}}"#, DESK),
    ("DELETE /api/v1/desk/filters/{id}", "", DESK),
    ("GET /api/v1/articles", "", SIGNED_IN),
    ("GET /api/v1/articles/{id}", "", SIGNED_IN),
    ("POST /api/v1/articles", r#"{"title":"A","body":"B"}"#, DESK),
    ("PUT /api/v1/articles/{id}", r#"{"title":"A","body":"C"}"#, DESK),
    ("DELETE /api/v1/articles/{id}", "", DESK_ONCE),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    let site = Site::new(db).await;
    site.call("member", "POST", "/api/v1/attachments?name=log", "A log").await;
    let full = r#"{"subject":"Full","body":"cp: Disk quota exceeded","attachments":[FILE]}"#;
    for (role, file) in [("member", "1"), ("lead", ""), ("outsider", "")] {
        assert_eq!(
            site.call(role, "POST", "/api/v1/tickets", &full.replace("FILE", file)).await.status,
            201
        );
    }
    let fill_in = |path: &str| match path {
        "/api/v1/attachments" => format!("{path}?name=log"),
        "/api/v1/tickets/{id}/merge" | "/api/v1/tickets/{id}/split" => path.replace("{id}", "999"),
        _ => fill_in(path),
    };
    check(site, ROUTES, fill_in).await;
}
