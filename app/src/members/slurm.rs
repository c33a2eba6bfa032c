//! How Slurm's accounts differ from the portal's membership, and whether they follow it.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_domain::membership::AccountChange;
use purser_service::members::slurm::{self, Difference};
use purser_service::{Error, Power, Result};

use crate::ui::form::{Form, hidden};
use crate::ui::format;
use crate::ui::layout::{Card, Heading, Tone, anchor, badge};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section, link};

const LISTED: usize = 500;
const NAMED: usize = 8;

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let differences = slurm::differences(portal, actor, None).await?;
    let is_admin = actor.can(Power::Administer);
    Ok(request.page("Slurm accounts", Section::Projects, || {
        view! {
            <Heading title="Slurm accounts" parent=anchor("/projects", "Projects")
                about="The portal manages the accounts of projects that began with a request, and those marked so in their settings. It touches no other." />
            {differences.into_iter().map(|difference| card(difference, is_admin)).collect_view()}
        }
    }))
}

fn card(difference: Difference, is_admin: bool) -> AnyView {
    let Difference { cluster, is_followed, taken_at, changes } = difference;
    let state = if is_followed {
        badge(Tone::Good, "Follows the portal")
    } else {
        badge(Tone::Plain, "Shown only")
    };
    let empty = match taken_at {
        Some(_) => "The managed accounts have the portal's members.",
        None => "The cluster's agent has not sent its associations yet.",
    };
    let table = Table::new(format!("Changes on {cluster}"), &changes[..changes.len().min(LISTED)])
        .text("Change", |change| format::capitalized(&change.to_string()))
        .class("wraps")
        .text("Project", |change| {
            anchor(format!("{}/members", link::project(change.account())), change.account())
        })
        .view(empty);
    let age = taken_at.map(|at| {
        format!(
            "{}, as Slurm was at {}. ",
            counted(changes.len() as i64, "change"),
            format::moment(at)
        )
    });
    let remedy = (is_followed && !changes.is_empty()).then_some(
        "If they stay, check that slurm.toml has manage_accounts = true, and read the agent's log.",
    );
    let (id, name) = (format!("follow-{cluster}"), cluster.clone());
    let submit =
        if is_followed { "Stop following" } else { "Make these changes, and keep following" };
    let form = (is_admin && (is_followed || taken_at.is_some())).then(|| {
        view! { <Form id action="/membership" submit>{hidden("cluster", name)}{hidden("is_followed", !is_followed)}</Form> }
    });
    view! { <Card title=cluster more=state>{table}<p class="hint">{age}{remedy}</p>{form}</Card> }
        .into_any()
}

/// Describes what the agent would change in Slurm. Removals come first, as they can stop work.
pub fn effect(difference: &Difference) -> String {
    let mut changes: Vec<_> = difference.changes.iter().collect();
    changes.sort_by_key(|change| !matches!(change, AccountChange::RemoveUser { .. }));
    let mut named: Vec<String> = changes.iter().take(NAMED).map(ToString::to_string).collect();
    named.extend(
        (changes.len() > NAMED)
            .then(|| format!("make {}", counted((changes.len() - NAMED) as i64, "other change"))),
    );
    let now = if named.is_empty() { "change nothing now".to_owned() } else { named.join(", ") };
    format!(
        "The agent of {} will {now}. From then on it follows each change of members.",
        difference.cluster
    )
}

pub async fn follow(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::Administer)?;
    let differences = slurm::differences(portal, actor, None).await?;
    let chosen = differences
        .iter()
        .find(|difference| request.value("cluster") == Some(&difference.cluster))
        .ok_or(Error::NotFound("cluster"))?;
    let is_followed = request.value("is_followed") == Some("true");
    if is_followed
        && let Some(review) = request.review(effect(chosen), "Follow the portal".to_owned()).await?
    {
        return Ok(review);
    }
    slurm::follow(portal, actor, &chosen.cluster, is_followed).await?;
    let state = if is_followed { "follow the portal" } else { "are left as they are" };
    request
        .done("/membership", format!("The managed accounts on {} {state}.", chosen.cluster))
        .await
}
