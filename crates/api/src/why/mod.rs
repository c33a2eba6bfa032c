//! Why a submission failed, a job waits or a job died.

use crate::route::Route;

pub fn routes() -> Vec<Route> {
    vec![]
}
