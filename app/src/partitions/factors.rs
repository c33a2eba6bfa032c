//! Dated charge factors. A date in the past shows what it would reprice before it does.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::Factor;
use purser_domain::amount::counted;
use purser_service::ledger::factors::{self, NewFactor, Subject};
use purser_service::{Power, Result, clusters};

use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, select};
use crate::ui::format;
use crate::ui::layout::{Card, Heading, anchor, aside};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section, centre};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let factors = factors::list(portal, actor).await?;
    let clusters = select(
        clusters::list(portal, actor).await?.iter().map(|cluster| (&cluster.name, &cluster.name)),
    );
    let may_change = actor.can(Power::ConfigurePartitions);
    Ok(request.page("Charge factors", Section::Partitions, || {
        let table = Table::new("Charge factors", &factors)
            .text("For", |factor| {
                let kind = if factor.subject == Subject::Qos.as_str() { "QOS" } else { "Partition" };
                (factor.name.clone(), aside(Some(format!("{kind} on {}", factor.cluster))))
            })
            .number("Factor", |factor| factor.factor.to_string())
            .text("From", |factor| format::moment(factor.valid_from))
            .class("wraps")
            .text("Set by", |factor| factor.set_by.clone())
            .wide_only()
            .view("None is set, so every factor is 1.");
        let subjects = select([(Subject::Partition, "A partition"), (Subject::Qos, "A QOS")]);
        view! {
            <Heading title="Charge factors" parent=anchor("/partitions", "Partitions")
                about="A factor multiplies the price of the jobs in one partition or QOS: 2 doubles it, and 0 makes them free. A job keeps the factors of its start." />
            <div class="columns">
                <Card title="Factors other than 1, and their changes">{table}</Card>
                {may_change.then(|| view! {
                    <Card title="Set a factor">
                        <Form id="factor" action="/factors" submit="Review the factor">
                            <div class="row">
                                <Field name="cluster" label="Cluster" kind=clusters />
                                <Field name="subject" label="For" kind=subjects />
                            </div>
                            <div class="row">
                                <Field name="name" label="Its name" kind=Kind::Name />
                                <Field name="factor" label="Factor" kind=Kind::Number hint="Such as 2 or 0.5; 0 is free" />
                            </div>
                            <div class="row">
                                <Field name="valid_from" label="From (optional)" kind=Kind::Date
                                    hint="Empty means from now on. A day begins at the centre's midnight, and an earlier one reprices the jobs since then" />
                                <Field name="valid_until" label="Last day (optional)" kind=Kind::Date
                                    hint="For one period only. Prices after it stay as they are" />
                            </div>
                        </Form>
                    </Card>
                })}
            </div>
        }
    }))
}

pub async fn set(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let mut fields = request.fields();
    let new = NewFactor {
        cluster: fields.text("cluster", "Choose a cluster"),
        subject: fields.choice("subject", "Choose a partition or a QOS", Subject::Partition),
        name: fields.text("name", "Enter the name of the partition or QOS"),
        factor: Factor(
            fields.thousandths("factor", "Enter the factor").try_into().unwrap_or(i32::MAX),
        ),
        valid_from: fields.optional_date("valid_from").map(centre::midnight),
        valid_until: fields
            .optional_date("valid_until")
            .and_then(|day| day.succ_opt())
            .map(centre::midnight),
    };
    fields.finish()?;

    let from = new.valid_from.map_or("now on".to_owned(), format::moment);
    let until = new
        .valid_until
        .map(|end| format!(" and before {}", format::moment(end)))
        .unwrap_or_default();
    let effect = format!(
        "Jobs of {} that start from {from}{until} get the factor {}. ",
        new.name, new.factor
    );
    let figures = async {
        let repricing = factors::preview(portal, actor, &new).await?;
        let doubt = match factors::names_unknown_qos(portal, actor, &new).await? {
            true => "The cluster has no QOS of that name, so check its spelling. ",
            false => "",
        };
        let [before, after] = [repricing.before, repricing.after].map(|amount| {
            centre::unit(repricing.units.first().copied().unwrap_or(request.rules.default_unit()))
                .short(amount)
        });
        let jobs = counted(repricing.runs, "job");
        Ok(match repricing.runs {
            0 => (
                format!("{doubt}No job that has ended changes its price."),
                "Set the factor".to_owned(),
            ),
            _ => (
                format!("This reprices {jobs}, from {before} to {after} in all."),
                format!("Reprice {jobs}"),
            ),
        })
    };
    if let Some(review) = request.review_with(&effect, figures).await? {
        return Ok(review);
    }
    factors::set(portal, actor, &new, true).await?;
    request.done("/factors", "The factor is set.").await
}
