//! All organisations that the reader may see, as a tree.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::grouped;
use purser_service::organisations::{self, Organisation};
use purser_service::{Power, Result};

use crate::ui::form::{Defaults, Field, Form, select_or};
use crate::ui::layout::{Card, Heading, anchor, button};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let all = organisations::list(portal, actor).await?;
    Ok(request.page("Organisations", Section::Organisations, || {
        let form = request.can(Power::MoveCredit).then(|| {
            let parents = select_or("None", all.iter().map(|one| (&one.name, &one.name)));
            view! {
                <Card title="Add an organisation">
                    <Form id="organisation" defaults=Defaults::Suggested action="/organisations" submit="Add the organisation">
                        <Field name="name" label="Name" hint="They also come from Slurm's account tree, and from a spreadsheet's department column" />
                        <Field name="parent" label="Part of" kind=parents />
                    </Form>
                </Card>
            }
        });
        let (table, usage) = (table(&all), (!all.is_empty()).then(|| button("/reports?by=organisation", "Usage by organisation")));
        view! {
            <Heading title="Organisations" about="The institutions, faculties, departments and groups that projects belong to.">{usage}</Heading>
            <div class="columns top"><section class="card">{table}</section>{form}</div>
        }
    }))
}

/// Each organisation is indented under its parent, and counts the projects below it too.
pub fn table(all: &[Organisation]) -> AnyView {
    let below = |above: &Organisation| {
        all.iter()
            .filter(|one| one.id == above.id || one.path.contains(&above.name))
            .map(|one| one.projects.len() as i64)
            .sum()
    };
    Table::new("Organisations", all)
        .text("Organisation", |one| {
            let depth = one
                .path
                .iter()
                .filter(|above| all.iter().any(|shown| shown.name == **above))
                .count();
            ("\u{2003}\u{2002}".repeat(depth), anchor(super::address(one), &one.name))
        })
        .class("wraps")
        .only_if(all.iter().any(|one| !one.heads.is_empty()), |table| {
            table.text("Heads", |one| one.heads.join(", ")).wide_only()
        })
        .number("Projects", |one| grouped(below(one)))
        .view("There is none that you can see.")
}
