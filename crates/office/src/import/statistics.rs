//! Keeps the planner's statistics in step with a large import.

use purser_platform::{Portal, Result};

/// After booking many runs: pages are opened before autovacuum has looked at the tables.
pub async fn refresh(portal: &Portal) -> Result<()> {
    sqlx::raw_sql("analyze runs, entries, daily_usage, monthly_usage").execute(&portal.db).await?;
    Ok(())
}
