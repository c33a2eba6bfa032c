//! Who spent it: the same panel for an allocation and for a whole project.

pub mod panel;
mod stacked;
