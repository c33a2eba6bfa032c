//! Tools for operators: re-encrypting secrets, monitoring figures, and a database role for reports.

pub mod reporting_role;
pub mod reseal;
pub mod vitals;
