//! One allocation: what is left, how it has gone, and who spent it.

use crate::allocations::sharing::Sharing;
use axum::response::Response;
use leptos::prelude::*;
use purser_domain::{Resource, Standing};
use purser_service::Result;
use purser_service::days::Days;
use purser_service::queries::statement;
use purser_service::queries::usage::Scope;

use crate::allocations::heading::heading;
use crate::allocations::{burn_down, summary};
use crate::chart::Links;
use crate::projects::unbooked;
use crate::storage::kept::Kept;
use crate::ui::format;
use crate::ui::layout::{Card, Tone, anchor, notice};
use crate::usage::panel::Panel;
use crate::web::{PageRequest, Section, centre, link};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let allocation = crate::allocations::visited(&request).await?;
    // Those who only draw on it read neither its statement nor its project.
    let is_open = actor.require_sight(allocation.project_id, "project").is_ok();
    let statement = match is_open {
        true => Some(statement::statement(portal, actor, &allocation, Days::default()).await?),
        false => None,
    };
    let sharing = Sharing::load(&request, &allocation).await?;
    let outlook = purser_service::queries::outlook::of(portal, actor, &allocation).await?;
    let mut fields = request.fields();
    let zoomed =
        Days { from: fields.optional_date("left_from"), to: fields.optional_date("left_to") };
    let burn_down = statement.map(|statement| {
        burn_down::chart(zoomed, &allocation, &statement, &outlook, centre::day(portal.now()))
    });
    let is_storage = allocation.resource == Resource::Storage;
    let usage = if is_storage {
        None
    } else {
        Some(Panel::load(&request, Scope::Allocation(&allocation)).await?)
    };
    let storage =
        if is_storage { Some(Kept::of_allocation(&request, &allocation).await?) } else { None };
    // Unbooked usage that this allocation will cover is already in its overview.
    let mut uncovered =
        if is_open { unbooked::load(&request, &allocation.project).await? } else { Vec::new() };
    uncovered.retain(|share| {
        (share.resource, share.standing) == (allocation.resource, Standing::Uncovered)
    });

    Ok(request.page(&crate::allocations::name(&allocation), Section::Allocations, || {
        let (status, overview) = (summary::status_badge(&allocation), summary::overview(&allocation));
        let cutover = allocation.cutover_at.filter(|_| is_open).map(|at| {
            let text = format!("What was spent before {} is one sum in the statement, and is not in the debits per user below. ", format::date(centre::day(at)));
            notice(Tone::Plain, (text, anchor(link::project(&allocation.project), "See the project's whole usage")))
        });
        let burn_down = burn_down.map(|chart| {
            let chart = chart.view_in(allocation.denomination(request.unit), Links::zooming("left_from", "left_to"));
            let whole = request.link_with(request.uri.path(), &[("left_from", None), ("left_to", None)]);
            let more = (zoomed != Days::default()).then(|| anchor(whole, "Show the whole period")).into_any();
            view! { <Card title="What is left, day by day" more>{chart}</Card> }
        });
        let sharing = sharing.map(|sharing| sharing.view(&allocation));
        let uncovered = unbooked::notices(&allocation.project, &uncovered);
        let rules = crate::rules::outlook::cards(&allocation, &outlook);
        let hint = match is_storage {
            true => "Storage is counted day by day. What you do not use now, you can use later.",
            false => "A running job holds its cost up to its time limit. When it ends, it spends what it used and the rest comes back. A reservation holds its price until it ends.",
        };
        view! {
            {heading(&allocation)}
            {crate::rules::outlook::warning(&allocation, &outlook)}
            <div class="columns lead-in">
                <Card title="Balance" more=status>
                    {overview}
                    <p class="hint">{hint}</p>
                    {crate::requests::offers(&allocation)}
                </Card>
                {burn_down}
            </div>
            {sharing}
            {rules}
            {uncovered}
            {cutover}
            {usage.map(Panel::view)}
            {storage.map(|storage| storage.view(None))}
        }
    }))
}
