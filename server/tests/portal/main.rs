//! The whole portal: its routes in process, and its binary as people run it.

mod api;
mod binary;
mod client;
mod commands;
mod demo;
mod private_postgres;
mod roles;
mod safety;
