//! The help desk.

use crate::route::Route;

pub fn routes() -> Vec<Route> {
    vec![]
}
