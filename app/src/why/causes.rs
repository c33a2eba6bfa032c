//! For staff: the centre's most frequent causes, and who needs help.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::grouped;
use purser_service::Result;
use purser_service::why::overview;

use super::frame::heading;
use crate::ui::bar::{bar, percent};
use crate::ui::findings::prose;
use crate::ui::layout::{Card, anchor, aside};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section, link};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let overview = overview::get(portal, actor).await?;
    Ok(request.page("Causes", Section::Why, || {
        let most = overview.causes.first().map_or(0, |it| it.jobs);
        let causes = Table::new("Causes, the most frequent first", &overview.causes)
            .text("Cause", |it| it.cause.title())
            .text("Compared", |it| view! { <span class="meter ranked">{bar(&[("series-1", it.jobs)], most)}</span> })
            .class("grows")
            .wide_only()
            .number("Jobs", |it| grouped(it.jobs))
            .number("Users", |it| it.users.to_string())
            .amount("CPU spent", |it| it.cpu)
            .wide_only()
            .amount("GPU spent", |it| it.gpu)
            .wide_only()
            .view("No job has failed or been refused.");
        let people = Table::new("People whose jobs fail most", &overview.people)
            .text("User", |it| (anchor(link::to("/jobs", &[("user", &it.user)]), &it.user), aside(Some(it.commonest_cause.title().to_owned()))))
            .number("Failed", |it| format!("{} of {}", grouped(it.failed), grouped(it.jobs)))
            .number("Share", |it| percent(it.failed, it.jobs))
            .view("Nobody has had three jobs, and a fifth of all, fail.");
        let stuck = Table::new("Waiting jobs that can never start", &overview.stuck)
            .text("Job", |it| {
                let more = (it.jobs > 1).then(|| format!("and {} more", it.jobs - 1));
                (anchor(link::to("/why", &[("job", &it.job.to_string()), ("cluster", &it.cluster)]), it.job), aside(Some(it.user.clone())), aside(more))
            })
            .text("Why", |it| prose(&it.message))
            .view("None is in the queue.");
        view! {
            {heading("Causes", "What went wrong in the last 30 days, and who needs help.")}
            <Card title="Most frequent">{causes}</Card>
            <div class="columns">
                <Card title="Who needs help">{people}</Card>
                <Card title="Waiting for ever">{stuck}</Card>
            </div>
        }
    }))
}
