//! The use cases on a real PostgreSQL, each test in a database of its own.

mod tickets;
