//! Refreshes PostgreSQL's planner statistics after a large import.

use purser_platform::{Portal, Result};

/// Analyzes the large tables now, because people open pages before autovacuum gets to them.
pub async fn refresh(portal: &Portal) -> Result<()> {
    let analyze = |statement| sqlx::raw_sql(statement).execute(&portal.db);
    tokio::try_join!(
        analyze("analyze runs"),
        analyze("analyze entries, daily_usage, monthly_usage")
    )?;
    Ok(())
}
