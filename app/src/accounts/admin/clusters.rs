//! Adding and retiring clusters, and the tokens of their schedulers.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::scheduler::Cluster;
use purser_service::clusters::problems::{self, SetupProblem};
use purser_service::{Result, clusters};

use super::admin;
use crate::partitions::list::{mode_badge, setup_problems};
use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, PostButton, hidden};
use crate::ui::format;
use crate::ui::layout::{Card, Heading, Tone, anchor, badge, button, facts};
use crate::web::{PageRequest, Section};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = admin(&request)?;
    let clusters = clusters::list(portal, actor).await?;
    let problems = problems::list(portal, actor).await?;
    Ok(request.page("Clusters", Section::Admin, || {
        view! {
            <Heading title="Clusters" parent=anchor("/admin", "Admin") about="A cluster's prolog and agent report its jobs with a token of its scheduler.">
                {button("/admin/tokens?q=scheduler@", "Their tokens")}
                {button("/partitions", "Names, modes and partitions")}
            </Heading>
            <div class="columns">
                {clusters.iter().map(|cluster| card(cluster, &problems)).collect_view()}
                <Card title="Add a cluster">
                    <Form id="cluster" action="/admin/clusters" submit="Add it and show its token">
                        <Field name="name" label="Name" kind=Kind::Name hint="ClusterName in slurm.conf. It is only observed until you enforce it" />
                    </Form>
                </Card>
            </div>
        }
    }))
}

fn card(cluster: &Cluster, problems: &[SetupProblem]) -> AnyView {
    let problems = setup_problems(cluster, problems);
    let (retired, name) = (cluster.retired, cluster.name.clone());
    let status = if retired { badge(Tone::Plain, "Retired") } else { mode_badge(cluster.mode) };
    let details = facts(vec![
        (
            "Jobs are reported up to",
            Some(
                cluster
                    .settled_until
                    .map_or("No agent has reported".to_owned(), format::moment)
                    .into_any(),
            ),
        ),
        ("Time zone of exports", cluster.timezone.clone().map(IntoAny::into_any)),
    ]);
    let token = (!retired).then(|| view! { <PostButton action="/admin/clusters" label=format!("Make a token for {name}") value=("name", name.clone()) /> });
    let (id, action) =
        (format!("cluster{}", cluster.id), format!("/admin/clusters/{}/retired", cluster.id));
    let submit = if retired { format!("Bring {name} back") } else { format!("Retire {name}") };
    view! {
        <Card title=name more=status>
            {problems}
            {details}
            {token}
            <div class="cautious"><Form id action submit>{hidden("retired", !retired)}</Form></div>
        </Card>
    }
    .into_any()
}

pub async fn issue_token(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let name = request.fields().optional_text("name").unwrap_or_default();
    let secret = clusters::new_token(portal, actor, name).await?;
    let usage = format!(
        "Put it into the token_file of purser-slurm on {name}. Earlier tokens work until they are revoked."
    );
    Ok(crate::accounts::tokens::show(&request, "The scheduler's token", &usage, secret))
}

pub async fn retire(request: PageRequest) -> Result<Response> {
    let (portal, actor) = admin(&request)?;
    let Cluster { id, name, .. } =
        clusters::by_id(portal, actor, request.parameter::<i32>()?.into()).await?;
    let retired = request.value("retired") == Some("true");
    if retired {
        let effect = format!(
            "The prolog and agent of {name} are refused from now on, so its new jobs are not booked. Its history stays."
        );
        if let Some(review) = request.review(effect, "Retire the cluster".to_owned()).await? {
            return Ok(review);
        }
    }
    clusters::retire(portal, actor, id, retired).await?;
    request
        .done("/admin/clusters", format!("{name} is {}.", if retired { "retired" } else { "back" }))
        .await
}
