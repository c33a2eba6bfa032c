//! Everything that adds entries. `docs/ledger.md` states the rules.
//!
//! Locks are always taken in one order: a cluster's tariff (shared), then projects by id.

pub(crate) mod admission;
pub mod allocate;
pub mod audit;
pub(crate) mod batch;
mod books;
pub mod credit;
pub(crate) mod expiry;
pub mod factors;
pub mod limits;
pub(crate) mod rebook;
pub mod refund;
pub mod report;
mod retry;
pub(crate) mod run;
pub(crate) mod run_store;
pub(crate) mod tariff;
