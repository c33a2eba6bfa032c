//! The help desk.

#[cfg(feature = "ssr")]
pub fn routes() -> Vec<crate::routes::Route> {
    vec![]
}
