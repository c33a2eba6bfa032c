//! Readings of file systems, and what they cost.

use crate::route::Route;

pub fn routes() -> Vec<Route> {
    vec![]
}
