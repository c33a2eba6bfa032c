//! What running the portal takes: stored secrets, vital signs, and a role for reports.

pub mod reporting_role;
pub mod reseal;
pub mod vitals;
