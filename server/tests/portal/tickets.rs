//! The help desk.
