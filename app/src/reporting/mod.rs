//! Reports on the centre's usage.

use crate::routes::Route;

pub fn routes() -> Vec<Route> {
    vec![]
}
