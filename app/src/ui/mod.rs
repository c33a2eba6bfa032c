//! The parts that pages are made of. `style/` has a file for each.

pub mod control;
pub mod live;
pub mod words;

server_only! {
    pub mod bar;
    pub mod form;
    pub mod layout;
    pub mod masthead;
    pub mod table;
}
