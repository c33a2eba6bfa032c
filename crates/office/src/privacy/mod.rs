//! Personal data: handing it out, taking the name off it, and not keeping tickets for ever.

mod columns;
pub mod export;
mod passages;
pub mod pseudonyms;
pub mod retention;
mod traces;
