//! Looks at runs again after a change of partition, price or allocation, in short batches.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use purser_domain::{ClusterId, ProjectId};

use super::books::Books;
use super::run_store::{self, Stretch};
use super::tariff::Tariff;
use crate::portal::Tx;
use crate::{Actor, Portal, Result};

/// How long a person's request works on its rebookings before leaving the rest to the background.
const PATIENCE: Duration = Duration::from_secs(5);

/// The runs that a change may bear on. `None` narrows nothing.
#[derive(Default)]
pub(crate) struct Affected {
    pub cluster: Option<ClusterId>,
    pub project: Option<ProjectId>,
    pub starts_at: Option<DateTime<Utc>>,
    pub ends_at: Option<DateTime<Utc>>,
}

/// Saves the need with the change that causes it, so that a crash cannot lose it.
pub(crate) async fn schedule(
    tx: &mut Tx,
    actor: &Actor,
    runs: Affected,
    reason: &str,
) -> Result<()> {
    sqlx::query!(
        "insert into rebookings (cluster_id, project_id, starts_at, ends_at, actor_id, reason)
        select c.id, p.id, $3, $4, $5, $6 from clusters c, projects p
        where ($1::int is null or c.id = $1) and ($2::int is null or p.id = $2)
            and exists (
                select from runs where cluster_id = c.id and project_id = p.id
                    and started_at >= $3 and ($4::timestamptz is null or started_at < $4))",
        runs.cluster as _,
        runs.project as _,
        runs.starts_at.unwrap_or(DateTime::UNIX_EPOCH),
        runs.ends_at,
        actor.id.0,
        reason
    )
    .execute(&mut **tx)
    .await?;
    Ok(())
}

/// Returns when nothing is left to rebook or, for a person who waits for a page, after a while.
pub(crate) async fn finish(portal: &Portal, actor: &Actor) -> Result<()> {
    let began = Instant::now();
    while actor.is_system() || began.elapsed() < PATIENCE {
        if !work_once(portal).await? {
            let is_left = sqlx::query_scalar!(r#"select exists (select from rebookings) as "it!""#);
            if !is_left.fetch_one(&portal.db).await? {
                break;
            }
            // Another worker has the rest in hand.
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
    Ok(())
}

pub(crate) async fn work_off(portal: &Portal) -> Result<()> {
    while work_once(portal).await? {}
    Ok(())
}

/// Rebooks one batch, if there is one to claim.
async fn work_once(portal: &Portal) -> Result<bool> {
    let mut tx = portal.db.begin().await?;
    let claim = sqlx::query!("select * from rebookings order by id limit 1 for update skip locked");
    let Some(task) = claim.fetch_optional(&mut *tx).await? else { return Ok(false) };
    let (cluster_id, project) = (task.cluster_id.into(), task.project_id.into());

    let tariff = Tariff::read(&mut tx, cluster_id).await?;
    let mut books = Books::open(&mut tx, task.actor_id.into(), portal.now(), &[project]).await?;
    let mut stretch = Stretch {
        cluster_id,
        project_id: Some(project),
        starts_at: task.starts_at,
        after_run: task.after_run,
        ends_at: task.ends_at,
    };
    let mut runs = stretch.next(&mut tx).await?;
    let is_last = runs.len() < super::batch::MAX_RUNS;
    runs.retain_mut(|run| run.update(&mut books, &tariff, &task.reason, |_| {}));
    run_store::save(&mut tx, cluster_id, &runs.iter().collect::<Vec<_>>()).await?;
    books.close(&mut tx).await?;

    let progress = match is_last {
        true => sqlx::query!("delete from rebookings where id = $1", task.id),
        false => sqlx::query!(
            "update rebookings set starts_at = $2, after_run = $3 where id = $1",
            task.id,
            stretch.starts_at,
            stretch.after_run
        ),
    };
    progress.execute(&mut *tx).await?;
    tx.commit().await?;
    Ok(true)
}
