//! Who spent it: the same panel for an allocation and for a whole project.

pub mod csv;
pub mod panel;
mod stacked;
