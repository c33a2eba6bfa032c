//! Node reservations, from a lead's request to Slurm. See `docs/reference/reservations.md`.
//!
//! A reservation has a block for each repetition, and each block is one reservation in Slurm.
//! Locks are taken in this order: the reservation, the cluster's tariff, the project.

pub mod ask;
mod booking;
pub mod cancel;
pub mod capacity;
pub mod decide;
pub mod feed;
pub mod impact;
pub mod orders;
mod plan;
pub mod quote;
pub mod read;
mod record;
pub mod rules;
pub mod schedule;
mod upkeep;

pub use upkeep::upkeep;
