//! One allocation: what is left, how it has gone, and who spent it.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::{Resource, Standing};
use purser_service::reports::allocations::Allocation;
use purser_service::reports::usage::Scope;
use purser_service::reports::{Days, statement};
use purser_service::{Power, Result};

use super::{address, burn_down, summary};
use crate::projects::unbooked;
use crate::storage::kept::Kept;
use crate::ui::layout::{Card, Heading, Tone, anchor, notice, switch};
use crate::ui::words;
use crate::usage::panel::Panel;
use crate::web::{Section, Visit, link, rendering};

pub async fn page(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let allocation = super::visited(&visit).await?;
    let statement = statement::statement(portal, actor, &allocation, Days::default()).await?;
    let burn_down = burn_down::chart(&allocation, &statement, portal.now().date_naive());
    let is_storage = allocation.resource == Resource::Storage;
    let usage = if is_storage {
        None
    } else {
        Some(Panel::load(&visit, Scope::Allocation(&allocation)).await?)
    };
    let storage =
        if is_storage { Some(Kept::of_allocation(&visit, &allocation).await?) } else { None };
    // What waits for this very allocation is in its overview.
    let mut uncovered = unbooked::load(&visit, &allocation.project).await?;
    uncovered.retain(|it| (it.resource, it.standing) == (allocation.resource, Standing::Uncovered));

    Ok(visit.page(&super::name(&allocation), Section::Allocations, || {
        let (status, overview) = (summary::status_badge(&allocation), summary::overview(&allocation));
        let cutover = allocation.cutover_at.map(|at| {
            let text = format!("What was spent before {} is one sum in the statement, and is not in the debits per user below. ", words::date(at.date_naive()));
            notice(Tone::Plain, (text, anchor(link::project(&allocation.project), "See the project's whole usage")))
        });
        let burn_down = burn_down.view_in(allocation.denomination(visit.unit));
        let uncovered = unbooked::notices(&allocation.project, &uncovered);
        let hint = match is_storage {
            true => "Each day spends its share of the GiB that were kept on it. What is not used now can be used later.",
            false => "A running job holds its cost up to its time limit. When it ends, it spends what it used and the rest comes back. A reservation holds its price until it ends.",
        };
        view! {
            {heading(&allocation)}
            <div class="columns lead-in">
                <Card title="Balance" more=status>
                    {overview}
                    <p class="hint">{hint}</p>
                    {crate::requests::offers(&allocation)}
                </Card>
                <Card title="Burn-down">{burn_down}</Card>
            </div>
            {uncovered}
            {cutover}
            {usage.map(Panel::view)}
            {storage.map(|it| it.view(None))}
        }
    }))
}

/// The top of each of an allocation's pages.
pub(super) fn heading(allocation: &Allocation) -> AnyView {
    let visit = rendering();
    let period = allocation.period();
    let pool = match allocation.partitions.is_empty() {
        true => String::new(),
        false => format!(" · only {}", allocation.partitions.join(", ")),
    };
    let about = format!(
        "{} · {}{pool}",
        words::capitalized(&allocation.category),
        words::days(period.from, period.to)
    );
    let title = allocation.project_title.as_ref().unwrap_or(&allocation.project);
    let parent = anchor(link::project(&allocation.project), title);

    let base = address(allocation);
    let mut tabs = vec![(base.clone(), "Overview"), (format!("{base}/statement"), "Statement")];
    if allocation.resource != Resource::Storage {
        tabs.push((format!("/jobs?allocation={}", allocation.id), "Jobs"));
    }
    if visit.can(Power::MoveCredit) {
        tabs.push((format!("{base}/credit"), "Grant credit"));
    }
    let tabs =
        tabs.into_iter().map(|(to, label)| (to.clone(), label.to_owned(), to == visit.uri.path()));
    let tabs = switch("This allocation", tabs.collect());
    view! { <Heading title=super::name(allocation) parent about>{tabs}</Heading> }.into_any()
}
