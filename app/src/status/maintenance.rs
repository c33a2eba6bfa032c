//! Scheduling, moving and ending maintenance.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::clusters::{self, partitions};
use purser_service::status::maintenance::{self, Maintenance, NewMaintenance};
use purser_service::{Result, local_time};

use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, select};
use crate::ui::format;
use crate::ui::layout::{Heading, anchor, no_cluster};
use crate::web::{PageRequest, Section};

const ABOUT: &str = "It becomes a reservation in Slurm, so that no job runs into it. Anyone can read it, without signing in.";

pub async fn new(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    maintenance::require_power(actor)?;
    let (all, mut places) = (partitions::list(portal, actor).await?, Vec::new());
    for cluster in clusters::list(portal, actor).await?.iter().filter(|cluster| !cluster.retired) {
        places.push((cluster.name.clone(), format!("All of {}", cluster.name)));
        let own =
            all.iter().filter(|partition| partition.cluster_id == cluster.id && !partition.retired);
        places.extend(own.map(|partition| {
            (
                format!("{} {}", partition.cluster, partition.name),
                format!("{} on {}", partition.name, partition.cluster),
            )
        }));
    }
    if places.is_empty() {
        let title = "Schedule maintenance";
        return Ok(request.page(
            title,
            Section::Status,
            || view! { <Heading title parent=anchor("/status", "Status") />{no_cluster()} },
        ));
    }
    Ok(page(&request, "Schedule maintenance", None, Some(select(places))))
}

async fn visited(request: &PageRequest) -> Result<Maintenance> {
    maintenance::require_power(request.actor()?)?;
    maintenance::get(request.portal(), request.parameter()?).await
}

pub async fn edit(request: PageRequest) -> Result<Response> {
    let outage = visited(&request).await?;
    Ok(page(&request, &format!("Maintenance of {}", outage.place()), Some(outage.clone()), None))
}

fn page(
    request: &PageRequest,
    title: &str,
    outage: Option<Maintenance>,
    places: Option<Kind>,
) -> Response {
    let ending = |outage: &Maintenance| {
        if outage.starts_at <= request.portal().now() { "End it now" } else { "Call it off" }
    };
    let also = Vec::from_iter(outage.as_ref().map(|outage| ("end", ending(outage))));
    let action = outage
        .as_ref()
        .and_then(|outage| outage.id)
        .map_or("/maintenance".to_owned(), |id| format!("/maintenance/{id}"));
    let typed = outage.map(|outage| {
        [
            format::typed_moment(outage.starts_at),
            format::typed_moment(outage.ends_at),
            outage.title,
            outage.details,
        ]
    });
    let [start, end, name, details] = typed.unwrap_or_default();
    request.page(title, Section::Status, || {
        view! {
            <div class="narrow">
                <Heading title=title.to_owned() parent=anchor("/status", "Status") about=ABOUT />
                <section class="card">
                    <Form id="maintenance" action submit="Review it" also>
                        {places.map(|kind| view! { <Field name="partition" label="What is down" kind /> })}
                        <div class="row moments">
                            <Field name="starts_at" label=format::zoned("Start") kind=Kind::Moment default=start />
                            <Field name="ends_at" label=format::zoned("End") kind=Kind::Moment default=end />
                        </div>
                        <Field name="title" label="Title" default=name hint="Such as: Upgrade of the file system" />
                        <Field name="details" label="Details (optional)" kind=Kind::Lines default=details hint="Plain text. It is also shown at login" />
                    </Form>
                </section>
            </div>
        }
    })
}

async fn save(request: &PageRequest, before: Option<&Maintenance>) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    maintenance::require_power(actor)?;
    let mut fields = request.fields();
    let (cluster, partition) = match before {
        Some(old) => (old.cluster.clone(), old.partition.clone()),
        None => {
            let place = fields.text("partition", "Choose what is down");
            let mut names = place.split(' ').map(str::to_owned);
            (names.next().unwrap_or_default(), names.next())
        }
    };
    let new = NewMaintenance {
        cluster,
        partition,
        starts_at: fields.moment("starts_at", "Enter the start"),
        ends_at: fields.moment("ends_at", "Enter the end"),
        title: fields.text("title", "Enter a title"),
        details: fields.optional_text("details").unwrap_or_default().to_owned(),
    };
    fields.finish()?;
    let hit = maintenance::reservations_hit(portal, actor, &new).await?;
    let hit = String::from_iter(hit.iter().map(|reservation| {
        let loss = match reservation.is_booked {
            true => "loses that time, and is not charged for it",
            false => "waits for a decision on that time",
        };
        format!(" Reservation {} of {} {loss}.", reservation.id, reservation.project)
    }));
    let is_moved = before.is_none_or(|old| {
        [old.starts_at, old.ends_at].map(format::typed_moment)
            != [new.starts_at, new.ends_at].map(format::typed_moment)
    });
    let now = portal.now();
    let place = new.partition.as_ref().unwrap_or(&new.cluster);
    let closes_now = new.starts_at <= now && before.is_none_or(|old| old.starts_at > now);
    let (closure, button, done) = match closes_now {
        true => (
            format!(
                "That start has passed, so {place} closes now, and starts no job until {}.",
                format::moment(new.ends_at)
            ),
            "Close it now",
            "The maintenance has begun.",
        ),
        false => (
            format!(
                "No job will start in {place} that would reach into {}.",
                local_time::span(&(new.starts_at..new.ends_at), request.zone())
            ),
            "Schedule it",
            "The maintenance is scheduled.",
        ),
    };
    let effect = format!(
        "{closure} Jobs that run already are not stopped. Everyone with an allocation there is told.{hit}"
    );
    if is_moved && let Some(review) = request.review(effect, button.to_owned()).await? {
        return Ok(review);
    }
    maintenance::save(portal, actor, before.and_then(|old| old.id), &new).await?;
    request.done("/status", done).await
}

pub async fn schedule(request: PageRequest) -> Result<Response> {
    save(&request, None).await
}

pub async fn change(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let outage = visited(&request).await?;
    if request.value("action") != Some("end") {
        return save(&request, Some(&outage)).await;
    }
    let (now, place) = (portal.now(), outage.place());
    let mut others = maintenance::ending_after(portal, now).await?;
    others.retain(|other| other.id != outage.id && other.starts_at <= now && other.meets(&outage));
    let closed = others.first().map(|other| {
        format!(
            " Other maintenance keeps {} closed until {}.",
            other.place(),
            format::moment(other.ends_at)
        )
    });
    let (effect, button, done) = match (outage.starts_at <= now, &closed) {
        (false, _) => (
            "The maintenance will not take place, and its users are told.".to_owned(),
            "Call it off",
            "The maintenance is called off.".to_owned(),
        ),
        (true, Some(_)) => (
            "This maintenance ends now, and its users are told.".to_owned(),
            "End it",
            "The maintenance is over.".to_owned(),
        ),
        (true, None) => (
            format!("Jobs can start in {place} again, and its users are told."),
            "Open it",
            format!("{place} is open again."),
        ),
    };
    let closed = closed.unwrap_or_default();
    if let Some(review) = request.review(effect + &closed, button.to_owned()).await? {
        return Ok(review);
    }
    maintenance::end(portal, actor, request.parameter()?).await?;
    request.done("/status", done + &closed).await
}
