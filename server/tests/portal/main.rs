//! The whole portal: its routes in process, and its binary as people run it.

mod access;
mod api;
mod bad_input;
mod binary;
mod client;
mod commands;
mod credit;
mod demo;
mod estimates;
mod faults;
mod forms;
mod lab;
mod notices;
mod operations;
mod privacy;
mod private_postgres;
mod queries;
mod reporting;
mod roles;
mod safety;
mod search;
mod sign_on;
mod stale_forms;
mod tickets;
mod why;
mod zones;
