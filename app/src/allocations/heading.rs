//! The heading and tabs that all of an allocation's pages share.

use leptos::prelude::*;
use purser_domain::Resource;
use purser_service::Power;
use purser_service::queries::allocations::Allocation;

use super::address;
use crate::ui::format;
use crate::ui::layout::{Heading, anchor, switch};
use crate::web::{link, rendering};

pub fn heading(allocation: &Allocation) -> AnyView {
    let request = rendering();
    let period = allocation.period();
    let pool = match allocation.partitions.is_empty() {
        true => String::new(),
        false => format!(" · only {}", allocation.partitions.join(", ")),
    };
    let terms = [
        (!allocation.qos.is_empty())
            .then(|| format!(" · only the QOS {}", allocation.qos.join(", "))),
        (allocation.rank != 1 && !allocation.is_for_owned_nodes)
            .then(|| format!(" · number {} in the order of use", allocation.rank)),
        (!allocation.is_billed && request.rules.has_bills()).then(|| " · not billed".to_owned()),
    ];
    let terms: String = terms.into_iter().flatten().collect();
    let about = format!(
        "{} · {}{pool}{terms}",
        format::capitalized(&allocation.category),
        format::days(period.from, period.to)
    );
    let title = allocation.project_title.as_ref().unwrap_or(&allocation.project);
    let is_drawn_on = super::is_only_drawn_on(allocation);
    let parent = if is_drawn_on {
        anchor("/allocations?current=true", "Allocations")
    } else {
        anchor(link::project(&allocation.project), title)
    };

    let base = address(allocation);
    let mut tabs = vec![(base.clone(), "Overview")];
    if !is_drawn_on {
        tabs.push((format!("{base}/statement"), "Statement"));
    }
    if allocation.resource != Resource::Storage {
        tabs.push((format!("/jobs?allocation={}", allocation.id), "Jobs"));
    }
    if request.can(Power::MoveCredit) {
        tabs.push((format!("{base}/credit"), "Grant credit"));
    }
    let tabs = tabs
        .into_iter()
        .map(|(to, label)| (to.clone(), label.to_owned(), to == request.uri.path()));
    let tabs = switch("This allocation", tabs.collect());
    view! { <Heading title=super::name(allocation) parent about>{tabs}</Heading> }.into_any()
}
