//! A researcher's allocations, jobs and refusals.

use leptos::prelude::*;
use purser_domain::Minutes;
use purser_service::Result;
use purser_service::paging::{Page, Paging};
use purser_service::projects::{self, ProjectSummary};
use purser_service::reports::allocations::{self, Allocation};
use purser_service::reports::jobs::{self, Job};
use purser_service::reports::refusals::{self, Failure};

use purser_service::requests::read::{self, Request};
use purser_service::storage::usage::{self, PurgeWarning};

use crate::allocations::summary;
use crate::estimates::waiting::Waiting;
use crate::ui::layout::{Card, Heading, anchor, button};
use crate::web::{Visit, link};

pub struct Own {
    user: String,
    has_projects: bool,
    allocations: Page<Allocation>,
    /// Those that the allocations do not tell the whole story of.
    other_projects: Vec<ProjectSummary>,
    jobs: Vec<Job>,
    refusals: Vec<Failure>,
    waiting: Waiting,
    requests: Vec<Request>,
    purges: Vec<PurgeWarning>,
}

impl Own {
    pub async fn load(visit: &Visit) -> Result<Self> {
        let (portal, actor) = visit.parts()?;
        let user = Some(actor.name.clone());
        let current = allocations::Filter { mine: true, current: true, ..Default::default() };
        let mine = projects::Filter { mine: true, ..Default::default() };
        let mut other_projects =
            projects::list(portal, actor, &mine, &Paging::default()).await?.items;
        other_projects.retain(|it| {
            it.current_allocations == 0 || it.waiting_cpu + it.waiting_gpu > Minutes::ZERO
        });
        let own_jobs = jobs::Filter { user: user.clone(), ..Default::default() };
        let own_refusals = refusals::Filter { user, ..Default::default() };
        let open = read::Filter { open: true, mine: true, ..Default::default() };
        Ok(Self {
            requests: read::list(portal, actor, &open, &Paging::first(8)).await?.items,
            waiting: Waiting::own(visit).await?,
            purges: usage::purge_warnings(portal, actor).await?,
            user: actor.name.clone(),
            has_projects: actor.has_projects(),
            allocations: allocations::list(portal, actor, &current, &Paging::default()).await?,
            other_projects,
            jobs: jobs::list(portal, actor, &own_jobs, &Paging::first(8)).await?.items,
            refusals: refusals::list(portal, actor, &own_refusals, &Paging::first(5)).await?.items,
        })
    }

    pub fn view(self) -> AnyView {
        let all = |path, label| anchor(link::to(path, &[("user", &self.user)]), label);
        let (all_jobs, all_refusals) =
            (all("/jobs", "All your jobs"), all("/refusals", "All your refusals"));
        let jobs = crate::jobs::list::table(
            &self.jobs,
            false,
            "None yet. Your jobs appear here once they have started.",
        );
        let refusals =
            crate::refusals::table(&self.refusals, false, "None of your jobs has been refused.");
        let others = (!self.other_projects.is_empty()).then(|| {
            let table = crate::projects::list::table(&self.other_projects, "");
            view! { <Card title="Your projects with no current allocation or with unbooked usage">{table}</Card> }
        });
        let nothing = (!self.has_projects).then(|| {
            view! {
                <p class="card empty">
                    "You are not a member of any project yet. Ask its lead to add you, or "
                    {anchor("/requests/new?kind=project", "ask for a project of your own")}"."
                </p>
            }
        });
        let requests = (!self.requests.is_empty()).then(|| {
            let table = crate::requests::list::table("Your open requests", &self.requests, "");
            view! { <Card title="Your open requests" more=anchor("/requests", "All requests")>{table}</Card> }
        });
        let more = self
            .allocations
            .next
            .map(|_| button("/allocations?current=true&mine=true", "All of them"));
        view! {
            <Heading title="Your allocations">{more}{button("/plan", "What would a job cost?")}</Heading>
            {self.purges.iter().map(crate::storage::purge_notice).collect_view()}
            {nothing}
            {requests}
            {summary::cards(&self.allocations.items)}
            {others}
            {self.waiting.panel()}
            <div class="columns wide-first">
                <Card title="Your recent jobs" more=all_jobs>{jobs}</Card>
                <Card title="Your recent refusals" more=all_refusals>{refusals}</Card>
            </div>
        }
        .into_any()
    }
}
