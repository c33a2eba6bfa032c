//! The parts that pages are made of. `style/` has a file for each.

pub mod browser;

everywhere! {
    pub mod live;
    pub mod palette;
}

on_demand! {
    pub mod control;
    pub mod preview;
}

server_only! {
    pub mod banner;
    pub mod bar;
    pub mod cluster_choice;
    pub mod findings;
    pub mod form;
    pub mod format;
    pub mod help_buttons;
    pub mod help_tabs;
    pub mod job_state;
    pub mod layout;
    pub mod masthead;
    pub mod menu;
    pub mod needs;
    pub mod price_words;
    pub mod snapshot_age;
    pub mod table;
    pub mod unsaved_text;
}
