//! The campaign planner's page, which compares strategies for running many tasks of one kind.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::grouped;
use purser_domain::campaign::{Campaign, CampaignPlan, Comparison};
use purser_domain::estimate::roughly;
use purser_service::clusters::partitions::{self, Partition};
use purser_service::estimates::campaigns;
use purser_service::{Error, Result};

use crate::plan::answer;
use crate::plan::page::{label, mistakes, own_projects};
use crate::ui::control::{Control, Kind};
use crate::ui::layout::{Card, Tone, aside, badge, no_cluster, notice};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section, centre};

pub async fn page(request: PageRequest) -> Result<Response> {
    let mut partitions = partitions::list(request.portal(), request.actor()?).await?;
    partitions.retain(|partition| !partition.retired);
    let projects = own_projects(&request).await?;
    let (comparison, errors) = match request.values.is_empty() {
        true => (None, Vec::new()),
        false => compare(&request, &partitions)
            .await
            .map(|comparison| (Some(comparison), Vec::new()))
            .or_else(|error| mistakes(error).map(|errors| (None, errors)))?,
    };
    Ok(request.page("Plan a campaign", Section::Plan, || {
        let frame = super::frame("Plan a campaign", "The quickest and cheapest way to run many tasks of one kind.");
        if partitions.is_empty() {
            return (frame, no_cluster()).into_any();
        }
        let field = |name: &'static str, label: &str, hint: &str, kind: Kind, default: &str| {
            let error = errors.iter().find(|error| error.field == name.replace("_gib", "_mib") || error.field == name).map(|error| error.message.clone());
            let value = request.value(name).unwrap_or(if request.values.is_empty() { default } else { "" }).to_owned();
            let (id, label, hint) = (format!("campaign-{name}"), label.to_owned(), (!hint.is_empty()).then(|| hint.to_owned()));
            view! { <Control id name label hint kind value error=Signal::stored(error) /> }.into_any()
        };
        let number = |name, label, hint, default| field(name, label, hint, Kind::Number, default);
        let has_clusters = partitions.iter().any(|other| other.cluster != partitions[0].cluster);
        let choices = partitions.iter().map(|partition| (partition.id.to_string(), label(partition, has_clusters))).collect();
        let more = [
            ("throttle", "Array throttle", "As many as fit if empty"),
            ("pack_nodes", "Nodes of a packed job", "An eighth of the partition if empty"),
            ("jumbo_above", "Use large jobs that give way while more tasks remain than", "A fifth of them if empty"),
            ("jumbo_most_tasks", "Most tasks for such jobs", ""),
            ("jumbo_most_campaigns", "Use none beside this many other campaigns", "3 if empty"),
            ("boost_at_percent", "Raise priority at (% done)", "90 if empty"),
        ];
        let shows_more = more.iter().map(|field| field.0).chain(["also_on"]).any(|name| request.fields().optional_text(name).is_some());
        let answer = match &comparison {
            Some(comparison) => recommendation(comparison),
            None if errors.is_empty() => view! { <p class="empty">"Describe the tasks, and five ways to run them are simulated on the present queue."</p> }.into_any(),
            None => answer::mistakes(&errors),
        };
        view! {
            {frame}
            <div class="columns plan">
                <form class="card form" action="/plan/campaign">
                    {field("partition", "Partition", "", Kind::Select(choices), "")}
                    <div class="row">
                        {number("tasks", "Tasks", "", "10000")}
                        {number("task_seconds", "Seconds each", "", "600")}
                        {number("spread_percent", "Spread (%)", "", "25")}
                    </div>
                    <div class="row">
                        {number("cpus", "Cores each", "", "1")}
                        {number("gpus", "GPUs each", "", "")}
                        {number("memory_gib", "GiB each", "", "")}
                    </div>
                    <p class="about">"The spread is how much the run times vary: 20 means by about a fifth of their mean."</p>
                    {field("project", "Project", "", Kind::Select(projects), "")}
                    <details open=shows_more>
                        <summary>"More clusters, and each plan's settings"</summary>
                        {field("also_on", "Also run on", "Such as north/standard, with commas between", Kind::Name, "")}
                        {more.map(|(name, label, hint)| number(name, label, hint, "")).into_iter().collect_view()}
                    </details>
                    <button class="primary">"Compare the plans"</button>
                </form>
                <section class="card answer" aria-label="Answer">{answer}</section>
            </div>
            {comparison.as_ref().map(plans)}
        }
        .into_any()
    }))
}

