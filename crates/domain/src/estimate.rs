//! When a job would start, and what would make it sooner.
