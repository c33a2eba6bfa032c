//! Who belongs to a project, and how much each may spend. `docs/members.md` states the rules.

pub mod caps;
pub mod class_list;
pub mod invitations;
pub mod roster;
pub mod slurm;

use crate::{Portal, Result};

pub(crate) async fn upkeep(portal: &Portal) -> Result<()> {
    invitations::fulfil(portal).await
}
