//! The help desk.

use crate::{Portal, Result};

pub(crate) async fn upkeep(_: &Portal) -> Result<()> {
    Ok(())
}
