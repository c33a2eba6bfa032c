//! "Plan a job": its cost, its likely start, and what would make it sooner.

mod address;
mod island;

server_only! {
    pub mod answer;
    mod options;
    pub mod page;
    mod sliders;
    mod timeline;
}
