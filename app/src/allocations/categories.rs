//! Categories with their caps and rules, and the exchange rates between resources.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::{format_thousandths, grouped};
use purser_domain::{Denomination, Minutes};
use purser_service::ledger::categories::{self, Category, CategoryRules, SiteRules};
use purser_service::ledger::rehearse;
use purser_service::{Error, Power, Result};

use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, hidden};
use crate::ui::format;
use crate::ui::layout::{Card, Heading, anchor};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section, centre, link};

/// A cap on storage is kept as the credit that keeps it for a year.
const SIZE: Denomination = Denomination::Gib(Minutes::YEAR);

/// `?name=` opens one category in the form.
pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::MoveCredit)?;
    let (all, rules) =
        (categories::list(portal, actor).await?, categories::site_rules(portal, actor).await?);
    let opened =
        all.iter().find(|category| Some(&*category.name) == request.value("name")).cloned();
    Ok(request.page("Categories", Section::Allocations, || {
        let table = table(&all, |category| {
            anchor(
                link::to("/categories", &[("name", &category.name)]) + "#category",
                format::capitalized(&category.name),
            )
        });
        view! {
            <Heading title="Categories" parent=anchor("/allocations?current=true", "Allocations")
                about="A category caps what a project can be granted for a period." />
            <Card title="Caps and rules">{table}</Card>
            <div class="columns top">{category_form(opened)}{rates_form(rules)}</div>
        }
    }))
}

pub fn table(all: &[Category], name: impl Fn(&Category) -> AnyView) -> AnyView {
    let allows = |category: &Category| {
        let units = centre::rules().charged_units().into_iter();
        let caps = units
            .filter_map(|unit| {
                Some(centre::unit(unit).named(category.cap(unit, Default::default())?, unit))
            })
            .chain(category.storage_cap.map(|cap| SIZE.short(cap)));
        let caps: Vec<String> = category
            .credits
            .map(|credits| format!("{} credits", grouped(credits)))
            .into_iter()
            .chain(caps)
            .collect();
        if caps.is_empty() { "No cap".to_owned() } else { caps.join(", ") }
    };
    Table::new("Caps by category", all)
        .text("Category", name)
        .text("Allows", allows)
        .class("wraps")
        .number("At first", |category| format!("{}%", category.first_percent))
        .number("Carry-over", |category| format!("{}%", category.carry_over_percent))
        .wide_only()
        .view("There are no categories.")
}

fn category_form(opened: Option<Category>) -> AnyView {
    let title = opened
        .as_ref()
        .map_or("Add a category".to_owned(), |category| format!("Change {}", category.name));
    let also = opened.iter().map(|_| ("remove", "Remove it")).collect::<Vec<_>>();
    let more = opened.as_ref().map(|_| anchor("/categories", "Add one instead")).into_any();
    let value = |read: &dyn Fn(&Category) -> Option<String>| {
        opened.as_ref().and_then(read).unwrap_or_default()
    };
    let caps = Vec::from_iter(centre::rules().charged_units().into_iter().map(|unit| {
        let measure = super::amount::Measure::Units(unit);
        let cap =
            value(&|category| category.cap(unit, Default::default()).map(|cap| measure.typed(cap)));
        (centre::field_name(format!("{unit}_cap")), measure.label(), cap)
    }));
    let storage =
        value(&|category| category.storage_cap.map(|cap| SIZE.figure(cap.max(Minutes::YEAR))));
    let (name, credits) = (
        value(&|category| Some(category.name.clone())),
        value(&|category| category.credits.map(grouped)),
    );
    let (first, carried) = opened
        .as_ref()
        .map_or((100, 0), |category| (category.first_percent, category.carry_over_percent));
    view! {
        <Card title more>
            <Form id="category" action="/categories" submit="Save the category" also>
                {match name.is_empty() {
                    true => view! { <Field name="category" label="Name" kind=Kind::Name hint="It cannot be changed later" /> }.into_any(),
                    false => hidden("opened", &name),
                }}
                <div class="row">
                    {caps.into_iter().map(|(name, label, default)| view! { <Field name label kind=Kind::Number default /> }).collect_view()}
                    <Field name="storage_cap" label="Storage (GiB)" kind=Kind::Number default=storage />
                </div>
                <Field name="credits" label="Credits for all resources together" kind=Kind::Number default=credits
                    hint="An empty field is no cap. A lower cap takes back nothing that was granted" />
                <Field name="first_percent" label="Granted at first (%)" kind=Kind::Number default=first.to_string()
                    hint="The rest of an award follows a progress report" />
                <Field name="carry_over_percent" label="Carried over into a renewal (%)" kind=Kind::Number default=carried.to_string() />
            </Form>
        </Card>
    }
    .into_any()
}

