//! Recomputes every stored balance and summary, on one snapshot.

use chrono::DateTime;
use purser_domain::Minutes;
use schemars::JsonSchema;
use serde::Serialize;

use super::run_store::Stretch;
use crate::portal::Tx;
use crate::{Actor, Portal, Power, Result};

/// Enough of each kind to see the pattern.
const MAX_SHOWN: i64 = 50;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Audit {
    pub allocations: i64,
    pub runs: i64,
    pub entries: i64,
    pub differences: Vec<String>,
}

pub async fn audit(portal: &Portal, actor: &Actor) -> Result<Audit> {
    actor.require(Power::Audit)?;
    let mut tx = portal.db.begin_with("begin isolation level repeatable read read only").await?;
    let counts = sqlx::query!(
        r#"select (select count(*) from allocations) as "allocations!",
            (select count(*) from runs) as "runs!", (select count(*) from entries) as "entries!""#
    )
    .fetch_one(&mut *tx)
    .await?;
    let mut differences =
        sqlx::query_file_scalar!("src/ledger/audit.sql", MAX_SHOWN).fetch_all(&mut *tx).await?;
    differences.extend(mispriced_runs(&mut tx).await?);
    differences.extend(crate::reporting::differences(&mut tx, MAX_SHOWN).await?);
    Ok(Audit {
        allocations: counts.allocations,
        runs: counts.runs,
        entries: counts.entries,
        differences,
    })
}

/// Runs whose stored amounts do not follow from their facts and factors.
async fn mispriced_runs(tx: &mut Tx) -> Result<Vec<String>> {
    let mut differences = Vec::new();
    for cluster in sqlx::query!("select id, name from clusters").fetch_all(&mut **tx).await? {
        let mut stretch = Stretch {
            cluster_id: cluster.id.into(),
            project_id: None,
            starts_at: DateTime::UNIX_EPOCH,
            after_run: 0,
            ends_at: None,
        };
        while (differences.len() as i64) < MAX_SHOWN {
            let runs = stretch.next(tx).await?;
            if runs.is_empty() {
                break;
            }
            for run in runs {
                let (start, booked) = (run.key.started_at, run.booking);
                let held =
                    booked.allocation.map_or(Minutes::ZERO, |_| run.facts.held(start, booked.rate));
                let (due, stored) = (
                    (held.0, run.facts.charge(start, booked.rate).0),
                    (booked.held.0, booked.charged.0),
                );
                if due != stored {
                    differences.push(format!(
                        "job {} of {}: (held, charged) is stored as {stored:?}, but its facts give {due:?}",
                        run.key.job, cluster.name
                    ));
                }
            }
        }
    }
    differences.truncate(MAX_SHOWN as usize);
    Ok(differences)
}
