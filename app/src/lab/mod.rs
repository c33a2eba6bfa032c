//! The policy lab: what a change to the scheduler or the machine would do.

#[cfg(feature = "ssr")]
pub fn routes() -> Vec<crate::routes::Route> {
    vec![]
}
