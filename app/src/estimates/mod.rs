//! When a job would start, and what would make it sooner.

#[cfg(feature = "ssr")]
pub fn routes() -> Vec<crate::routes::Route> {
    vec![]
}
