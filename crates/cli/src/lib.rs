//! What `sproject` and `purser-slurm` share.

pub mod client;
pub mod manuals;
