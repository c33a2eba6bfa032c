//! The script checker. It is a plain form, which `app/editor.js` makes answer as one types.

use axum::http::Method;
use axum::response::Response;
use leptos::prelude::*;
use purser_domain::why::Cost;
use purser_service::Result;
use purser_service::why::check::{self, NewCheck};

use super::frame::{cluster_field, cluster_names, heading, or_mistake, text_field, typed};
use crate::ui::findings::{explanation, prose};
use crate::web::{PageRequest, Section, centre};

const OUTLINE: &str = "#!/bin/bash\n#SBATCH --job-name=example\n#SBATCH --cpus-per-task=4\n\
    #SBATCH --mem=8G\n#SBATCH --time=02:00:00\n\nsrun ./program\n";

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let script = if request.method == Method::POST {
        typed(&request, "script").unwrap_or_default()
    } else {
        OUTLINE.to_owned()
    };
    let new =
        NewCheck { script: script.clone(), cluster: request.value("cluster").map(str::to_owned) };
    let (checked, mistake) = or_mistake(check::check(portal, actor, new).await)?;
    let clusters = cluster_names(&request).await?;

    Ok(request.page(
        if mistake.is_some() { "Error: Check a script" } else { "Check a script" },
        Section::Help,
        || {
            let hint = "It is not stored. Windows line ends do not show here: use sproject check.";
            let cluster =
                cluster_field(clusters, checked.as_ref().and_then(|checked| checked.cluster.clone()));
            let answer = match &checked {
                Some(checked) => (
                    checked.costs.iter().map(cost).collect_view(),
                    (!checked.costs.is_empty())
                        .then(|| crate::plan::page::link_for(&script, checked.cluster.as_deref())),
                    explanation(&checked.explanation),
                )
                    .into_any(),
                None => view! { <p class="empty">{mistake.clone()}</p> }.into_any(),
            };
            view! {
                {heading("Check a script", "Its mistakes and its cost, before you submit it.")}
                <div class="columns">
                    <form class="card form checker" method="post" action="/why/check">
                        {text_field("script", "Batch script", hint, script, mistake)}
                        {cluster}
                        <p class="actions"><button class="primary">"Check it"</button><button formaction="/tickets/new">"Ask for help"</button></p>
                    </form>
                    <section class="card">
                        <h2>"What Slurm would make of it"</h2>
                        <div id="answer" aria-live="polite" aria-busy="false">{answer}</div>
                    </section>
                </div>
                <script type="module" src=format!("{}/editor.js", request.site.assets)></script>
            }
        },
    ))
}

fn cost(cost: &Cost) -> AnyView {
    let unit = centre::unit(cost.resource);
    let hardware = (!unit.is_named()).then(|| format!(" of {}", centre::label(cost.resource)));
    let sentences = purser_explain::text::cost(cost, unit).join(" ");
    view! {
        <div>
            <p class="figure">{unit.short(cost.range.map_or(cost.cost, |range| range.most_cost))}<span>{hardware}</span></p>
            <p>{prose(&sentences)}</p>
        </div>
    }
    .into_any()
}
