//! The top of every page: the navigation, and the visitor's own menu.

use leptos::prelude::*;
use purser_domain::Unit;
use purser_service::{Actor, Power};

use super::form::PostButton;
use crate::web::{Section, Visit};

pub fn masthead(visit: &Visit, section: Section) -> AnyView {
    let is_demo = !visit.site.demo_people.is_empty();
    let actor = visit.actor().ok();
    view! {
        <header class="masthead">
            <a class="brand" href="/">
                <img src=format!("{}/icon.svg", visit.site.assets) alt="" width="24" height="24" />
                "Purser"
                {is_demo.then(|| view! { <span class="badge">"Demo"</span> })}
            </a>
            {actor.map(|actor| own_menu(actor, visit.unit))}
            {actor.map(|actor| navigation(actor, section))}
        </header>
    }
    .into_any()
}

fn navigation(actor: &Actor, current: Section) -> AnyView {
    let is_staff = actor.can(Power::ReadAllProjects);
    let entries = [
        (Section::Home, "/", "Home", true),
        (Section::Allocations, "/allocations?current=true", "Allocations", true),
        (Section::Projects, "/projects", "Projects", true),
        (Section::Requests, "/requests", "Requests", true),
        (Section::Jobs, "/jobs", "Jobs", true),
        (Section::Queue, "/queue", "Queue", true),
        (Section::Refusals, "/refusals", "Refusals", true),
        (Section::Why, "/why", "Why?", true),
        (Section::Plan, "/plan", "Plan a job", true),
        (Section::Reports, "/reports", "Reports", true),
        (Section::Tickets, "/tickets", "Help", true),
        (Section::Lab, "/lab", "Policy lab", actor.can(Power::MoveCredit)),
        (Section::Partitions, "/partitions", "Partitions", is_staff),
        (Section::People, "/people", "People", is_staff),
        (Section::Admin, "/admin", "Admin", actor.can(Power::Administer)),
    ];
    let links = entries.into_iter().filter(|entry| entry.3).map(|(section, to, label, _)| {
        view! { <a href=to aria-current=(section == current).then_some("page")>{label}</a> }
    });
    view! { <nav aria-label="Main">{links.collect_view()}</nav> }.into_any()
}

fn own_menu(actor: &Actor, unit: Unit) -> AnyView {
    let (other, label) = match unit {
        Unit::Hours => (Unit::Minutes, "Show minutes"),
        Unit::Minutes => (Unit::Hours, "Show hours"),
    };
    let unread = (actor.unread_notices > 0)
        .then(|| view! { " "<span class="badge busy">{actor.unread_notices}</span> });
    view! {
        <div class="own">
            <PostButton action="/account/unit" label class="quiet" value=("unit", other.to_string()) />
            <a href="/notices">"Notices"{unread}</a>
            <a class="name" href="/account" title="Your account">{actor.name.clone()}</a>
            <PostButton action="/sign-out" label="Sign out" class="quiet" />
        </div>
    }
    .into_any()
}
