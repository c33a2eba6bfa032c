//! The pages that the menu and the command palette offer to each person.

use purser_service::{Actor, Power};

use crate::web::{Section, centre};

/// A menu entry's section, address and label, and whether this user is shown it.
type Entry = (Section, &'static str, &'static str, bool);

/// The label and address of each page in the menu, and of those that lie one step further.
pub fn pages(actor: &Actor) -> Vec<(&'static str, &'static str)> {
    let (is_desk, is_manager) = (actor.can(Power::Advise), actor.can(Power::MoveCredit));
    let further = [
        ("/why/check", "Check a script", true),
        ("/why", "Why a job failed or waits", true),
        ("/plan/campaign", "Plan a campaign", true),
        ("/plan/waiting", "Waiting jobs", true),
        ("/refusals", "Refused jobs", !centre::rules().is_without_balances),
        ("/tickets", "Your tickets", !is_desk),
        ("/tickets/new", "New ticket", true),
        ("/articles", "Articles", true),
        ("/requests/new", "Ask for credit", actor.leads_any()),
        ("/reservations/new", "Reserve nodes", actor.leads_any() || is_manager),
        ("/join", "Join a project", true),
        ("/allocations/new", "New allocation", is_manager),
        ("/lab/new", "New experiment", is_manager),
        ("/desk/dashboard", "Help desk dashboard", is_desk),
        ("/account", "Your account", true),
        ("/api-reference", "API reference", true),
    ];
    let menu = groups(actor).into_iter().flat_map(|group| group.1);
    let all = menu.map(|(_, path, label, is_shown)| (path, label, is_shown)).chain(further);
    all.filter(|page| page.2).map(|(path, label, _)| (label, path)).collect()
}

pub fn groups(actor: &Actor) -> [(Option<&'static str>, Vec<Entry>); 5] {
    let (is_staff, rules) = (actor.can(Power::ReadAllProjects), centre::rules());
    // A funder's officer only reads accounts.
    let computes = is_staff || actor.has_projects() || actor.funder().is_none();
    let own =
        vec![(Section::Home, "/", "Home", true), (Section::Notices, "/notices", "Notices", true)];
    let running = vec![
        (Section::Plan, "/plan", "Plan a job", computes),
        (Section::Costs, "/costs", "What jobs cost", computes),
        (Section::Queue, "/queue", "Queue", computes),
        (Section::Machine, "/machine", "Machine", computes),
        (Section::Jobs, "/jobs", "Jobs", true),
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
        (Section::Help, "/why", "Help", true),
        (Section::Tickets, "/tickets", "Help desk", actor.can(Power::Advise)),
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
