//! Projects' storage on the file systems, and the daily readings that measure it.

pub mod kept;
mod readings;

use leptos::prelude::*;
use purser_domain::amount::grouped;
use purser_service::storage::usage::PurgeWarning;
use purser_service::storage::{BYTES_IN_A_GIB, gib};

use crate::ui::format;
use crate::ui::layout::{Tone, anchor, notice};
use crate::web::link;

/// `1,536 GiB`
fn size(bytes: i64) -> String {
    if (1..BYTES_IN_A_GIB / 2).contains(&bytes) {
        "<1\u{a0}GiB".to_owned()
    } else {
        format!("{}\u{a0}GiB", grouped(gib(bytes)))
    }
}

pub fn purge_notice(warning: &PurgeWarning) -> AnyView {
    let PurgeWarning { project, file_system, day, near_purge_bytes, purge_days } = warning;
    let text = format!(
        "{} of {project} on {file_system} is near the purge of files older than {purge_days} days, as read on {}. \
        Move what you want to keep. ",
        size(*near_purge_bytes),
        format::date(*day)
    );
    notice(
        Tone::Warn,
        (text, anchor(format!("{}/storage", link::project(project)), "See its storage")),
    )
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
