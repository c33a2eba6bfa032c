//! Reports on the centre's usage.

use crate::route::Route;

pub fn routes() -> Vec<Route> {
    vec![]
}
