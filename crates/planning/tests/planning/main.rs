//! The use cases on a real PostgreSQL, each test in a database of its own.

mod estimates;
mod lab;
mod reservations;
mod what_if;
mod why;
