//! Categories, and the most that each lets an allocation be granted.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::{Minutes, Resource};
use purser_service::ledger::limits;
use purser_service::{Power, Result};

use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, select};
use crate::ui::layout::{Card, Heading, anchor};
use crate::ui::table::Table;
use crate::ui::words;
use crate::web::{Section, Visit};

pub async fn page(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    actor.require(Power::MoveCredit)?;
    let categories = limits::categories(portal, actor).await?;
    Ok(visit.page("Categories", Section::Allocations, || {
        let cap = |cap: Option<Minutes>| cap.map_or("No cap".to_owned(), |it| visit.unit.short(it));
        let table = Table::new("Caps by category", &categories)
            .text("Category", |it| words::capitalized(&it.name))
            .number("CPU", |it| cap(it.cpu_cap))
            .number("GPU", |it| cap(it.gpu_cap))
            .number("Storage (GiB)", |it| cap(it.storage_cap))
            .view("There are no categories.");
        view! {
            <Heading title="Categories" parent=anchor("/allocations?current=true", "Allocations")
                about="A category caps what one allocation can be granted." />
            <div class="columns">
                <Card title="Caps">{table}</Card>
                <Card title="Set a cap">
                    <Form id="category" action="/categories" submit="Set the cap">
                        <Field name="category" label="Category" kind=Kind::Name hint="A new name adds a category" />
                        <Field name="resource" label="Resource" kind=select(Resource::ALL.iter().map(|it| (it, it.label()))) />
                        <Field name="cap" label="Hours" kind=Kind::Number
                            hint="Leave it empty for no cap. A lower cap takes back nothing that was granted" />
                    </Form>
                </Card>
            </div>
        }
    }))
}

pub async fn cap(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let mut fields = visit.fields();
    let category = fields.text("category", "Enter a category");
    let resource = fields.choice("resource", "Choose a resource", Resource::Cpu);
    let cap = fields.optional("cap", Minutes::parse_hours);
    fields.finish()?;
    limits::cap_category(portal, actor, &category, resource, cap).await?;
    visit.done("/categories", "The cap is set.").await
}