async fn compare(request: &PageRequest, partitions: &[Partition]) -> Result<Comparison> {
    let mut fields = request.fields();
    let id: i32 = fields.choice("partition", "Choose a partition", 0);
    let partition = partitions.iter().find(|partition| partition.id.0 == id);
    let others = fields.optional_text("also_on").into_iter().flat_map(|list| list.split(','));
    let campaign = Campaign {
        cluster: partition.map(|partition| partition.cluster.clone()),
        partition: partition.map(|partition| partition.name.clone()),
        account: fields.optional_text("project").map(str::to_owned),
        also_on: others.map(|name| name.trim().to_owned()).collect(),
        tasks: fields.count("tasks", "Enter the number of tasks"),
        cpus: fields.count("cpus", "Enter the cores of one task"),
        gpus: fields.optional_count("gpus"),
        memory_mib: fields.optional_count("memory_gib").map(|gib| gib.saturating_mul(1024)),
        task_seconds: fields.count("task_seconds", "Enter the mean run time of a task"),
        spread_percent: fields.optional_count("spread_percent"),
        throttle: fields.optional_count("throttle"),
        pack_nodes: fields.optional_count("pack_nodes"),
        jumbo_above: fields.optional_count("jumbo_above"),
        jumbo_most_tasks: fields.optional_count("jumbo_most_tasks"),
        jumbo_most_campaigns: fields.optional_count("jumbo_most_campaigns"),
        boost_at_percent: fields.optional_count("boost_at_percent"),
    };
    fields.finish()?;
    partition.ok_or(Error::NotFound("partition"))?;
    campaigns::compare(request.portal(), request.actor()?, &campaign).await
}

fn time(seconds: Option<i64>) -> String {
    seconds.map_or("not in sight".to_owned(), roughly)
}

/// Words the time to finish from the best simulated scenario to the worst, if they differ.
fn range(plan: &CampaignPlan) -> Option<String> {
    let least = roughly(plan.least_seconds_to_100?);
    match plan.most_seconds_to_100.map(roughly) {
        Some(most) => (most != least).then(|| format!("{least} to {most}")),
        None => Some(format!("{least} or far more")),
    }
}

fn is_unpaid(plan: &CampaignPlan) -> bool {
    plan.funding.as_ref().is_some_and(|funding| funding.is_lacking())
}

fn script(plan: &CampaignPlan) -> AnyView {
    view! { <pre class="skeleton" tabindex="0">{plan.script.clone()}</pre> }.into_any()
}

fn recommendation(comparison: &Comparison) -> AnyView {
    let unit = centre::unit(comparison.resource);
    let Some(best) =
        comparison.plans.iter().find(|plan| Some(plan.strategy) == comparison.recommended)
    else {
        return notice(
            Tone::Warn,
            "No plan that the site allows would finish in the time simulated. Run fewer tasks, or on more partitions.",
        );
    };
    let about = format!(
        "All done in about {}{}, at a cost of {}. Of the plans that {}need few submissions, it has the best balance of speed and cost.",
        time(best.seconds_to_100),
        range(best).map(|range| format!(" ({range})")).unwrap_or_default(),
        unit.short(best.cost),
        if is_unpaid(best) || !comparison.plans.iter().any(is_unpaid) {
            ""
        } else {
            "can be paid for and "
        }
    );
    let unpaid = comparison.funding.as_ref().and_then(|funding| funding.obstacle(unit));
    let unpaid = unpaid.map(|obstacle| format!("It cannot all be paid for: {obstacle}."));
    let stale =
        comparison.basis.warnings().into_iter().next().filter(|_| comparison.basis.is_stale);
    view! {
        <div>
            <h2>"Recommended"</h2>
            <p class="figure">{best.strategy.title()}</p>
            <p class="about">{about}</p>
            {unpaid.map(|text| notice(Tone::Bad, text))}{stale.map(|text| notice(Tone::Warn, text))}
        </div>
        {script(best)}
    }
    .into_any()
}

fn plans(comparison: &Comparison) -> AnyView {
    let is_best = |plan: &CampaignPlan| Some(plan.strategy) == comparison.recommended;
    let table =
        Table::new("Plans", &comparison.plans)
            .text("Plan", |plan| {
                (
                    plan.strategy.title(),
                    " ",
                    is_best(plan).then(|| badge(Tone::Good, "Recommended")),
                    aside(plan.ruled_out.clone().or_else(|| {
                        is_unpaid(plan).then(|| "It cannot all be paid for.".to_owned())
                    })),
                )
            })
            .number("50% done", |plan| time(plan.seconds_to_50))
            .wide_only()
            .number("80% done", |plan| time(plan.seconds_to_80))
            .wide_only()
            .number("All done", |plan| (time(plan.seconds_to_100), aside(range(plan))))
            .class("ranged")
            .amount("Cost", centre::unit(comparison.resource), |plan| plan.cost)
            .amount("Core time wasted", centre::hardware_time(), |plan| plan.wasted)
            .wide_only()
            .number("Jobs", |plan| grouped(plan.jobs))
            .view("");
    let scripts = comparison.plans.iter().filter(|plan| plan.ruled_out.is_none() && !is_best(plan)).map(|plan| {
        view! { <details><summary>{format!("Script: {}", plan.strategy.title())}</summary>{script(plan)}</details> }
    });
    let (scripts, notes) = (scripts.collect_view(), answer::list(comparison.notes.clone()));
    view! { <Card title="The five plans">{table}{notes}<div class="skeletons">{scripts}</div></Card> }.into_any()
}
