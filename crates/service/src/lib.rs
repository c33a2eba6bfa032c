//! Every use case of Purser, with its SQL, its transaction and its authorization.
//! Pages, routes and commands call these and nothing below them.

pub mod accounts;
mod authz;
mod bulk;
mod checks;
pub mod clusters;
mod directory;
mod error;
pub mod estimates;
pub mod import;
pub mod journal;
pub mod lab;
pub mod ledger;
pub mod local_time;
mod lookout;
mod lookups;
pub mod mail;
pub mod members;
pub mod notices;
pub mod operations;
pub mod own_case;
pub mod paging;
pub mod paths;
mod portal;
mod precedence;
pub mod privacy;
pub mod projects;
pub mod reference;
pub mod reporting;
pub mod reports;
pub mod requests;
pub mod reservations;
pub mod search;
pub mod settings;
pub mod status;
pub mod storage;
pub mod tickets;
pub mod turns;
pub mod upkeep;
pub mod why;

pub use authz::{Actor, Power};
pub use error::{Error, Result};
pub use portal::{Clock, PoolSizes, Portal};
