//! Readings of file systems, and what they cost.

use crate::routes::Route;

pub fn routes() -> Vec<Route> {
    vec![]
}
