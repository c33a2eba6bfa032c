//! Brings in what a centre already has, and takes it back out if that was a mistake.

pub mod allocations;
pub mod associations;
mod booking;
mod bundles;
pub mod coldfront;
mod facts;
mod lookalikes;
pub(crate) mod plausible;
pub mod price;
pub mod records;
mod repeats;
pub mod sacct;
mod staged_row;
mod staging;
pub mod statistics;
pub mod storage;
pub mod undo;
pub mod uploads;
