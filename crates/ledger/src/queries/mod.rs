//! What pages and routes read. Nothing here writes.

pub mod allocations;
pub mod attention;
pub mod entries;
pub mod fair_share;
mod forecast;
pub mod holds;
pub mod job;
pub mod jobs;
pub mod outlook;
pub mod owned_nodes;
pub mod refusals;
pub mod statement;
pub mod usage;
