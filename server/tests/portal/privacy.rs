//! Pseudonyms in the demo's centre, which has a row in every feature's tables.

use chrono::{DateTime, Utc};
use purser_domain::run::RunFacts;
use purser_service::accounts::people;
use purser_service::ledger::report::{RunReport, report_runs};
use purser_service::privacy::pseudonyms::{Pseudonymising, pseudonymise};
use purser_service::{Actor, Portal, staff};
use sqlx::{AssertSqlSafe, PgPool};

/// A member, a lead, a manager and a consultant.
const LEAVERS: [&str; 4] = ["otter", "heron", "badger", "robin"];

/// Every column of any type that can hold words, whether or not the use case knows of it.
async fn columns_that_match(db: &PgPool, pattern: &str) -> Vec<String> {
    let columns = "select table_name::text, column_name::text from information_schema.columns
        join information_schema.tables using (table_schema, table_name)
        where table_schema = 'public' and table_type = 'BASE TABLE'
            and udt_name !~ '^_?(int|bool|timestamp|date|numeric|float|bytea)' order by 1, 2";
    let columns: Vec<(String, String)> = sqlx::query_as(columns).fetch_all(db).await.unwrap();
    let mut found = Vec::new();
    for (table, column) in columns {
        let search = format!(r#"select exists (select from {table} where "{column}"::text ~* $1)"#);
        let search = sqlx::query_scalar::<_, bool>(AssertSqlSafe(search)).bind(pattern);
        if search.fetch_one(db).await.unwrap() {
            found.push(format!("{table}.{column}"));
        }
    }
    found
}

/// Ends the leavers' jobs and all Slurm memberships, which the made-up cluster never does.
async fn leave_the_cluster(portal: &Portal) {
    sqlx::query("delete from slurm_members").execute(portal.pool()).await.unwrap();
    let running = "select job, started_at, user_name, project, partition from reporting.jobs
        where state = 'RUNNING' and user_name = any($1)";
    let running: Vec<(i64, DateTime<Utc>, String, String, String)> =
        sqlx::query_as(running).bind(&LEAVERS[..]).fetch_all(portal.pool()).await.unwrap();
    let ends = running.into_iter().map(|(job, started_at, user, account, partition)| {
        let facts = RunFacts { denied: true, ..RunFacts::default() };
        RunReport {
            job,
            started_at,
            user,
            account,
            wckey: None,
            partition,
            facts,
            already_runs: false,
        }
    });
    report_runs(portal, &Actor::system(), "demo", ends.collect()).await.unwrap();
}

pub async fn assert_that_pseudonyms_leave_no_trace(portal: &Portal) {
    let (db, system) = (portal.pool(), &Actor::system());
    let mut words = Vec::new();
    for name in LEAVERS {
        let person = people::get(portal, system, name).await.unwrap();
        words.extend([Some(person.name), person.full_name, person.email].into_iter().flatten());
    }
    let pattern = format!("(^|[^a-z]|\\\\n)({})($|[^a-z])", words.join("|"));
    let before = columns_that_match(db, &pattern).await;
    for place in ["journal.action", "snapshots.content", "requests.authors", "users.name"] {
        assert!(before.iter().any(|column| column == place), "{before:?}");
    }
    leave_the_cluster(portal).await;
    let figures = || {
        let all =
            "select concat((select json_agg(a order by allocation) from reporting.allocations a),
            (select json_agg(m order by allocation_id, user_id) from member_totals m))";
        sqlx::query_scalar::<_, String>(all).fetch_one(db)
    };
    let balances = figures().await.unwrap();

    for name in LEAVERS {
        staff::retire(portal, system, name, true).await.unwrap();
        let preview = pseudonymise(portal, system, name, &Pseudonymising::default()).await.unwrap();
        let rewrite = preview.passages.into_iter().map(|passage| passage.id).collect();
        let request =
            Pseudonymising { confirm: Some(name.to_owned()), ordinary_word: false, rewrite };
        pseudonymise(portal, system, name, &request).await.unwrap();
    }
    assert_eq!(columns_that_match(db, &pattern).await, [""; 0]);
    assert_eq!(figures().await.unwrap(), balances);
}
