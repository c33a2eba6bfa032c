//! The rules file, with a preview of each change and the earlier versions.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::grouped;
use purser_domain::{Minutes, Resource, Units};
use purser_service::clusters::priorities;
use purser_service::rules::{self, NewRules, Preview, Version};
use purser_service::{Power, Result};

use crate::ui::control::Kind;
use crate::ui::form::{Field, Form};
use crate::ui::format;
use crate::ui::layout::{Card, Heading, anchor, aside, button};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section, link};

const FORM: &str = "rules";
const HINT: &str = "In TOML. The manual's page on rules has every key, and examples to start from. Nothing changes before you have seen a preview";

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (file, versions) =
        (rules::show(portal, actor).await?, rules::history(portal, actor).await?);
    let differences = priorities::differences(portal, actor).await?;
    let may_change = actor.can(Power::ConfigurePartitions);
    let preview = match request.under_review(FORM, "text").filter(|_| may_change) {
        Some(text) => rules::preview(portal, actor, text).await.ok(),
        None => None,
    };
    Ok(request.page("Rules", Section::Rules, || {
        let text = file.text;
        let editor = match may_change {
            true => view! {
                <div class="source">
                    <Form id=FORM action="/rules" submit="Preview the change">
                        <Field name="text" label="Rules" kind=Kind::Lines default=text hint=HINT />
                    </Form>
                </div>
            }
            .into_any(),
            false if text.is_empty() => view! { <p class="empty">"No rules are set."</p> }.into_any(),
            false => view! { <pre tabindex="0">{text}</pre> }.into_any(),
        };
        let preview = preview.map(|preview| recent_jobs(&preview, &request.rules.units));
        view! {
            <Heading title="Rules" about="The centre's time zone, units, rates, schedules and ladders. Without any, jobs cost what Slurm counts for them and are refused at zero.">
                {button("/organisations", "Organisations")}
                {button("/costs", "What users read")}
            </Heading>
            <Card title="In force">{editor}</Card>
            {preview}
            {differences.into_iter().map(|difference| super::priorities::card(difference, actor.can(Power::Administer))).collect_view()}
            {history(&versions)}
        }
    }))
}

fn recent_jobs(preview: &Preview, old_units: &Units) -> AnyView {
    let amounts = |amounts: &BTreeMap<Resource, Minutes>, units: &Units| {
        amounts
            .iter()
            .map(|(unit, amount)| view! { <div>{units.of(*unit).named(*amount, *unit)}</div> })
            .collect_view()
    };
    let table = Table::new("Recent jobs under the new rules", &preview.projects)
        .text("Project", |row| anchor(link::project(&row.project), &row.project))
        .number("Jobs", |row| grouped(row.jobs))
        .wide_only()
        .number("Cost", |row| amounts(&row.before, old_units))
        .number("Would have cost", |row| amounts(&row.after, &preview.units))
        .text("Would have been refused", |row| {
            let users = Vec::from_iter(row.refused_users.iter().cloned()).join(", ");
            (
                if row.refused == 0 { "None".to_owned() } else { grouped(row.refused) },
                aside((row.refused > 0).then_some(users)),
            )
        })
        .class("wraps")
        .view("No job has ended yet.");
    let title = preview.from.map_or("Preview".to_owned(), |from| {
        format!("Preview: the jobs since {}", format::date(from))
    });
    let hint = "Each job is priced as if all of the new rows had been in force, and is tried against its allocation after those before it.";
    view! { <Card title>{table}<p class="hint">{hint}</p></Card> }.into_any()
}

fn history(versions: &[Version]) -> Option<AnyView> {
    let items = versions.iter().map(|version| {
        let summary = format!("Version {}, by {} on {}", version.id, version.author, format::moment(version.applied_at));
        view! { <details><summary>{summary}</summary><pre tabindex="0">{version.text.clone()}</pre></details> }
    });
    let items = items.collect_view();
    (!versions.is_empty()).then(|| view! { <Card title="History">{items}</Card> }.into_any())
}

pub async fn apply(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let text = request.value("text").unwrap_or_default().replace("\r\n", "\n");
    let preview = rules::preview(portal, actor, &text).await?;
    // An edit after the preview changes this number, and so brings a new preview.
    let mut digest = DefaultHasher::new();
    text.hash(&mut digest);
    let (effect, button) = match preview.needs_repricing {
        true => (
            "changes what is already booked. To leave the past as it is, keep the old rows and add since to the new ones",
            "Apply, and change what is booked",
        ),
        false => ("changes nothing that is booked", "Apply the rules"),
    };
    let effect = format!("This text (checksum {:06x}) {effect}. ", digest.finish() >> 40);
    let figures = async {
        Ok((
            format!("{} What recent jobs would have cost is below.", preview.notes.join(" ")),
            button.to_owned(),
        ))
    };
    if let Some(review) = request.review_with(&effect, figures).await? {
        return Ok(review);
    }
    rules::apply(
        portal,
        actor,
        &NewRules { text, reprice: preview.needs_repricing, replaces: None },
    )
    .await?;
    request.done("/rules", "The rules are in force.").await
}
