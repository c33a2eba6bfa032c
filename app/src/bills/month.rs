//! One month's bills. A manager reviews the draft here, adjusts it and closes it.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::Month;
use purser_domain::amount::counted;
use purser_service::billing::adjustments::{self, Adjustment};
use purser_service::billing::months::{self, MonthOfBills};
use purser_service::billing::payers::{self, CostCentre};
use purser_service::billing::{Bill, closing};
use purser_service::{Power, Result};

use super::{address, in_words};
use crate::ui::form::{Defaults, Field, Form, folded, select, select_or};
use crate::ui::format;
use crate::ui::layout::{Card, Heading, anchor};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section, centre, link};

pub async fn page(request: PageRequest) -> Result<Response> {
    let ((portal, actor), month) = (request.parts()?, super::visited(&request).await?);
    let may_change = actor.can(Power::MoveCredit) && month.closed_at.is_none() && !month.is_partial;
    let cost_centres =
        if may_change { payers::cost_centres(portal, actor).await? } else { Vec::new() };
    let title = format!("Bills for {}", month.month.name());
    Ok(request.page(&title, Section::Bills, || {
        let here = address(month.month);
        let statement = |bill: &Bill| request.link_with(&format!("{here}/statement"), &[("payer", bill.payer.clone())]);
        let table = Table::new("Bills", &month.bills)
            .text("Payer", |bill| anchor(statement(bill), bill.payer.clone().unwrap_or_default()))
            .text("Projects", projects)
            .class("wraps grows")
            .number("Total", |bill| bill.total.to_string())
            .view("No payer owes anything.");
        let unpaid = month.without_payer.iter().map(|bill| {
            let lines = super::lines(&format!("Usage without a payer, in {}", bill.currency), month.month, &bill.lines, &bill.total);
            let title = format!("{} is billed to nobody", bill.total);
            view! { <Card title>{lines}<p class="hint">"If such a project gets its first payer later, this usage goes on that payer's next bill."</p></Card> }
        });
        let closed = month.closed_at.zip(month.closed_by.clone()).map(|(at, by)| format!("Closed by {by} on {}. ", format::moment(at)));
        let about = closed.unwrap_or_default() + if month.is_partial { "These are only the lines of some projects." } else { "" };
        let (sum, count) = (in_words(&months::sums(&month.bills)), format!(" in {}", counted(month.bills.len() as i64, "bill")));
        let csv = anchor(request.link_with(&format!("{here}/lines.csv"), &[]), "CSV");
        let forms = may_change.then(|| forms(month.month, &cost_centres, month.month.last_day() < request.today()));
        let state = super::state(month.closed_at.is_some());
        view! {
            <Heading title=title.clone() parent=anchor("/bills", "Bills") about>{state}</Heading>
            {super::waiting(&month)}
            <Card title="Billed" more=csv><p class="figure">{sum}<span>{count}</span></p>{table}{forms}</Card>
            {unpaid.collect_view()}
        }
    }))
}

fn projects(bill: &Bill) -> AnyView {
    let names = std::collections::BTreeSet::from_iter(
        bill.lines.iter().filter_map(|line| line.project.as_ref()),
    );
    let links = names.into_iter().enumerate().map(|(index, name)| {
        ((index > 0).then_some(", "), anchor(format!("{}/costs", link::project(name)), name))
    });
    links.collect_view().into_any()
}

fn forms(month: Month, cost_centres: &[CostCentre], is_over: bool) -> AnyView {
    let [adjust, close] = ["adjustments", "close"].map(|part| format!("{}/{part}", address(month)));
    let payers = select_or("Choose", cost_centres.iter().map(|one| (&one.name, &one.name)));
    let currencies = select(centre::rules().currencies().iter().map(|code| (code, code)));
    let adjust = view! {
        <Form id="adjustment" defaults=Defaults::Suggested action=adjust submit="Add the line">
            <Field name="payer" label="Payer" kind=payers />
            <div class="row">
                <Field name="amount" label="Amount" hint="Such as -120.50 for a rebate" />
                <Field name="currency" label="Currency" kind=currencies />
            </div>
            <Field name="reason" label="Reason" hint="The payer reads it. The same reason replaces its line, and 0 removes it" />
        </Form>
    };
    let close = is_over
        .then(|| view! { <Form id="close" action=close submit="Review and close the month" /> });
    (folded("adjustment", "Add a rebate or a charge", adjust), close).into_any()
}

pub async fn adjust(request: PageRequest) -> Result<Response> {
    let ((portal, actor), month) = (request.parts()?, request.parameter()?);
    actor.require(Power::MoveCredit)?;
    let mut fields = request.fields();
    let adjustment = Adjustment {
        payer: fields.text("payer", "Choose a payer"),
        currency: fields.text("currency", "Choose a currency"),
        amount: fields.text("amount", "Enter an amount"),
        reason: fields.text("reason", "Enter a reason"),
    };
    fields.finish()?;
    adjustments::set(portal, actor, month, &adjustment).await?;
    request.done(&address(month), "The draft is adjusted.").await
}

fn effect(draft: &MonthOfBills) -> String {
    let unpaid = match &months::sums(&draft.without_payer)[..] {
        [] => String::new(),
        sums => format!(" Usage worth {} is billed to nobody.", in_words(sums)),
    };
    let (bills, sum) =
        (counted(draft.bills.len() as i64, "bill"), in_words(&months::sums(&draft.bills)));
    format!("This closes {} for good, with {bills}: {sum}.{unpaid}", draft.month.name())
}

pub async fn close(request: PageRequest) -> Result<Response> {
    let ((portal, actor), month) = (request.parts()?, request.parameter()?);
    closing::check(portal, actor, month).await?;
    let draft = months::read(portal, actor, month, None).await?;
    if draft.closed_at.is_none()
        && let Some(review) = request.review(effect(&draft), "Close the month".to_owned()).await?
    {
        return Ok(review);
    }
    closing::close(portal, actor, month).await?;
    request.done(&address(month), format!("{} is closed.", month.name())).await
}
