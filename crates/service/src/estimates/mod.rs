//! When a job would start, and what would make it sooner.

use crate::{Portal, Result};

pub(crate) async fn upkeep(_: &Portal) -> Result<()> {
    Ok(())
}
