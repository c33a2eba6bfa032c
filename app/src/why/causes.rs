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
use crate::web::{PageRequest, Section, centre, link};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let overview = overview::get(portal, actor).await?;
    Ok(request.page("Causes", Section::Help, || {
        let most = overview.causes.first().map_or(0, |row| row.jobs);
        let causes = Table::new("Causes, the most frequent first", &overview.causes)
            .text("Cause", |row| row.cause.title())
            .text("Compared", |row| view! { <span class="meter ranked">{bar(&[("series-1", row.jobs)], most)}</span> })
            .class("grows")
            .wide_only()
            .number("Jobs", |row| grouped(row.jobs))
            .number("Users", |row| row.users.to_string());
        let causes = request.rules.charged_units().into_iter().fold(causes, |table, unit| {
            let heading = if centre::unit(unit).is_named() { "Spent".to_owned() } else { format!("{} spent", unit.label()) };
            table.amount(&heading, centre::unit(unit), |row| row.spent(unit)).wide_only()
        });
        let causes = causes.view("No job has failed or been refused.");
        let people = Table::new("People whose jobs fail most", &overview.people)
            .text("User", |row| (anchor(link::to("/jobs", &[("user", &row.user)]), &row.user), aside(Some(row.commonest_cause.title().to_owned()))))
            .number("Failed", |row| format!("{} of {}", grouped(row.failed), grouped(row.jobs)))
            .number("Share", |row| percent(row.failed, row.jobs))
            .view("Nobody has had three jobs, and a fifth of all, fail.");
        let stuck = Table::new("Waiting jobs that can never start", &overview.stuck)
            .text("Job", |row| {
                let more = (row.jobs > 1).then(|| format!("and {} more", row.jobs - 1));
                (anchor(link::to("/why", &[("job", &row.job.to_string()), ("cluster", &row.cluster)]), row.job), aside(Some(row.user.clone())), aside(more))
            })
            .text("Why", |row| prose(&row.message))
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
