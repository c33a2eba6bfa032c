//! Telling people what concerns them, in the portal and by mail.

use crate::routes::Route;

pub fn routes() -> Vec<Route> {
    vec![]
}
