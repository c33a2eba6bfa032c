//! Readings of file systems, and what they cost.
