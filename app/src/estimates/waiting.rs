//! When the jobs in the queue will start: as a page, and as panels for other pages.

use axum::response::{IntoResponse, Redirect, Response};
use leptos::prelude::*;
use purser_domain::estimate::roughly;
use purser_domain::why::Answer;
use purser_service::estimates::queued::{self, Filter, WaitingJobs};
use purser_service::paging::Paging;
use purser_service::why::job;
use purser_service::{Result, clusters};

use crate::plan::answer;
use crate::ui::format;
use crate::ui::layout::{Card, anchor, aside, button};
use crate::ui::table::{Table, pager};
use crate::web::{PageRequest, Section, link};

/// Waiting jobs by cluster. Clusters that have none are left out.
pub struct Waiting(Vec<(String, WaitingJobs)>);

impl Waiting {
    async fn load(
        request: &PageRequest,
        cluster: Option<&str>,
        filter: &Filter,
        paging: &Paging,
    ) -> Result<Self> {
        let ((portal, actor), mut all) = (request.parts()?, Vec::new());
        for known in clusters::list(portal, actor)
            .await?
            .into_iter()
            .filter(|known| !known.retired && cluster.is_none_or(|name| name == known.name))
        {
            let waiting = queued::waiting(portal, actor, &known.name, filter, paging).await?;
            all.extend((!waiting.jobs.items.is_empty()).then_some((known.name, waiting)));
        }
        Ok(Self(all))
    }

    /// Loads the job that a "why" page explains, if it waits and has an estimated start.
    pub async fn of_answer(request: &PageRequest, answer: Option<&Answer>) -> Result<Self> {
        let Some(Answer { job: Some(id), cluster, run: None, .. }) = answer else {
            return Ok(Self(Vec::new()));
        };
        let filter = Filter { job: Some(id.clone()), ..Filter::default() };
        let mut all = Self::load(request, cluster.as_deref(), &filter, &Paging::first(1)).await?;
        all.0.retain(|entry| entry.1.jobs.items[0].timing.start.is_some());
        Ok(all)
    }

    /// The first job's estimate in full.
    pub fn first_start(&self, more: AnyView) -> AnyView {
        let Some((_, waiting)) = self.0.first() else { return ().into_any() };
        let first = &waiting.jobs.items[0];
        let id = first.label.clone().unwrap_or_else(|| first.job.to_string());
        let slurm = first.slurm_start.map(|time| view! { <p class="about">{format!("Slurm's own guess is {}.", format::moment(time))}</p> });
        view! {
            <section class="card answer" aria-label="Estimate">
                <p class="planned">{format!("Job {id} on {}", first.partition)}</p>
                {answer::start("Starts", &first.timing, None, &waiting.basis)}{slurm}
                <p class="actions">{more}</p>
            </section>
        }
        .into_any()
    }
}

fn table(cluster: &str, waiting: &WaitingJobs) -> AnyView {
    let table = Table::new(format!("Waiting jobs on {cluster}"), &waiting.jobs.items)
        .text("Job", |job| {
            let id = job.label.clone().unwrap_or_else(|| job.job.to_string());
            let to = link::to("/plan/waiting", &[("cluster", cluster), ("job", &id)]);
            (anchor(to, id), aside(job.name.clone()))
        })
        .text("User", |job| (job.user.clone(), aside(Some(job.account.clone()))))
        .wide_only()
        .text("Partition", |job| job.partition.clone())
        .wide_only()
        .text("Starts", |job| {
            let bound = job
                .timing
                .wait_seconds
                .map(|wait| format!("9 in 10 within {}", roughly(wait.p90.max(60))));
            (job.timing.headline(), aside(bound.or(job.timing.reasons.first().cloned())))
        })
        .text("Likely end", |job| job.timing.end.map(|end| format::moment(end.p50)));
    (table.view(""), answer::warnings(&waiting.basis)).into_any()
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let (filter, cluster): (Filter, _) = (request.query()?, request.value("cluster"));
    let all = Waiting::load(&request, cluster, &filter, &request.paging()).await?;
    let why = filter.job.as_deref().map(|id| {
        let query: Vec<_> =
            [("job", id)].into_iter().chain(cluster.map(|name| ("cluster", name))).collect();
        (id, link::to("/why", &query))
    });
    if let Some((id, to)) = why.as_ref().filter(|_| all.0.is_empty()) {
        // It has started since, unless there is no such job.
        job::by_id(request.portal(), request.actor()?, id, cluster).await?;
        return Ok(Redirect::to(to).into_response());
    }
    Ok(request.page("Waiting jobs", Section::Plan, || {
        let card = |(cluster, waiting): &(String, WaitingJobs)| {
            let (title, table, next) =
                (cluster.clone(), table(cluster, waiting), waiting.jobs.next.clone());
            view! { <Card title>{table}{pager(next)}</Card> }
        };
        let detail = why.map(|(_, to)| all.first_start(button(to, "Why it waits")));
        let none = all
            .0
            .is_empty()
            .then(|| view! { <p class="card empty">"No job that you may see is waiting."</p> });
        let frame =
            super::frame("Waiting jobs", "When each job of your projects is likely to start.");
        (frame, detail, all.0.iter().map(card).collect_view(), none)
    }))
}
