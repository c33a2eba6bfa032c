//! Telling people what concerns them, in the portal and by mail.

use crate::route::Route;

pub fn routes() -> Vec<Route> {
    vec![]
}
