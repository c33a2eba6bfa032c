//! A manager reviews what closing a project would do, closes it, or reopens it.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_domain::{Minutes, Resource};
use purser_service::Result;
use purser_service::projects::Project;
use purser_service::projects::closing::{self, CreditLeft, Review};

use crate::ui::form::{Field, Form};

use crate::ui::layout::{Card, Tone, anchor, notice};
use crate::web::{PageRequest, Section, centre, link, rendering};

pub async fn page(request: PageRequest) -> Result<Response> {
    let ((portal, actor), project) = (request.parts()?, super::visited(&request).await?);
    let review = closing::review(portal, actor, &project.name).await?;
    let title = if project.closed_at.is_some() { "Reopen" } else { "Close" };
    Ok(request.page(&format!("{title} {}", project.name), Section::Projects, || {
        let [close, reopen] = ["closing", "reopening"].map(|path| format!("{}/{path}", link::project(&project.name)));
        let body = match project.closed_at {
            Some(_) => view! {
                <Card title="Reopen the project">
                    <Form id="reopen" action=reopen submit="Reopen it">
                        <p>"The allocations that ended with the closing get their last day and their credit back, and its members can run jobs again."</p>
                    </Form>
                </Card>
            }
            .into_any(),
            None => {
                let effects = effects(&project, &review);
                let reservations = review.reservations.iter().map(|id| notice(Tone::Warn, ("A reservation is not over. ", anchor(format!("/reservations/{id}"), format!("Cancel reservation {id} first"))))).collect_view();
                view! {
                    {reservations}
                    <div class="columns top">
                        <Card title="What closing it does">{effects}</Card>
                        <Card title="Close the project">
                            <Form id="close" action=close submit="Close it">
                                <Field name="reason" label="Reason" hint="Its members are told this. You can reopen it later" />
                            </Form>
                        </Card>
                    </div>
                }
                .into_any()
            }
        };
        (super::heading(&project), body)
    }))
}

fn credit(left: &CreditLeft) -> AnyView {
    let what = match left.resource {
        Resource::Storage => "Its storage allocation".to_owned(),
        unit => format!(
            "{} with {}",
            left.name.as_deref().unwrap_or("Its allocation"),
            centre::unit(unit).named(left.balance, unit)
        ),
    };
    let fate =
        if left.has_begun { "ends now." } else { "has not begun, and is cancelled for good." };
    let transfer = (left.balance > Minutes::ZERO && left.has_begun).then(|| {
        (
            " What is left expires, unless you ",
            anchor(format!("/allocations/{}/credit", left.allocation), "transfer it first"),
            ".",
        )
    });
    view! { <p>{format!("{what} {fate}")}{transfer}</p> }.into_any()
}

fn effects(project: &Project, review: &Review) -> AnyView {
    let text = |text: String| Some(text.into_any());
    let credit = match review.credit.is_empty() {
        true => "It has no allocation left.".into_any(),
        false => review.credit.iter().map(credit).collect_view().into_any(),
    };
    let slurm = match review.empties_slurm_account {
        true => "They are taken out of its Slurm account.",
        false => "Its Slurm account stays as it is, so remove them there.",
    };
    let storage = (review.stored_bytes > 0).then(|| {
        format!(
            "It keeps {} GiB. Purser deletes nothing, and no longer charges for it.",
            grouped(purser_service::storage::gib(review.stored_bytes))
        )
    });
    let bill = (!review.payers.is_empty()).then(|| {
        let text = format!("{} will get it when this month is closed. A job that ends later is a line of the next. ", review.payers.join(" and "));
        (text, anchor(format!("{}/costs", link::project(&project.name)), "See the cost so far")).into_any()
    });
    let parts = [
        ("Credit", Some(credit)),
        (
            "Projects under it",
            (!review.dependants.is_empty()).then(|| {
                format!("These draw on its credit, and lose it: {}.", review.dependants.join(", "))
                    .into_any()
            }),
        ),
        (
            "Jobs",
            text(format!(
                "It has {} and {}. Running jobs finish and are charged. All others are refused, where the project is enforced.",
                counted(review.running_jobs, "running job"),
                counted(review.waiting_jobs, "waiting job")
            )),
        ),
        (
            "Members",
            text(format!(
                "It has {}, who are told and can still read it. {slurm}",
                counted(review.members, "member")
            )),
        ),
        ("Storage", text(storage.unwrap_or("The portal knows of none.".to_owned()))),
        (
            "Last bill",
            bill.or(rendering().rules.has_bills().then(|| "Nobody pays for it.".into_any())),
        ),
    ];
    let part = |(title, text): (&'static str, Option<AnyView>)| {
        text.map(|text| view! { <h3>{title}</h3><div>{text}</div> })
    };
    parts.map(part).into_iter().collect_view().into_any()
}

pub async fn close(request: PageRequest) -> Result<Response> {
    let ((portal, actor), name) = (request.parts()?, request.parameter::<String>()?);
    closing::close(portal, actor, &name, request.value("reason").unwrap_or_default()).await?;
    request.done(&link::project(&name), "The project is closed.").await
}

pub async fn reopen(request: PageRequest) -> Result<Response> {
    let ((portal, actor), name) = (request.parts()?, request.parameter::<String>()?);
    closing::reopen(portal, actor, &name).await?;
    request.done(&link::project(&name), "The project is open again.").await
}
