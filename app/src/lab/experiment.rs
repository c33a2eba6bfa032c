//! One experiment: its progress, and then its answer.

use axum::http::{HeaderValue, header};
use axum::response::Response;
use leptos::prelude::*;
use purser_domain::lab::ExperimentState;
use purser_service::Result;
use purser_service::lab::{self, Experiment};

use super::{answer, wording};
use crate::ui::form::PostButton;
use crate::ui::format;
use crate::ui::layout::{Card, Heading, Tone, anchor, button, notice};
use crate::web::{PageRequest, Section};

const REFRESH_SECONDS: u16 = 3;

pub(super) async fn visited(request: &PageRequest) -> Result<Experiment> {
    let (portal, actor) = request.parts()?;
    lab::get(portal, actor, request.parameter()?).await
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let experiment = visited(&request).await?;
    let title = wording::title(&experiment);
    let refreshes = !experiment.state.is_over() && request.value("refresh").is_none();

    let mut response = request.page(&title, Section::Lab, || {
        let Experiment { id, question, asked_by, created_at, .. } = &experiment;
        let about = format!(
            "{}. Asked by {asked_by} on {}.",
            wording::jobs(question),
            format::moment(*created_at)
        );
        let changes =
            wording::changes(question).into_iter().map(|change| view! { <li>{change}</li> });
        let body = match (&experiment.comparison, experiment.state) {
            (Some(comparison), _) => answer::view(*id, question, comparison),
            (_, ExperimentState::Failed) => notice(
                Tone::Bad,
                format!("It failed. {}", experiment.failure.clone().unwrap_or_default()),
            ),
            (_, ExperimentState::Cancelled) => notice(Tone::Plain, "It was cancelled."),
            _ => progress(&experiment, refreshes),
        };
        let again = button(format!("/lab/new?like={id}"), "Change and run again");
        view! {
            <Heading title=title.clone() parent=anchor("/lab", "Policy lab") about>{again}</Heading>
            <ul class="changes" aria-label="What changes">{changes.collect_view()}</ul>
            {body}
        }
    });
    if refreshes {
        response.headers_mut().insert(header::REFRESH, HeaderValue::from(REFRESH_SECONDS));
    }
    Ok(response)
}

fn progress(experiment: &Experiment, refreshes: bool) -> AnyView {
    let (address, percent) = (wording::address(experiment.id), experiment.percent);
    let about = match experiment.state {
        ExperimentState::Queued => "It waits for its turn: the lab runs one experiment at a time.",
        _ => "The jobs are being simulated, as things are and with the change.",
    };
    let refresh = match refreshes {
        true => button(format!("{address}?refresh=no"), "Stop refreshing"),
        false => button(&address, "Refresh"),
    };
    view! {
        <Card title="Progress" more=wording::state(experiment)>
            <progress max="100" value=percent aria-label="Progress"></progress>
            <p>{about}" You can leave this page, and find the answer at its address later."</p>
            <div class="actions"><PostButton action=format!("{address}/cancel") label="Cancel the experiment" />{refresh}</div>
        </Card>
    }
    .into_any()
}

pub async fn cancel(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let experiment = lab::cancel(portal, actor, request.parameter()?).await?;
    match experiment.state {
        ExperimentState::Cancelled => {
            request.done("/lab", format!("{} is cancelled.", wording::title(&experiment))).await
        }
        _ => request.done(&wording::address(experiment.id), "It was over already.").await,
    }
}
