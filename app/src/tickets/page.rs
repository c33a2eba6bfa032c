//! One ticket.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::notices::inbox;
use purser_service::tickets::{context, incidents, read, triage, viewers};
use purser_service::{Result, turns};

use super::reply::Composer;
use super::{beside, parts, thread};
use crate::ui::format;
use crate::ui::layout::{Heading, Tone, anchor, badge, notice};
use crate::web::{PageRequest, Section};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let asked: i64 = request.parameter()?;
    let turn = turns::for_page(portal, actor).await?;
    let ticket = read::get(portal, actor, asked).await?;
    let summary = &ticket.summary;
    if summary.id != asked {
        return request.moved_to(&parts::address(summary.id)).await;
    }
    if !request.is_refresh() {
        inbox::read_about(portal, actor, &parts::address(summary.id)).await?;
    }
    let composer = Composer::load(&request, &ticket).await?;
    let (mut context, mut consultants, mut incident) = (None, Vec::new(), None);
    let mut others = Vec::new();
    if summary.triage.is_some() {
        others = viewers::others(portal, actor, summary.id).await?;
        context = Some(context::get(portal, actor, summary.id).await?);
        consultants = triage::consultants(portal, actor).await?;
        incident = incidents::list(portal, actor)
            .await?
            .into_iter()
            .find(|found| found.tickets.contains(&summary.id));
    }
    let (head, before) =
        ((summary.subject.clone(), Section::Tickets), request.fields().optional_count("before"));
    let page = request.page_aside(turn, head, move || {
        let summary = &ticket.summary;
        let about = format!(
            "Ticket {} · {} · opened {}",
            summary.id,
            summary.requester,
            format::moment(summary.created_at)
        );
        let incident = incident.map(|found| {
            let link = anchor(format!("/desk/incidents/{}", summary.id), "Answer them together");
            notice(
                Tone::Warn,
                (
                    format!(
                        "{} tickets have this cause and came close together. ",
                        found.tickets.len()
                    ),
                    link,
                ),
            )
        });
        let verb = if others.len() == 1 { "has" } else { "have" };
        let others = (!others.is_empty())
            .then(|| badge(Tone::Warn, format!("{} also {verb} this open", others.join(", "))));
        let state = parts::state_badge(summary);
        let thread = thread::view(&ticket, before, composer.stopped_at());
        let (actions, forms) = (super::triage::buttons(&ticket), composer.view(&ticket));
        let (status, readers) =
            (super::triage::status(&ticket, &consultants), super::triage::readers(&ticket));
        let (beside, keys) =
            context.map(|found| (beside::view(summary.id, &found), parts::shortcuts())).unzip();
        view! {
            <Heading title=summary.subject.clone() parent=parts::desk() about><span class="phone-only ticket-state">{state}</span><span class="viewers" aria-live="polite">{others}</span>{actions}</Heading>
            {incident}
            <div class="ticket">
                <div>{thread}{forms}{keys}</div>
                <div>{status}{readers}{beside}</div>
            </div>
        }
    });
    page.await
}
