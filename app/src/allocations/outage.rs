//! A manager refunds all the jobs that an outage hit.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_service::ledger::outage::{self, Outage};
use purser_service::{Error, Power, Result, clusters};

use crate::ui::control::Kind;
use crate::ui::form::{Checkboxes, Field, Form, select, yes_or_no};
use crate::ui::format;
use crate::ui::layout::{Card, Heading, anchor};
use crate::ui::table::Table;
use crate::web::{Fields, PageRequest, Section, centre, link};

fn read(mut fields: Fields) -> Result<Outage> {
    let outage = Outage {
        cluster: fields.text("cluster", "Choose a cluster"),
        partition: fields.optional_text("partition").map(str::to_owned),
        starts_at: fields.moment("starts_at", "Enter when the outage began"),
        ends_at: fields.moment("ends_at", "Enter when it was over"),
        completed_too: fields.optional_text("completed_too").is_some(),
        reason: fields.text("reason", "Enter a reason"),
    };
    fields.finish().map(|()| outage)
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::MoveCredit)?;
    let clusters = clusters::list(portal, actor).await?;
    let clusters = select(clusters.iter().map(|cluster| (&cluster.name, &cluster.name)));
    let preview = match request.returned().filter(|form| form.review.is_some()) {
        Some(form) => {
            Some(outage::preview(portal, actor, &read(Fields::new(&form.values))?).await?)
        }
        None => None,
    };
    Ok(request.page("Refund an outage", Section::Allocations, || {
        let preview = preview.map(|preview| {
            let table = Table::new("Refunds by project", &preview.projects)
                .text("Project", |share| anchor(link::project(&share.project), format!("{} · {}", share.project, centre::label(share.resource))))
                .number("Jobs", |share| grouped(share.jobs))
                .credit("Refund", |share| (share.amount, centre::unit(share.resource)))
                .view("");
            view! { <Card title="Who would get it">{table}</Card> }
        });
        view! {
            <Heading title="Refund an outage" parent=anchor("/allocations?current=true", "Allocations")
                about="Gives back the whole charge of each job that was running during it and did not complete." />
            <div class="columns top">
                <Card title="The outage">
                    <Form id="outage" action="/outage-refund" submit="Preview the refunds">
                        <div class="row">
                            <Field name="cluster" label="Cluster" kind=clusters />
                            <Field name="partition" label="Partition (optional)" kind=Kind::Name />
                        </div>
                        <Field name="starts_at" label=format::zoned("Began") kind=Kind::Moment />
                        <Field name="ends_at" label=format::zoned("Was over") kind=Kind::Moment />
                        <Checkboxes name="completed_too" legend="Completed jobs" options=yes_or_no("Refund them too", false) />
                        <Field name="reason" label="Reason" hint="It is kept with each refund, and members can read it" />
                    </Form>
                </Card>
                {preview}
            </div>
        }
    }))
}

pub async fn refund(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::MoveCredit)?;
    let outage = read(request.fields())?;
    let preview = outage::preview(portal, actor, &outage).await?;
    let rest = match preview.still_running {
        0 => String::new(),
        count => format!(" Still running, and so not refunded yet: {}.", counted(count, "job")),
    };
    let own = Vec::from_iter(
        preview
            .left_to_others
            .iter()
            .map(|share| format!("{} of {}", counted(share.jobs, "job"), share.project)),
    );
    let rest = match own.is_empty() {
        true => rest,
        false => format!("{rest} Another manager has to refund your own: {}.", own.join(", ")),
    };
    if preview.jobs() == 0 {
        return Err(Error::invalid(
            "starts_at",
            format!("No such job has anything left for you to refund. Check the times.{rest}"),
        ));
    }
    let jobs = counted(preview.jobs(), "job");
    let effect = format!(
        "This gives back {} for {jobs}. A refund cannot be deleted.{rest}",
        preview.total(&request.rules.units)
    );
    if let Some(review) = request.review(effect, format!("Refund {jobs}")).await? {
        return Ok(review);
    }
    let done = outage::refund(portal, actor, &outage).await?;
    request
        .done(
            "/outage-refund",
            format!(
                "Refunded {} for {}.{rest}",
                done.total(&request.rules.units),
                counted(done.jobs(), "job")
            ),
        )
        .await
}
