//! What a project costs this month, who pays for it, and its earlier bills.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::parse_thousandths;
use purser_service::billing::payers::{self, PayerShare, Split};
use purser_service::billing::{WHOLE, months};
use purser_service::organisations::BEGINNING;
use purser_service::projects::monthly_limit;
use purser_service::{Error, Power, Result};

use crate::ui::control::Kind;
use crate::ui::form::{Checkboxes, Defaults, Field, Form, folded, yes_or_no};
use crate::ui::format;
use crate::ui::layout::{Card, anchor};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section, link};

pub async fn page(request: PageRequest) -> Result<Response> {
    let ((portal, actor), project) = (request.parts()?, crate::projects::visited(&request).await?);
    let splits = payers::of_project(portal, actor, &project.name).await?;
    let now = months::read(portal, actor, request.today().into(), Some(&project.name)).await?;
    let limit = monthly_limit::get(portal, actor, &project.name).await?;
    let mut earlier = months::list(portal, actor).await?;
    earlier.retain(|row| row.month < now.month);
    Ok(request.page(&format!("Costs of {}", project.name), Section::Projects, || {
        let bills = || now.bills.iter().chain(&now.without_payer);
        let lines = bills().map(|bill| {
            let payer = bill.payer.as_ref().map_or("Nobody pays for this".to_owned(), |name| format!("Cost centre {name}"));
            view! { <h3>{payer.clone()}</h3>{super::lines(&format!("{payer}, in {}", bill.currency), now.month, &bill.lines, &bill.total)} }
        });
        let (lines, sum, title) = (lines.collect_view(), super::in_words(&months::sums(bills())), now.month.name());
        let payers = Table::new("Payers", &splits)
            .text("From", |split| split.since.filter(|day| *day != BEGINNING).map_or("The beginning".to_owned(), format::date))
            .text("Who pays", |split| format::capitalized(&split.in_words()))
            .class("wraps")
            .view("Nobody pays for this project.");
        let form = request.can(Power::MoveCredit).then(|| form(&project.name));
        let earlier = Table::new("Earlier months", &earlier)
            .text("Month", |row| anchor(link::to(&super::address(row.month), &[("project", &project.name)]), row.month.name()))
            .text("State", |row| super::state(row.closed_at.is_some()))
            .view("There is none yet.");
        view! {
            {crate::projects::heading(&project)}
            {super::waiting(&now)}
            <Card title><p class="figure">{sum}<span>" so far, for jobs that have ended"</span></p>{lines}</Card>
            <div class="columns top">
                <div class="stack">{super::limit::card(&project, &limit)}<Card title="Payers">{payers}{form}</Card></div>
                <Card title="Earlier months">{earlier}</Card>
            </div>
        }
    }))
}

fn form(project: &str) -> AnyView {
    let action = format!("{}/payers", link::project(project));
    let always = yes_or_no("They should have paid from the beginning", false);
    let form = view! {
        <Form id="payers" defaults=Defaults::Suggested action submit="Review the change">
            <Field name="shares" label="Cost centres" kind=Kind::Lines hint="One on each line. To split the cost, add a share to each, as in 4711 60%. With none, nobody pays" />
            <Field name="since" label="First day (optional)" kind=Kind::Date hint="By default today, or from the beginning for a first payer" />
            <Checkboxes name="always" legend="Correction" options=always />
        </Form>
    };
    folded("payers", "Change who pays", form)
}

/// From `4711` or `4711 60%`.
fn share(line: &str) -> Option<PayerShare> {
    let Some(line) = line.strip_suffix('%') else {
        return Some(PayerShare { cost_centre: line.to_owned(), basis_points: WHOLE });
    };
    let (name, percent) = line.trim_end().rsplit_once(char::is_whitespace)?;
    let thousandths = parse_thousandths(percent).ok().filter(|share| share % 10 == 0)?;
    Some(PayerShare {
        cost_centre: name.trim().to_owned(),
        basis_points: i32::try_from(thousandths / 10).ok()?,
    })
}

pub async fn set_payers(request: PageRequest) -> Result<Response> {
    let ((portal, actor), project) = (request.parts()?, crate::projects::visited(&request).await?);
    actor.require(Power::MoveCredit)?;
    let mut fields = request.fields();
    let since = fields.optional_date("since").or(request.value("always").map(|_| BEGINNING));
    fields.finish()?;
    let lines = request
        .value("shares")
        .unwrap_or_default()
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let shares = lines.map(share).collect::<Option<_>>().ok_or_else(|| {
        Error::invalid("shares", "Write each line as 4711 60%, with at most two decimals")
    })?;
    let earlier = payers::of_project(portal, actor, &project.name).await?;
    let since = since.unwrap_or(if earlier.is_empty() { BEGINNING } else { request.today() });
    let split = Split { since: Some(since), shares };
    let from = if since == BEGINNING { "the beginning".to_owned() } else { format::date(since) };
    let before = earlier
        .iter()
        .find(|other| other.since <= split.since)
        .map_or("nobody".to_owned(), Split::in_words);
    let until = earlier
        .iter()
        .rev()
        .filter_map(|other| other.since)
        .find(|day| *day > since)
        .map(|day| format!(" until the change of {}", format::date(day)));
    let effect = format!(
        "From {from}{}, {} is paid for by {} instead of {before}. What that changes in a closed month goes on the next bills.",
        until.unwrap_or_default(),
        project.name,
        split.in_words()
    );
    if let Some(review) = request.review(effect, "Change who pays".to_owned()).await? {
        return Ok(review);
    }
    payers::set(portal, actor, &project.name, &split).await?;
    request.done(&format!("{}/costs", link::project(&project.name)), "The payers are saved.").await
}
