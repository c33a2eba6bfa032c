//! When waiting jobs will start, how such estimates turned out, and campaigns.

use leptos::prelude::*;

use crate::ui::layout::{Heading, button, switch};

mod campaign;
mod scorecard;
pub mod waiting;

pub fn routes() -> Vec<crate::web::Route> {
    use crate::plan::page as plan;
    crate::web::routes! {
        GET "/plan.csv" => plan::csv,
        GET "/plan/campaign" => campaign::page,
        GET "/plan/waiting" => waiting::page,
        GET "/plan/scorecard" => scorecard::page,
    }
}

/// The heading, and the links between the planner's pages.
pub fn frame(title: &'static str, about: &'static str) -> AnyView {
    let pages = [
        ("/plan", "Job"),
        ("/plan/campaign", "Campaign"),
        ("/plan/waiting", "Waiting jobs"),
        ("/plan/scorecard", "Scorecard"),
    ];
    let here = crate::web::rendering().uri.path().to_owned();
    let links = pages
        .into_iter()
        .map(|(path, name)| (path.to_owned(), name.to_owned(), path == here))
        .collect();
    view! { <Heading title about>{button("/why/check", "Check a script")}</Heading>{switch("Planner", links)} }.into_any()
}
