//! The top of every page: the search box, the navigation, and the visitor's own menu.

use leptos::prelude::*;
use purser_domain::Unit;
use purser_service::{Actor, Power};

use super::form::PostButton;
use crate::web::{PageRequest, Section, centre};

/// A menu entry's section, address and label, and whether this user is shown it.
type Entry = (Section, &'static str, &'static str, bool);

pub fn masthead(request: &PageRequest, section: Section) -> AnyView {
    let is_demo = !request.site.demo_people.is_empty();
    let rest = match request.actor() {
        Ok(actor) => (search_box(), menu(actor, request.unit, section)).into_any(),
        Err(_) => view! {
            <div class="own">
                <a href="/status">"Status"</a>
                {(section == Section::Status).then(|| view! { <a href="/sign-in">"Sign in"</a> })}
            </div>
        }
        .into_any(),
    };
    view! {
        <header class="masthead">
            <a class="brand" href="/">
                <img src=format!("{}/icon.svg", request.site.assets) alt="" width="24" height="24" />
                "Purser"
                {is_demo.then(|| view! { <span class="badge">"Demo"</span> })}
            </a>
            {rest}
        </header>
    }
    .into_any()
}

fn search_box() -> AnyView {
    view! {
        <form role="search" action="/search">
            <input type="search" name="q" aria-label="Find anything" autocapitalize="none"
                placeholder="Search jobs, projects, people, tickets" />
        </form>
    }
    .into_any()
}

/// A side bar where there is room for one, and else behind a button.
fn menu(actor: &Actor, unit: Unit, current: Section) -> AnyView {
    let groups = groups(actor).map(|(title, entries)| {
        let links = entries.into_iter().filter(|entry| entry.3).map(|(section, to, label, _)| {
            let count = (section == Section::Notices).then(|| unread(actor));
            view! { <li><a href=to aria-current=(section == current).then_some("page")>{label}{count}</a></li> }
        });
        let links: Vec<_> = links.collect();
        let heading = title.map(|title| view! { <p>{title}</p> });
        (!links.is_empty()).then(|| view! { <div>{heading}<ul>{links}</ul></div> })
    });
    let (other, label) = match (unit, centre::rules().units.0.is_empty()) {
        (Unit::Hours, true) => (Unit::Minutes, "Show minutes"),
        (Unit::Minutes, true) => (Unit::Hours, "Show hours"),
        (Unit::Hours, false) => (Unit::Minutes, "Show exact amounts"),
        (Unit::Minutes, false) => (Unit::Hours, "Show rounded amounts"),
    };
    view! {
        <button type="button" popovertarget="menu">"Menu"{unread(actor)}</button>
        <div id="menu" popover="auto">
            <nav aria-label="Main">{groups}</nav>
            <div class="own">
                <div id="unit"><PostButton action="/account/unit" label class="quiet" value=("unit", other.to_string()) /></div>
                <a class="name" href="/account" title="Your account">{actor.name.clone()}</a>
                <PostButton action="/sign-out" label="Sign out" class="quiet" />
            </div>
        </div>
    }
    .into_any()
}

fn unread(actor: &Actor) -> AnyView {
    let count = actor.unread_notices;
    (count > 0).then(|| view! { " "<span class="badge busy">{count}</span> }).into_any()
}

fn groups(actor: &Actor) -> [(Option<&'static str>, Vec<Entry>); 5] {
    let (is_staff, rules) = (actor.can(Power::ReadAllProjects), centre::rules());
    // A funder's officer only reads accounts.
    let computes = is_staff || actor.has_projects() || actor.funder().is_none();
    let own =
        vec![(Section::Home, "/", "Home", true), (Section::Notices, "/notices", "Notices", true)];
    let running = vec![
        (Section::Plan, "/plan", "Plan a job", computes),
        (Section::Costs, "/costs", "What jobs cost", computes),
        (Section::Queue, "/queue", "Queue", computes),
        (Section::Jobs, "/jobs", "Jobs", true),
        (Section::Refusals, "/refusals", "Refusals", !rules.is_without_balances),
        (Section::Reservations, "/reservations", "Reservations", computes),
    ];
    let credit = vec![
        (Section::Allocations, "/allocations?current=true", "Allocations", true),
        (Section::Projects, "/projects", "Projects", true),
        (Section::Requests, "/requests", "Requests", true),
        (Section::Reports, "/reports", "Reports", true),
        (
            Section::Organisations,
            "/organisations",
            "Organisations",
            actor.is_head() || (is_staff && actor.centre_has_organisations),
        ),
        (
            Section::Bills,
            "/bills",
            "Bills",
            rules.has_bills()
                && (is_staff
                    || (actor.is_head()
                        && !actor.visible_projects(false).unwrap_or_default().is_empty())),
        ),
    ];
    let support = vec![
        (Section::Why, "/why", "Why?", computes),
        (Section::Tickets, "/tickets", "Help", true),
        (Section::Status, "/status", "Status", true),
    ];
    let centre = vec![
        (Section::People, "/people", "People", is_staff),
        (Section::Partitions, "/partitions", "Partitions", is_staff),
        (Section::Rules, "/rules", "Rules", is_staff && *rules != Default::default()),
        (Section::Lab, "/lab", "Policy lab", actor.can(Power::MoveCredit)),
        (Section::Journal, "/journal", "Audit log", actor.can(Power::Audit)),
        (Section::Admin, "/admin", "Admin", actor.can(Power::Administer)),
    ];
    [
        (None, own),
        (Some("Computing"), running),
        (Some("Credit"), credit),
        (Some("Support"), support),
        (Some("Centre"), centre),
    ]
}
