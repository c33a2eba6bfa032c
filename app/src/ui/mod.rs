//! The parts that pages are made of. `style/` has a file for each.

pub mod control;
pub mod format;
pub mod live;

server_only! {
    pub mod banner;
    pub mod bar;
    pub mod findings;
    pub mod form;
    pub mod help_buttons;
    pub mod job_state;
    pub mod layout;
    pub mod masthead;
    pub mod table;
}
