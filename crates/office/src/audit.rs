//! `purser audit`: the ledger's checks, and those of the reports' digests.

use purser_ledger::ledger;
pub use purser_ledger::ledger::audit::Audit;
use purser_platform::{Actor, Portal, Result};

use crate::reporting;

pub async fn audit(portal: &Portal, actor: &Actor) -> Result<Audit> {
    let (mut audit, mut tx) = ledger::audit::of_ledger(portal, actor).await?;
    audit.differences.extend(reporting::differences(&mut tx).await?);
    Ok(audit)
}
