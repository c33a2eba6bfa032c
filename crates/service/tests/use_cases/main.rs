//! The use cases on a real PostgreSQL, each test in a database of its own.

mod accounts;
mod allocations;
mod audit;
mod centre;
mod concurrency;
mod enforcement;
mod estimates;
mod holds;
mod import;
mod import_at_scale;
mod lab;
mod members;
mod model;
mod notices;
mod prices;
mod privacy;
mod reporting;
mod reports;
mod requests;
mod reservations;
mod sign_on;
mod snapshots;
mod storage;
mod tickets;
mod why;
