//! The `purser` binary: its commands, its private PostgreSQL, its HTTP wiring and its demo.

pub mod commands;
mod config;
pub mod database;
pub mod demo;
pub mod http;
mod logging;
pub mod terminal;
