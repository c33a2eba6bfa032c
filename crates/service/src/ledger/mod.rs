//! Everything that adds entries. `docs/ledger.md` states the rules.
//!
//! Locks are always taken in one order: a cluster's tariff (shared), then projects by id.

pub(crate) mod admission;
pub mod allocate;
pub mod amend;
pub mod audit;
pub mod balances;
pub(crate) mod batch;
pub(crate) mod books;
pub mod categories;
pub mod credit;
pub(crate) mod expiry;
pub mod factors;
pub(crate) mod group_commit;
pub(crate) mod numeric_users;
pub mod outage;
pub mod overdraft;
pub(crate) mod rebook;
pub mod refund;
pub mod rehearse;
pub mod report;
pub(crate) mod resized;
mod retry;
pub(crate) mod run;
pub(crate) mod run_store;
pub mod scheduler;
pub(crate) mod tariff;
