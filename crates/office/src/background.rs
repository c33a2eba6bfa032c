//! Lists the background tasks of all crates.

use purser_platform::tasks::Task;

use crate::{alerts, privacy, reporting};

pub fn tasks() -> Vec<Task> {
    let own = vec![
        Task::new("Notices", |portal| Box::pin(alerts::raise_and_post(portal))),
        Task::new("Reports", |portal| Box::pin(reporting::upkeep(portal))),
        Task::new("DOIs", |portal| Box::pin(crate::outputs::doi_lookup::look_up_some(portal))),
        Task::new("Retention", |portal| Box::pin(privacy::retention::upkeep(portal))),
    ];
    let below = [purser_ledger::tasks(), purser_planning::tasks(), purser_desk::tasks()];
    below.into_iter().chain([own, purser_accounts::tasks()]).flatten().collect()
}
