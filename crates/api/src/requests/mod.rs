//! Requests for credit, and deciding them.

use crate::route::Route;

pub fn routes() -> Vec<Route> {
    vec![]
}
