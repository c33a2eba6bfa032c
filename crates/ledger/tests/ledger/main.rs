//! The use cases on a real PostgreSQL, each test in a database of its own.

mod allocations;
mod audit;
mod concurrency;
mod enforcement;
mod funds;
mod funds_model;
mod holds;
mod members;
mod model;
mod monthly_limit;
mod own_case;
mod owned_nodes;
mod periods;
mod prices;
mod project_life;
mod queries;
mod resized;
mod rules;
mod snapshots;
mod storage;
