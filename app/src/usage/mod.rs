//! The panel of debits per user, for an allocation or for a whole project.

pub mod panel;
mod stacked;
