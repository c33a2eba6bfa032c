//! Projects' storage on the file systems, and the daily readings that measure it.

pub mod kept;
mod readings;

use purser_domain::amount::grouped;
use purser_service::storage::{BYTES_IN_A_GIB, gib};

/// `1,536 GiB`
pub fn size(bytes: i64) -> String {
    if (1..BYTES_IN_A_GIB / 2).contains(&bytes) {
        "<1\u{a0}GiB".to_owned()
    } else {
        format!("{}\u{a0}GiB", grouped(gib(bytes)))
    }
}

pub fn routes() -> Vec<crate::web::Route> {
    crate::web::routes! {
        GET "/projects/{name}/storage" => kept::page,
        GET "/projects/{name}/storage.csv" => kept::csv,
        GET "/storage" => readings::page,
        POST "/storage/readings" => readings::import,
        POST "/storage/file-systems" => readings::set_rules,
    }
}
