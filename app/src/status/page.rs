//! The public status page: clusters, maintenance and announcements.

use axum::response::{IntoResponse, Response};
use leptos::prelude::*;
use purser_domain::amount::grouped;
use purser_domain::duration::describe;
use purser_service::reservations::{feed, schedule};
use purser_service::status::announcements::{self, Announcement};
use purser_service::status::maintenance::{self, Maintenance};
use purser_service::status::{self, ClusterStatus, Status};
use purser_service::{Power, Result, local_time};

use crate::ui::format;
use crate::ui::layout::{Card, Heading, Tone, anchor, badge, button, notice};
use crate::web::{PageRequest, Section};

pub async fn page(request: PageRequest) -> Result<Response> {
    let mut status = status::get(request.portal()).await?;
    let [schedules, posts] = [maintenance::POWER, Power::Advise]
        .map(|power| request.actor().is_ok_and(|actor| actor.can(power)));
    if posts {
        status.announcements = announcements::list(request.portal(), request.actor()?).await?;
    }
    Ok(request.page("Status", Section::Status, || {
        let actions = (posts.then(|| button("/announcements/new", "Post an announcement")), schedules.then(|| button("/maintenance/new", "Schedule maintenance")));
        let clusters = status.clusters.iter().map(|state| cluster(state, &status)).collect_view();
        let planned = listed(status.maintenance.iter().map(|planned| outage(&request, planned, schedules)).collect(), "None is planned.");
        let announced = listed(status.announcements.iter().map(|posted| announcement(&request, posted, posts)).collect(), "There are none.");
        view! {
            <Heading title="Status" about=format!("As of {}", format::moment(status.now))>{actions}</Heading>
            <div class="cards">{clusters}</div>
            <div class="columns top">
                <Card title="Maintenance" more=anchor("/status.ics", "Calendar feed")>{planned}</Card>
                <Card title="Announcements" more=anchor("/status.txt", "Plain text")>{announced}</Card>
            </div>
        }
    }))
}

fn listed(items: Vec<AnyView>, empty: &'static str) -> AnyView {
    match items.is_empty() {
        true => view! { <p class="empty">{empty}</p> }.into_any(),
        false => view! { <ul class="news">{items}</ul> }.into_any(),
    }
}

fn cluster(state: &ClusterStatus, status: &Status) -> AnyView {
    let closed: Vec<&Maintenance> = status
        .maintenance
        .iter()
        .filter(|closed| closed.cluster == state.name && closed.starts_at <= status.now)
        .collect();
    let (tone, word) = match state.heard_at {
        _ if closed.iter().any(|outage| outage.partition.is_none()) => {
            (Tone::Bad, "Under maintenance")
        }
        _ if !closed.is_empty() => (Tone::Warn, "Partly under maintenance"),
        None => (Tone::Plain, "Not monitored"),
        Some(_) if state.is_silent => (Tone::Warn, "No recent report"),
        Some(_) if state.nodes_in_service == 0 => (Tone::Bad, "Down"),
        Some(_) if state.nodes_in_service * 10 < state.nodes * 9 => (Tone::Warn, "Reduced"),
        Some(_) => (Tone::Good, "In service"),
    };
    let nodes = state.heard_at.map(|at| {
        let age = describe((status.now - at).num_seconds());
        format!(
            "{} of {} nodes were up {age} ago.",
            grouped(state.nodes_in_service),
            grouped(state.nodes)
        )
    });
    let nodes = nodes.unwrap_or("The cluster does not report to the portal.".to_owned());
    view! { <Card title=state.name.clone() more=badge(tone, word)><p>{nodes}</p></Card> }.into_any()
}

fn item(
    title: &str,
    mark: Option<AnyView>,
    when: String,
    details: &str,
    change: Option<String>,
    rest: Option<AnyView>,
) -> AnyView {
    let label = format!("Change {title}");
    let change = change.map(|to| view! { <a href=to aria-label=label>"Change"</a> });
    let details =
        (!details.is_empty()).then(|| view! { <p class="as-typed">{details.to_owned()}</p> });
    view! { <li><div class="card-head"><h3>{title.to_owned()}" "{mark}</h3>{change}</div><p class="about">{when}</p>{details}{rest}</li> }.into_any()
}

fn outage(request: &PageRequest, planned: &Maintenance, is_staff: bool) -> AnyView {
    let now = request.portal().now();
    let mark = match (planned.starts_at - now).num_minutes() {
        minutes @ 1.. => badge(Tone::Warn, format!("In {}", describe(minutes * 60))),
        _ => badge(Tone::Bad, "Going on"),
    };
    let slurm = match (&planned.problem, planned.is_in_slurm) {
        (Some(problem), _) => {
            Some(notice(Tone::Bad, format!("Slurm says: “{problem}”. The portal keeps trying.")))
        }
        (None, false) => Some(notice(Tone::Plain, "Slurm has not confirmed it yet.")),
        (None, true) => None,
    };
    let when =
        format!("{}, {}", planned.place(), local_time::span(&planned.span(), request.zone()));
    let change = planned.id.filter(|_| is_staff).map(|id| format!("/maintenance/{id}"));
    item(&planned.title, Some(mark), when, &planned.details, change, slurm.filter(|_| is_staff))
}

fn announcement(request: &PageRequest, posted: &Announcement, is_staff: bool) -> AnyView {
    let (mark, verb) = match posted.starts_at > request.portal().now() {
        true => (Some(badge(Tone::Plain, "Not shown yet")), "From"),
        false => (posted.is_urgent.then(|| badge(Tone::Bad, "Urgent")), "Since"),
    };
    let change = is_staff.then(|| format!("/announcements/{}", posted.id));
    item(
        &posted.title,
        mark,
        format!("{verb} {}", format::moment(posted.starts_at)),
        &posted.details,
        change,
        None,
    )
}

/// A login message is better in UTC than not at all, so an unknown zone is no error.
pub async fn text(request: PageRequest) -> Result<Response> {
    let zone = request
        .value("timezone")
        .and_then(|name| schedule::zone(name).ok())
        .unwrap_or(request.zone());
    Ok(status::get(request.portal()).await?.to_text(zone).into_response())
}

pub async fn calendar(request: PageRequest) -> Result<Response> {
    feed::of_maintenance(request.portal()).await.map(crate::reservations::icalendar)
}
