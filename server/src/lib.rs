//! The `purser` binary: its commands, its private PostgreSQL, its HTTP wiring and its demo.

pub mod commands;
pub mod database;
pub mod demo;
pub mod http;
pub mod terminal;
