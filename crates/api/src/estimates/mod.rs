//! When a job would start, and what would make it sooner.

use crate::route::Route;

pub fn routes() -> Vec<Route> {
    vec![]
}
