//! The policy lab: what a change to the scheduler or the machine would do.

use crate::{Portal, Result};

pub(crate) async fn upkeep(_: &Portal) -> Result<()> {
    Ok(())
}