fn rates_form(rules: SiteRules) -> AnyView {
    let [cpu, gpu, gib] = [rules.cpu_hour, rules.gpu_hour, rules.gib_year].map(format_thousandths);
    view! {
        <Card title="Exchange rates and storage">
            <Form id="rates" action="/categories/rates" submit="Save the rates">
                <Field name="cpu_hour" label="Credits for a CPU hour" kind=Kind::Number default=cpu />
                <Field name="gpu_hour" label="Credits for a GPU hour" kind=Kind::Number default=gpu />
                <Field name="gib_year" label="Credits for a GiB kept for a year" kind=Kind::Number default=gib />
                <Field name="storage_gib" label="Default storage (GiB)" kind=Kind::Number default=grouped(rules.storage_gib)
                    hint="What a request asks for unless it names another size" />
            </Form>
        </Card>
    }
    .into_any()
}

pub async fn save(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::MoveCredit)?;
    let mut fields = request.fields();
    let opened = request.value("opened");
    if let Some(name) = opened.filter(|_| request.value("action") == Some("remove")) {
        return remove(&request, name).await;
    }
    let name = opened.map_or_else(|| fields.text("category", "Enter a name"), str::to_owned);
    let exists = categories::list(portal, actor)
        .await?
        .iter()
        .any(|category| category.name == name.to_lowercase());
    if exists != opened.is_some() {
        let remedy = match exists {
            true => "exists. Open it from the table to change it",
            false => "has been removed. Add it anew",
        };
        return Err(Error::invalid("category", format!("{name} {remedy}")));
    }
    let caps = request
        .rules
        .charged_units()
        .into_iter()
        .map(|unit| (unit, fields.optional_amount(&format!("{unit}_cap"), centre::unit(unit))));
    let mut unit_caps = std::collections::BTreeMap::from_iter(caps);
    let [cpu_cap, gpu_cap] = [purser_domain::Resource::Cpu, purser_domain::Resource::Gpu]
        .map(|unit| unit_caps.remove(&unit).flatten());
    let storage_cap =
        fields.optional_gib("storage_cap").map(|gib| Minutes(gib.saturating_mul(SIZE.one().0)));
    let [first_percent, carry_over_percent] = [("first_percent", 100), ("carry_over_percent", 0)]
        .map(|(name, default)| {
            fields.optional_count(name).unwrap_or(default).try_into().unwrap_or(i32::MAX)
        });
    let credits = fields.optional_count("credits");
    fields.finish()?;
    let rules = CategoryRules {
        cpu_cap,
        gpu_cap,
        storage_cap,
        unit_caps,
        credits,
        first_percent,
        carry_over_percent,
    };
    categories::save(portal, actor, &name, &rules).await?;
    request.done("/categories", format!("{name} is saved.")).await
}

async fn remove(request: &PageRequest, name: &str) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let effect =
        format!("The category {name} is removed, with its caps. Nobody can ask for it any more.");
    let rehearsal = rehearse::remove_category(portal, actor, name);
    if let Some(review) = request.review_after(rehearsal, effect, format!("Remove {name}")).await? {
        return Ok(review);
    }
    categories::remove(portal, actor, name).await?;
    request.done("/categories", format!("{name} is removed.")).await
}

pub async fn set_rates(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::MoveCredit)?;
    let mut fields = request.fields();
    let [cpu_hour, gpu_hour, gib_year] =
        ["cpu_hour", "gpu_hour", "gib_year"].map(|field| fields.thousandths(field, "Enter a rate"));
    let storage_gib = fields.gib("storage_gib", "Enter a size, or 0 for none");
    fields.finish()?;
    categories::set_site_rules(
        portal,
        actor,
        SiteRules { cpu_hour, gpu_hour, gib_year, storage_gib },
    )
    .await?;
    request.done("/categories", "The rates are saved.").await
}
