//! The audit notices a change to any stored figure.

use purser_testing::*;
use sqlx::{AssertSqlSafe, PgPool};

#[sqlx::test(migrations = false)]
async fn each_stored_figure_is_checked(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.allocate("astro", 1000).await;
    centre.tell(job(1, 2).completed(600)).await;
    centre.tell(job(2, 2).hold(60)).await;
    let figures = [
        ("allocations", &["credit", "held", "debit", "granted", "expired", "carried_out"][..]),
        ("member_totals", &["held", "debit"]),
        ("daily_usage", &["runs", "charged", "refunded", "day"]),
        ("monthly_usage", &["runs", "charged", "refunded", "day"]),
        ("runs", &["held", "charged", "partition_factor", "user_id"]),
    ];
    for (table, columns) in figures {
        for column in columns {
            let shift = async |by: i32| {
                let sql = AssertSqlSafe(format!("update {table} set {column} = {column} + ({by})"));
                sqlx::raw_sql(sql).execute(&centre.db).await.unwrap();
            };
            shift(7).await;
            let found = centre.differences().await;
            assert!(!found.is_empty(), "{table}.{column} is not checked");
            shift(-7).await;
        }
    }
    centre.finish().await;
}
