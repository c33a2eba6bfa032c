//! Who belongs to a project, and how much each may spend.

use crate::{Portal, Result};

pub(crate) async fn upkeep(_: &Portal) -> Result<()> {
    Ok(())
}
