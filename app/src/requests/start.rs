//! The page and the buttons from which a new request is started.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::request::RequestKind;
use purser_domain::{Minutes, Resource};
use purser_service::paging::{self, Paging};
use purser_service::queries::allocations;
use purser_service::queries::allocations::{Allocation, Filter};
use purser_service::{Result, projects};

use crate::allocations::{name, summary};
use crate::ui::layout::{Card, Heading, anchor, button, primary_button};
use crate::web::{PageRequest, Section, link, rendering};

/// How long after its end an allocation is still offered for extension or renewal.
const OFFERED_AFTER_END: chrono::Duration = chrono::Duration::days(180);

/// Buttons for the requests that this allocation allows. Only the project's leads get them.
pub fn offers(allocation: &Allocation) -> AnyView {
    let page_request = rendering();
    if allocation.is_for_owned_nodes
        || !page_request.actor().is_ok_and(|actor| actor.leads(allocation.project_id))
    {
        return ().into_any();
    }
    let is_over = allocation.ends_at <= page_request.portal().now();
    let offers = [
        (
            RequestKind::ProgressReport,
            "Report progress",
            !is_over && allocation.withheld > Minutes::ZERO,
        ),
        (RequestKind::Supplement, "Ask for more", !is_over),
        (RequestKind::Extension, "Extend", true),
        (RequestKind::Renewal, "Renew", true),
        (RequestKind::Transfer, "Transfer", !is_over && allocation.resource != Resource::Storage),
    ];
    let buttons = offers.into_iter().filter(|offer| offer.2).map(|(kind, label, _)| {
        button(format!("/requests/new?kind={kind}&allocation={}", allocation.id), label)
    });
    view! { <p class="actions">{buttons.collect_view()}</p> }.into_any()
}

pub async fn page(page_request: &PageRequest) -> Result<Response> {
    let (portal, actor) = page_request.parts()?;
    let all = Paging::first(paging::MAX_SIZE);
    let mut own =
        allocations::list(portal, actor, &Filter { mine: true, ..Filter::default() }, &all)
            .await?
            .items;
    own.retain(|award| {
        actor.leads(award.project_id)
            && !award.is_for_owned_nodes
            && award.ends_at + OFFERED_AFTER_END > portal.now()
    });
    let is_renewed = |old: &Allocation| {
        own.iter().any(|other| {
            (other.project_id, other.resource, other.rank, &other.qos)
                == (old.project_id, old.resource, old.rank, &old.qos)
                && other.starts_at >= old.ends_at
        })
    };
    let own: Vec<_> = own
        .iter()
        .filter(|award| award.ends_at > portal.now() || !is_renewed(award))
        .cloned()
        .collect();
    let mine = projects::Filter { mine: true, ..Default::default() };
    let mut led = projects::list(portal, actor, &mine, &all).await?.items;
    led.retain(|project| project.leads.contains(&actor.name));

    Ok(page_request.page("New request", Section::Requests, || {
        let cards = own.iter().map(|award| {
            let (title, status, overview, offers) = (name(award), summary::status_badge(award), summary::overview(award), offers(award));
            view! { <Card title more=status>{overview}{offers}</Card> }
        });
        let further = led.iter().map(|project| {
            let to = link::to("/requests/new", &[("kind", "allocation"), ("project", &project.name)]);
            view! { <a class="button" href=to>{format!("A new allocation for {}", project.name)}</a> }
        });
        let (cards, further) = (cards.collect_view(), further.collect_view());
        view! {
            <Heading title="New request" parent=anchor("/requests", "Requests")
                about="Anyone can ask for a new project. Its lead and delegates ask for the rest." />
            <Card title="Something new">
                <p class="actions">{primary_button("/requests/new?kind=project", "A new project")}{further}</p>
            </Card>
            <div class="cards">{cards}</div>
        }
    }))
}
