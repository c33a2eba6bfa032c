//! Who belongs to a project, and how much each may spend. `docs/reference/members.md` states the rules.

pub mod caps;
pub mod class_list;
pub mod invitations;
pub mod joining;
pub mod project_settings;
pub mod roster;
pub mod slurm;
