//! What is left of each allocation, whether it will last, and for a lead who is spending it.

use std::collections::BTreeMap;

use leptos::prelude::*;
use purser_domain::AllocationId;
use purser_domain::forecast::{Forecast, RECENT_DAYS};
use purser_service::Result;
use purser_service::paging::{Page, Paging};
use purser_service::queries::allocations::{self, Allocation, Filter};
use purser_service::queries::course::{self, Course};

use crate::allocations::{address, name, summary};
use crate::ui::layout::{Card, Tone, anchor};
use crate::web::{PageRequest, rendering};

pub struct Credit {
    allocations: Page<Allocation>,
    courses: BTreeMap<AllocationId, Course>,
}

impl Credit {
    /// Those of the reader's own projects, or else all that they may see.
    pub async fn load(request: &PageRequest, mine: bool) -> Result<Self> {
        let (portal, actor) = request.parts()?;
        let current = Filter { mine, current: true, inherited: mine, ..Filter::default() };
        let allocations = allocations::list(portal, actor, &current, &Paging::default()).await?;
        Ok(Self { courses: course::of(portal, actor, &allocations.items).await?, allocations })
    }

    /// Those in trouble come first.
    pub fn view(&self) -> Option<AnyView> {
        let mut sorted = Vec::from_iter(&self.allocations.items);
        sorted
            .sort_by_key(|one| [Tone::Bad, Tone::Warn].map(|tone| summary::status(one).0 != tone));
        let none = Course::default();
        let rows = Vec::from_iter(
            sorted.into_iter().map(|one| row(one, self.courses.get(&one.id).unwrap_or(&none))),
        );
        let more = self
            .allocations
            .next
            .as_ref()
            .map(|_| anchor("/allocations?current=true", "All of them"))
            .into_any();
        (!rows.is_empty()).then(|| {
            view! { <Card title="What is left" id="credit" more><div>{rows}</div></Card> }
                .into_any()
        })
    }
}

fn row(allocation: &Allocation, course: &Course) -> AnyView {
    let (figure, meaning) = summary::headline(allocation, true);
    let spenders = course.spenders.iter().map(|(user, percent)| format!("{user} {percent}%"));
    let spenders = spenders.reduce(|all, next| format!("{all}, {next}")).map(|all| {
        view! { <p class="hint">{anchor(address(allocation) + "#usage", format!("Last {RECENT_DAYS} days"))}": "{all}</p> }
    });
    let is_short = matches!(allocation.forecast, Forecast::RunsOut { .. } | Forecast::Exhausted);
    let may_ask = !allocation.is_for_owned_nodes
        && rendering().actor().is_ok_and(|actor| actor.leads(allocation.project_id));
    let ask = (is_short && may_ask).then(|| {
        (
            " ",
            anchor(
                format!("/requests/new?kind=supplement&allocation={}", allocation.id),
                "Ask for more",
            ),
        )
    });
    view! {
        <article class="credit">
            <h3>{anchor(address(allocation), name(allocation))}" "{summary::status_badge(allocation)}</h3>
            <p class="figure" title=summary::headline(allocation, false).0>{figure}<span>{meaning}</span></p>
            {super::course::view(allocation, &course.debits)}
            <p class="hint outlook">{summary::outlook(allocation)}{ask}</p>
            {spenders}
            {summary::limits(allocation)}
        </article>
    }
    .into_any()
}
