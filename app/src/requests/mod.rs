//! Requests for credit, and deciding them.

#[cfg(feature = "ssr")]
pub fn routes() -> Vec<crate::routes::Route> {
    vec![]
}
