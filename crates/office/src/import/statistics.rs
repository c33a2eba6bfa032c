//! Refreshes PostgreSQL's planner statistics after a large import.

use purser_platform::{Portal, Result};

/// Analyzes the large tables now, because people open pages before autovacuum gets to them.
pub async fn refresh(portal: &Portal) -> Result<()> {
    sqlx::raw_sql("analyze runs, entries, daily_usage, monthly_usage").execute(&portal.db).await?;
    Ok(())
}
