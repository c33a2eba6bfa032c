//! Brings in what a centre already has: its accounting history, accounts and allocations.

pub mod allocations;
pub mod associations;
mod booking;
mod lookalikes;
mod plausible;
pub mod price;
mod repeats;
pub mod sacct;
mod staged_row;
mod staging;
pub mod statistics;

use purser_domain::ProjectId;
use purser_platform::Result;
use sqlx::PgConnection;

/// Gives a project a title, unless it already has one.
async fn fill_in_title(db: &mut PgConnection, project: ProjectId, title: &str) -> Result<()> {
    let update = sqlx::query!(
        "update projects set title = left($2, 500) where id = $1 and title is null",
        project.0,
        title
    );
    update.execute(db).await?;
    Ok(())
}
