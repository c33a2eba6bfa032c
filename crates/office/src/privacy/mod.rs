//! Exports and pseudonymises personal data, and deletes old tickets.

mod columns;
pub mod export;
mod passages;
pub mod pseudonyms;
pub mod retention;
mod traces;
