//! The policy lab: what a change to the scheduler or the machine would do.
