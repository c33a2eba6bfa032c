use sqlx::{Connection, PgConnection};

use super::*;
use crate::client::Site;

const MANUAL: &str = include_str!("../../../../docs/reference/sql.md");

async fn texts(db: &mut PgConnection, query: impl ToString) -> sqlx::Result<Vec<String>> {
    sqlx::query_scalar(AssertSqlSafe(query.to_string())).fetch_all(db).await
}

#[sqlx::test(migrations = false)]
async fn the_role_reads_the_documented_views_and_nothing_else(db: PgPool) {
    let (site, machine) = (Site::today(db.clone()).await, Machine::on(&db));
    let ticket = r#"{"subject":"Private subject","body":"Private words"}"#;
    assert_eq!(site.call("member", "POST", "/api/v1/tickets", ticket).await.status, 201);
    execute(&db, "update users set email = 'Private@example.org', password_hash = 'Private'").await;
    let role = new_role();
    machine.prints(&format!("reporting-role {role}"));
    machine.prints(&format!("reporting-role {role}"));
    machine.refuses("reporting-role a;b", "small letters");
    let own = db.connect_options().get_username().to_owned();
    machine.refuses(&format!("reporting-role {own}"), "no role for reports");
    execute(&db, format!("create role {role}_login login password 'x' in role {role}")).await;
    let options = (*db.connect_options()).clone().username(&format!("{role}_login")).password("x");
    let mut connection = PgConnection::connect_with(&options).await.unwrap();
    let reader = &mut connection;

    let columns = "select format('| `%s` | %s |', table_name,
            string_agg(format('`%s`', column_name), ', ' order by ordinal_position))
        from information_schema.columns where table_schema = 'reporting' group by table_name";
    for row in texts(reader, columns).await.unwrap() {
        assert!(MANUAL.contains(&row), "docs/reference/sql.md lacks {row}");
    }
    let views = MANUAL.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` | `"));
    for (view, _) in views {
        let rows = texts(reader, format!("select v::text from reporting.{view} v")).await.unwrap();
        assert!(!rows.concat().contains("Private"), "{view}");
    }
    let tables = "select relname::text from pg_class
        where relnamespace = 'public'::regnamespace and relkind in ('r', 'v')";
    let reading = texts(reader, tables)
        .await
        .unwrap()
        .into_iter()
        .map(|table| format!("select '' from {table}"));
    let writing = ["update reporting.projects set exempt = true", "create table mine ()"];
    for statement in reading.chain(writing.map(str::to_owned)) {
        let error = texts(reader, &statement).await.unwrap_err();
        assert!(error.to_string().contains("permission denied"), "{statement}: {error}");
    }

    let figures = "select concat_ws(' ', balance,
            (select sum(change) from reporting.entries e where e.allocation = a.allocation),
            (select sum(charged) from reporting.daily_usage where user_name = 'member'),
            (select (job, elapsed_seconds, charged) from reporting.jobs),
            (select (job, needed) from reporting.refusals), (select state from reporting.tickets))
        from reporting.allocations a where project = 'climate'";
    assert_eq!(
        texts(reader, figures).await.unwrap(),
        ["59900 59900 100 (7001,600,100) (7002,1000000) open"]
    );
    let examples = MANUAL.split("```sql\n").filter_map(|part| Some(part.split_once(";\n```")?.0));
    for example in examples.filter(|example| example.starts_with("select")) {
        let rows = texts(reader, format!("select it::text from ({example}) it")).await.unwrap();
        assert!(!rows.is_empty(), "{example}");
    }

    connection.close().await.unwrap();
    execute(&db, format!("drop owned by {role}; drop role {role}_login, {role}")).await;
    site.finish().await;
}
