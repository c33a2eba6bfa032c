//! Why a submission failed, a job waits or a job died.

#[cfg(feature = "ssr")]
pub fn routes() -> Vec<crate::routes::Route> {
    vec![]
}
