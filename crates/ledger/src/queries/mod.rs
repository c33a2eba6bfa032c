//! What pages and routes read. Nothing here writes.

pub mod allocations;
pub mod at_risk;
pub mod attention;
pub mod course;
pub mod entries;
pub mod fair_share;
mod forecast;
pub mod holds;
pub mod job;
pub mod jobs;
pub mod outlook;
pub mod owned_nodes;
pub mod refusals;
pub mod sorted_jobs;
pub mod statement;
pub mod usage;
