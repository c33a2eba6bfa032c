//! Readings of file systems, and what they cost.

use crate::{Portal, Result};

pub(crate) async fn upkeep(_: &Portal) -> Result<()> {
    Ok(())
}
