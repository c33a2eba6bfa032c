//! The tabs of Help: one place to ask, and the lists that asking leads to.

use leptos::prelude::*;
use purser_service::Power;

use super::layout::switch;
use crate::web::rendering;

pub fn tabs() -> AnyView {
    let request = rendering();
    let pages = [
        ("/why", "Ask", true),
        ("/why/check", "Check a script", true),
        ("/refusals", "Refused jobs", !request.rules.is_without_balances),
        ("/tickets", "Your tickets", !request.can(Power::Advise)),
        ("/articles", "Articles", true),
        ("/why/causes", "Causes", request.can(Power::ReadAllProjects)),
        ("/why/rules", "Our advice", request.can(Power::Advise)),
    ];
    let links = pages.into_iter().filter(|page| page.2);
    switch(
        "Help",
        links
            .map(|(to, label, _)| (to.to_owned(), label.to_owned(), to == request.uri.path()))
            .collect(),
    )
}
