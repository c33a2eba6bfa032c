//! Requests for credit, and deciding them.
