//! The machine: a map of a cluster's nodes.

mod pointer;

server_only! {
    mod map;
    mod page;

    pub use page::page;
}
