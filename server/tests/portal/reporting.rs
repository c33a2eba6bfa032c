//! Reports on the centre's usage.
