//! A manager names an allocation, and sets its place among those that its project has at the same time.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::Result;
use purser_service::ledger::amend::{self, OrderOfUse};
use purser_service::queries::allocations::Allocation;

use crate::ui::control::Kind;
use crate::ui::form::{Field, Form};
use crate::ui::layout::Card;
use crate::web::PageRequest;

pub fn card(allocation: &Allocation) -> AnyView {
    let (action, rank, name) = (
        format!("{}/order", super::address(allocation)),
        allocation.rank.to_string(),
        allocation.name.clone().unwrap_or_default(),
    );
    view! {
        <Card title="Name and order of use">
            <Form id="order" action submit="Save the order">
                <Field name="name" label="Name (optional)" default=name />
                <Field name="rank" label="Order of use" kind=Kind::Number default=rank hint="A job takes the lowest that has room for it" />
            </Form>
        </Card>
    }
    .into_any()
}

pub async fn save(request: PageRequest) -> Result<Response> {
    let ((portal, actor), (allocation, _)) =
        (request.parts()?, super::credit::managed(&request).await?);
    let mut fields = request.fields();
    let order = OrderOfUse {
        rank: fields.count("rank", "Enter a number from 0 to 99").min(1000) as i32,
        name: fields.optional_text("name").map(str::to_owned),
    };
    fields.finish()?;
    amend::reorder(portal, actor, allocation.id, &order).await?;
    request.done(&super::address(&allocation), "The order is saved.").await
}
