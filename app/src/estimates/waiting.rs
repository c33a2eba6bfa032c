//! When the jobs in the queue will start: as a page, and as panels for other pages.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::estimate::roughly;
use purser_service::estimates::queued::{self, Filter, WaitingJobs};
use purser_service::paging::Paging;
use purser_service::{Result, clusters};

use crate::plan::answer;
use crate::ui::layout::{Card, anchor, aside};
use crate::ui::table::{Table, pager};
use crate::ui::words;
use crate::web::{Section, Visit, link};

/// By cluster, without those that have no such job.
pub struct Waiting(Vec<(String, WaitingJobs)>);

impl Waiting {
    async fn load(
        visit: &Visit,
        cluster: Option<&str>,
        filter: &Filter,
        paging: &Paging,
    ) -> Result<Self> {
        let ((portal, actor), mut all) = (visit.parts()?, Vec::new());
        for it in clusters::list(portal, actor)
            .await?
            .into_iter()
            .filter(|it| !it.retired && cluster.is_none_or(|name| name == it.name))
        {
            let waiting = queued::waiting(portal, actor, &it.name, filter, paging).await?;
            all.extend((!waiting.jobs.items.is_empty()).then_some((it.name, waiting)));
        }
        Ok(Self(all))
    }

    /// For the home page.
    pub async fn own(visit: &Visit) -> Result<Self> {
        let filter = Filter { user: Some(visit.actor()?.name.clone()), ..Filter::default() };
        Self::load(visit, None, &filter, &Paging::first(5)).await
    }

    /// Nothing where no job waits.
    pub fn panel(self) -> AnyView {
        let card = |(cluster, waiting): &(String, WaitingJobs)| {
            let all = anchor(
                link::to(
                    "/plan/waiting",
                    &[("cluster", cluster), ("user", &waiting.jobs.items[0].user)],
                ),
                "All your waiting jobs",
            );
            let (title, table) =
                (format!("Your waiting jobs on {cluster}"), table(cluster, waiting));
            view! { <Card title more=all>{table}</Card> }
        };
        self.0.iter().map(card).collect_view().into_any()
    }
}

fn table(cluster: &str, waiting: &WaitingJobs) -> AnyView {
    let table = Table::new(format!("Waiting jobs on {cluster}"), &waiting.jobs.items)
        .text("Job", |it| {
            let to =
                link::to("/plan/waiting", &[("cluster", cluster), ("job", &it.job.to_string())]);
            (
                anchor(to, it.label.clone().unwrap_or_else(|| it.job.to_string())),
                aside(it.name.clone()),
            )
        })
        .text("User", |it| (it.user.clone(), aside(Some(it.account.clone()))))
        .wide_only()
        .text("Partition", |it| it.partition.clone())
        .wide_only()
        .text("Starts", |it| {
            (
                it.timing.headline(),
                aside(
                    it.timing
                        .wait_seconds
                        .map(|wait| format!("9 in 10 within {}", roughly(wait.p90.max(60)))),
                ),
            )
        })
        .text("Likely end", |it| it.timing.end.map(|end| words::moment(end.p50)));
    (table.view(""), answer::warnings(&waiting.basis)).into_any()
}

pub async fn page(visit: Visit) -> Result<Response> {
    let filter: Filter = visit.query()?;
    let Waiting(all) =
        Waiting::load(&visit, visit.value("cluster"), &filter, &visit.paging()).await?;
    if filter.job.is_some() && all.is_empty() {
        return Err(purser_service::Error::NotFound("waiting job"));
    }
    Ok(visit.page("Waiting jobs", Section::Plan, || {
        let card = |(cluster, waiting): &(String, WaitingJobs)| {
            let (first, table, next) = (&waiting.jobs.items[0], table(cluster, waiting), waiting.jobs.next.clone());
            let detail = filter.job.map(|_| {
                let slurm = first.slurm_start.map(|it| view! { <p class="about">{format!("Slurm's own guess is {}.", words::moment(it))}</p> });
                view! { <section class="card answer" aria-label="Answer">{answer::start(&first.timing, None, &waiting.basis)}{slurm}</section> }
            });
            let title = cluster.clone();
            view! { {detail}<Card title>{table}{pager(next)}</Card> }
        };
        let none = all.is_empty().then(|| view! { <p class="card empty">"No job that you may see is waiting."</p> });
        (super::frame("Waiting jobs", "When each job of your projects is likely to start."), all.iter().map(card).collect_view(), none)
    }))
}
