//! Requests for credit, and deciding them. `docs/reference/requests.md` states the rules.
//!
//! A request's row is locked before the projects that it touches.

pub mod ask;
mod carry_out;
pub mod decide;
pub mod evidence;
pub mod read;
mod record;
mod terms;

pub use terms::Terms;
