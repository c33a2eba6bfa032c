//! A researcher's home page: their allocations, jobs and refusals.

use leptos::prelude::*;
use purser_service::Result;
use purser_service::members::joining::{self, JoinRequest};
use purser_service::paging::{Page, Paging};
use purser_service::projects::{self, ProjectSummary};
use purser_service::queries::allocations::Allocation;
use purser_service::queries::usage::Share;
use purser_service::queries::{allocations, fair_share};
use purser_service::requests::read::{self, Request};
use purser_service::storage::usage::{self, PurgeWarning};

use crate::allocations::summary;
use crate::estimates::waiting::Waiting;
use crate::jobs::activity::Activity;
use crate::projects::unbooked;
use crate::ui::layout::{Card, Heading, anchor, button};
use crate::web::PageRequest;

pub struct Own {
    first_project: Option<String>,
    allocations: Page<Allocation>,
    /// The projects with no current allocation, or with unbooked usage.
    other_projects: Vec<ProjectSummary>,
    /// Unbooked usage, by project name.
    unbooked: Vec<(String, Vec<Share>)>,
    activity: Activity,
    waiting: Waiting,
    requests: Vec<Request>,
    purges: Vec<PurgeWarning>,
    asking_to_join: Vec<JoinRequest>,
    /// Where the centre has no balances, these take the place of the allocations.
    standings: Option<Vec<fair_share::Standing>>,
}

impl Own {
    pub async fn load(request: &PageRequest) -> Result<Self> {
        let (portal, actor) = request.parts()?;
        let current = allocations::Filter {
            mine: true,
            current: true,
            inherited: true,
            ..Default::default()
        };
        let mine = projects::Filter { mine: true, ..Default::default() };
        let mut other_projects =
            projects::list(portal, actor, &mine, &Paging::default()).await?.items;
        let first_project = other_projects.first().map(|project| project.name.clone());
        other_projects.retain(|project| {
            (project.current_allocations == 0 && !request.rules.is_without_balances)
                || !project.waiting.is_empty()
        });
        let mut unbooked = Vec::new();
        for project in other_projects.iter().filter(|project| !project.waiting.is_empty()) {
            unbooked.push((project.name.clone(), unbooked::load(request, &project.name).await?));
        }
        let open = read::Filter { open: true, mine: true, ..Default::default() };
        Ok(Self {
            standings: match request.rules.is_without_balances {
                true => Some(fair_share::list(portal, actor, true).await?),
                false => None,
            },
            requests: read::list(portal, actor, &open, &Paging::first(8)).await?.items,
            waiting: Waiting::own(request).await?,
            asking_to_join: joining::to_decide(portal, actor).await?,
            purges: usage::purge_warnings(portal, actor).await?,
            first_project,
            allocations: allocations::list(portal, actor, &current, &Paging::default()).await?,
            other_projects,
            unbooked,
            activity: Activity::load(request, &actor.name).await?,
        })
    }

    pub fn view(self) -> AnyView {
        let is_new = self.activity.jobs.is_empty();
        let first_job = is_new.then(|| super::newcomer::card(self.first_project.as_deref()));
        let others = (!self.other_projects.is_empty()).then(|| {
            let table = crate::projects::list::table(&self.other_projects, "");
            let why = self.unbooked.iter().map(|(name, shares)| unbooked::notices(name, shares)).collect_view();
            view! { <Card title="Your projects with no current allocation or with unbooked usage">{why}{table}</Card> }
        });
        let requests = (!self.requests.is_empty()).then(|| {
            let table = crate::requests::list::table("Your open requests", &self.requests, "");
            view! { <Card title="Your open requests" more=anchor("/requests", "All requests")>{table}</Card> }
        });
        let more = self
            .allocations
            .next
            .map(|_| button("/allocations?current=true&mine=true", "All of them"));
        let title = match (&self.first_project, &self.standings) {
            (None, _) => "Welcome",
            (_, Some(_)) => "Your projects",
            _ => "Your allocations",
        };
        let cards = self.standings.as_deref().map_or_else(
            || summary::cards(&self.allocations.items),
            crate::rules::fair_share::cards,
        );
        view! {
            <Heading title>{more}{button("/plan", "What would a job cost?")}</Heading>
            {self.purges.iter().map(crate::storage::purge_notice).collect_view()}
            {crate::members::joining::card(&self.asking_to_join)}
            {requests}
            {cards}
            {others}
            {self.waiting.panel()}
            {first_job}
            {self.activity.view("Your")}
        }
        .into_any()
    }
}
