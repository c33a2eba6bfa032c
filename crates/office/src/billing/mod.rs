//! Monthly bills: who pays for each project, what each month costs them, and closing it.
//! Money never enters the job ledger. `docs/reference/bills.md` states the rules.

pub mod adjustments;
mod audit;
pub mod closing;
mod draft;
mod lines;
pub mod months;
pub mod payers;

pub(crate) use audit::differences;
pub use lines::{Bill, Line, LineKind};

/// All of a project, in the basis points in which it is split between payers.
pub const WHOLE: i32 = 10_000;
