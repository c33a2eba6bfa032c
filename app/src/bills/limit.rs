//! The most that a project may cost in a month.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::Result;
use purser_service::projects::Project;
use purser_service::projects::monthly_limit::{self, MonthlyLimit, NewLimit};

use crate::ui::bar::bar;
use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, folded, select};
use crate::ui::layout::Card;
use crate::web::{PageRequest, link, rendering};

pub fn card(project: &Project, limit: &MonthlyLimit) -> Option<AnyView> {
    let request = rendering();
    let currencies = std::collections::BTreeSet::from_iter(
        request.rules.prices.iter().map(|price| price.currency.clone()),
    );
    let first = currencies.first()?.clone();
    let state = match limit.amount.as_ref().zip(limit.used.as_ref()) {
        Some((amount, used)) => view! {
            <div class="overview">
                <p>{format!("{used} of {amount} is spent this month, or held by running jobs. A job that could go past the limit is refused.")}</p>
                {bar(&[("spent", used.minor), ("available", amount.minor - used.minor)], amount.minor.max(used.minor))}
            </div>
        }
        .into_any(),
        None => view! { <p>"There is none. With a limit, a job that could take the month's usage past it is refused."</p> }.into_any(),
    };
    let form = request.actor().is_ok_and(|actor| actor.manages(project.id)).then(|| {
        let (action, default) =
            (format!("{}/monthly-limit", link::project(&project.name)), limit.amount.as_ref().map(|amount| amount.plain()).unwrap_or_default());
        let label = if currencies.len() == 1 { format!("Limit in {first}") } else { "Limit".to_owned() };
        let choice = (currencies.len() > 1).then(|| (select(currencies.iter().map(|code| (code, code))), limit.currency.clone().unwrap_or(first)));
        let form = view! {
            <Form id="limit" action submit="Save the limit">
                <Field name="amount" label kind=Kind::Number default hint="Leave it empty for none. Fees do not count towards it" />
                {choice.map(|(kind, default)| view! { <Field name="currency" label="Currency" kind default /> })}
            </Form>
        };
        folded("limit", "Change the limit", form)
    });
    Some(view! { <Card title="Monthly limit">{state}{form}</Card> }.into_any())
}

pub async fn set(request: PageRequest) -> Result<Response> {
    let ((portal, actor), project) = (request.parts()?, request.parameter::<String>()?);
    let [amount, currency] = ["amount", "currency"]
        .map(|field| request.fields().optional_text(field).map(str::to_owned));
    let done = if amount.is_some() { "The limit is saved." } else { "The project has no limit." };
    monthly_limit::set(portal, actor, &project, &NewLimit { amount, currency }).await?;
    request.done(&format!("{}/costs", link::project(&project)), done).await
}
