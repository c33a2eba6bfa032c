//! The use cases on a real PostgreSQL, each test in a database of its own.

mod allocations;
mod audit;
mod concurrency;
mod enforcement;
mod holds;
mod members;
mod model;
mod own_case;
mod periods;
mod prices;
mod queries;
mod resized;
mod rules;
mod snapshots;
mod storage;
