//! The policy lab: what a change to the scheduler or the machine would do.

use crate::route::Route;

pub fn routes() -> Vec<Route> {
    vec![]
}
