//! How Slurm's shares and QOS differ from the rules, and whether they follow them.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_service::clusters::priorities::{self, PriorityDifference};
use purser_service::{Error, Power, Result};

use crate::ui::form::{Form, hidden};
use crate::ui::format::capitalized;
use crate::ui::layout::{Card, Tone, badge};
use crate::ui::table::Table;
use crate::web::PageRequest;

const LISTED: usize = 500;

fn changes(difference: &PriorityDifference) -> Vec<String> {
    let moves = difference
        .lowered
        .iter()
        .map(|(account, qos)| format!("run the jobs of {account} under the QOS {qos}"));
    difference.changes.iter().map(ToString::to_string).chain(moves).collect()
}

pub(super) fn card(difference: PriorityDifference, is_admin: bool) -> AnyView {
    let changes = changes(&difference);
    let PriorityDifference { cluster, is_followed, taken_at, .. } = difference;
    let state = if is_followed {
        badge(Tone::Good, "Follows the rules")
    } else {
        badge(Tone::Plain, "Shown only")
    };
    let empty = match taken_at {
        Some(_) => "Slurm has the shares and QOS that the rules call for today.",
        None => "The cluster's agent has not sent its associations yet.",
    };
    let table =
        Table::new(format!("Shares and QOS on {cluster}"), &changes[..changes.len().min(LISTED)])
            .text("What the rules call for", |change| capitalized(change))
            .class("wraps")
            .view(empty);
    let hint = (!is_followed).then_some("Until an admin agrees, the agent changes nothing, and jobs past a step keep their priority.");
    let (id, name) = (format!("priorities-{cluster}"), cluster.clone());
    let submit =
        if is_followed { "Stop following" } else { "Make these changes, and keep following" };
    let form = (is_admin && (is_followed || taken_at.is_some())).then(|| {
        view! { <Form id action="/rules/priorities" submit>{hidden("cluster", name)}{hidden("is_followed", !is_followed)}</Form> }
    });
    view! { <Card title=format!("Shares and QOS on {cluster}") more=state>{table}<p class="hint">{hint}</p>{form}</Card> }.into_any()
}

pub async fn follow(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::Administer)?;
    let differences = priorities::differences(portal, actor).await?;
    let chosen =
        differences.iter().find(|difference| request.value("cluster") == Some(&difference.cluster));
    let (chosen, is_followed) =
        (chosen.ok_or(Error::NotFound("cluster"))?, request.value("is_followed") == Some("true"));
    let effect = format!(
        "The agent of {} will make the {} listed here. From then on it sets shares, and moves waiting jobs between QOS, as the rules say.",
        chosen.cluster,
        counted(changes(chosen).len() as i64, "change")
    );
    if is_followed
        && let Some(review) = request.review(effect, "Follow the rules".to_owned()).await?
    {
        return Ok(review);
    }
    priorities::follow(portal, actor, &chosen.cluster, is_followed).await?;
    let state = if is_followed { "follow the rules" } else { "are left as they are" };
    request.done("/rules", format!("Shares and QOS on {} {state}.", chosen.cluster)).await
}
