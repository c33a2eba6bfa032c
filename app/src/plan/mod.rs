//! "What if": a job's cost and planned start.

mod answer;
mod island;

server_only! {
    pub mod page;
}
