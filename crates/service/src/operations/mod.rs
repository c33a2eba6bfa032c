//! What running the portal takes: its schema, its stored secrets, and its vital signs.

pub mod reporting_role;
pub mod reseal;
pub mod schema;
pub mod vault;
pub mod vitals;
