//! The home page of a researcher or a lead.

use leptos::prelude::*;
use purser_service::Result;
use purser_service::paging::Paging;
use purser_service::projects::{self, ProjectSummary};
use purser_service::queries::fair_share;
use purser_service::queries::usage::Share;

use super::credit::Credit;
use super::jobs::Jobs;
use super::needs::Needs;
use crate::projects::unbooked;
use crate::ui::layout::{Card, Heading, button};
use crate::web::PageRequest;

pub struct Own {
    first_project: Option<String>,
    needs: Needs,
    credit: Credit,
    jobs: Jobs,
    /// The projects with no current allocation, or with unbooked usage.
    other_projects: Vec<ProjectSummary>,
    /// Unbooked usage, by project name.
    unbooked: Vec<(String, Vec<Share>)>,
    /// Where the centre has no balances, these take the place of the allocations.
    standings: Option<Vec<fair_share::Standing>>,
}

impl Own {
    pub async fn load(request: &PageRequest) -> Result<Self> {
        let (portal, actor) = request.parts()?;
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
        Ok(Self {
            standings: match request.rules.is_without_balances {
                true => Some(fair_share::list(portal, actor, true).await?),
                false => None,
            },
            needs: Needs::load(request).await?,
            credit: Credit::load(request, true).await?,
            jobs: Jobs::load(request).await?,
            first_project,
            other_projects,
            unbooked,
        })
    }

    /// Staff who also compute get this under the centre's part.
    pub fn view(self, is_second: bool) -> AnyView {
        let title = if self.first_project.is_some() { "Today" } else { "Welcome" };
        let summary = self.jobs.summary(&self.needs.troubles);
        let heading = match is_second {
            true => view! { <h2>"Your own work"</h2> }.into_any(),
            false => view! { <Heading title>{summary}<span class="wide-only">{button("/plan", "What would a job cost?")}</span></Heading> }.into_any(),
        };
        let others = (!self.other_projects.is_empty()).then(|| {
            let table = crate::projects::list::table(&self.other_projects).view("");
            let why = self.unbooked.iter().map(|(name, shares)| unbooked::notices(name, shares)).collect_view();
            view! { <Card title="Your projects with no current allocation or with unbooked usage">{why}{table}</Card> }
        });
        let credit = match &self.standings {
            Some(standings) => Some(crate::rules::fair_share::cards(standings)),
            None => self.credit.view(),
        };
        let jobs = match self.jobs.has_none() {
            true => super::newcomer::card(self.first_project.as_deref()),
            false => self.jobs.view(&self.needs.troubles),
        };
        let (needs, under_way) = self.needs.view();
        view! {
            {heading}
            <div class="home">
                <div class="stack">{needs}{jobs}</div>
                <div class="stack">{credit}{under_way}</div>
            </div>
            {others}
        }
        .into_any()
    }
}
