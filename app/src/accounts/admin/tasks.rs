//! Shows the state of the background tasks on the server that handles the request.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_service::Result;
use purser_service::tasks::{self, TaskStatus};

use crate::ui::format;
use crate::ui::layout::{Heading, Tone, anchor, aside, badge};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section};

pub fn summary(all: &[TaskStatus]) -> String {
    match all.iter().filter(|task| task.failures_in_a_row > 0).count() {
        0 => "None is failing".to_owned(),
        failing => format!("{} failing", counted(failing as i64, "task")),
    }
}

fn state(task: &TaskStatus) -> AnyView {
    match task {
        TaskStatus { failures_in_a_row: 1.., .. } => badge(Tone::Bad, "Failing"),
        TaskStatus { running_since: Some(_), .. } => badge(Tone::Busy, "At work"),
        TaskStatus { succeeded_at: Some(_), .. } => badge(Tone::Good, "Fine"),
        _ => badge(Tone::Plain, "Not run yet"),
    }
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let all = tasks::list(portal, actor)?;
    Ok(request.page("Background tasks", Section::Admin, || {
        let table = Table::new("Background tasks", &all)
            .text("Task", |task| task.name)
            .text("State", state)
            .text("Last success", |task| task.succeeded_at.map(format::exact_moment))
            .class("wraps")
            .text("Last failure", |task| (task.failed_at.map(format::exact_moment), aside(task.failure.clone())))
            .class("wraps")
            .view("This server runs none.");
        view! {
            <Heading title="Background tasks" parent=anchor("/admin", "Admin")
                about="What this server has done by itself since it started. A task that fails is tried again, and holds up no other." />
            <div class="card">{table}</div>
        }
    }))
}
