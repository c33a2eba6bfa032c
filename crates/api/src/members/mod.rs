//! Who belongs to a project, and how much each may spend.

use crate::route::Route;

pub fn routes() -> Vec<Route> {
    vec![]
}
