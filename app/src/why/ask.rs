//! "Why?": a job's id or a paste, and its explanation.

use axum::http::Method;
use axum::response::{IntoResponse, Redirect, Response};
use leptos::prelude::*;
use purser_domain::why::Answer;
use purser_service::Result;
use purser_service::why::{self, Question, job};

use super::frame::{cluster_field, cluster_names, heading, or_mistake, text_field, typed};
use super::panel;
use crate::estimates::waiting::Waiting;
use crate::ui::findings::{explanation, habits};
use crate::ui::layout::{Card, anchor};
use crate::web::{PageRequest, Section, link};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let is_posted = request.method == Method::POST;
    let text = typed(&request, if is_posted { "text" } else { "job" }).unwrap_or_default();
    let cluster = request.value("cluster").map(str::to_owned);
    // An answer about a job has an address, to reload or to pass on.
    if let Some(id) = job::id_in(&text).filter(|_| is_posted) {
        let cluster = job::submitted_in(&text).and_then(|job| job.1).or(cluster.as_deref());
        let query: Vec<(&str, &str)> =
            [("job", id)].into_iter().chain(cluster.map(|name| ("cluster", name))).collect();
        return Ok(Redirect::to(&link::to("/why", &query)).into_response());
    }
    let (answer, mistake) = match is_posted || !text.is_empty() {
        true => or_mistake(
            why::ask(portal, actor, Question { text: text.clone(), cluster: cluster.clone() })
                .await,
        )?,
        false => (None, None),
    };
    let advice = if answer.is_none() { Some(panel::load(&request).await?) } else { None };
    let clusters = cluster_names(&request).await?;
    let waiting = Waiting::of_answer(&request, answer.as_ref()).await?;

    Ok(request.page(if mistake.is_some() { "Error: Why?" } else { "Why?" }, Section::Why, || {
        let hint = "An error, an sbatch line, a script, the output of squeue, sacct or scontrol, or a log: \
            all together is best. Up to 4 MiB. It is not stored.";
        let cluster = cluster_field(clusters, answer.as_ref().and_then(|answer| answer.cluster.clone()).or(cluster));
        view! {
            {heading("Why?", "Why a job was refused, waits or died, and what to change.")}
            {answer.as_ref().map(|answer| answer_view(answer, &text))}
            {waiting.first_start(anchor("/plan/scorecard", "How such estimates turned out"))}
            <form class="card form paste" method="post" action="/why">
                {text_field("text", "A job's id, or whatever you saw", hint, text, mistake)}
                {cluster}
                <button class="primary">"Explain it"</button>
            </form>
            {advice.map(|panel| panel.whole())}
        }
    }))
}

fn answer_view(answer: &Answer, text: &str) -> AnyView {
    let title = answer.job.as_ref().map_or("What it means".to_owned(), |job| format!("Job {job}"));
    let more = answer.run.map(|run| anchor(format!("/jobs/{run}"), "Its record")).into_any();
    let (why, advice) = (
        explanation(&answer.explanation),
        (!answer.habits.is_empty()).then(|| habits(&answer.habits, false)),
    );
    let help = crate::ui::help_buttons::ask_about(
        if answer.job.is_some() { "jobs" } else { "error" },
        text,
    );
    view! { <Card title more>{why}{advice}<div class="actions">{help}</div></Card> }.into_any()
}
