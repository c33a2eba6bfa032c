//! Scheduling, moving and ending maintenance.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::Result;
use purser_service::clusters::{self, partitions};
use purser_service::reservations::schedule;
use purser_service::status::maintenance::{self, Maintenance, NewMaintenance};

use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, select};
use crate::ui::layout::{Heading, anchor, no_cluster};
use crate::ui::words;
use crate::web::{Section, Visit};

const ABOUT: &str = "It becomes a reservation in Slurm, so that no job runs into it. Anyone can read it, without signing in.";

pub async fn new(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    maintenance::require_power(actor)?;
    let (all, mut places) = (partitions::list(portal, actor).await?, Vec::new());
    for cluster in clusters::list(portal, actor).await?.iter().filter(|it| !it.retired) {
        places.push((cluster.name.clone(), format!("All of {}", cluster.name)));
        let own = all.iter().filter(|it| it.cluster_id == cluster.id && !it.retired);
        places.extend(own.map(|it| {
            (format!("{} {}", it.cluster, it.name), format!("{} on {}", it.name, it.cluster))
        }));
    }
    if places.is_empty() {
        let title = "Schedule maintenance";
        return Ok(visit.page(
            title,
            Section::Status,
            || view! { <Heading title parent=anchor("/status", "Status") />{no_cluster()} },
        ));
    }
    Ok(page(&visit, "Schedule maintenance", None, Some(select(places))))
}

async fn visited(visit: &Visit) -> Result<Maintenance> {
    maintenance::require_power(visit.actor()?)?;
    maintenance::get(visit.portal(), visit.parameter()?).await
}

pub async fn edit(visit: Visit) -> Result<Response> {
    let it = visited(&visit).await?;
    Ok(page(&visit, &format!("Maintenance of {}", it.place()), Some(it.clone()), None))
}

fn page(visit: &Visit, title: &str, it: Option<Maintenance>, places: Option<Kind>) -> Response {
    let ending = |it: &Maintenance| {
        if it.starts_at <= visit.portal().now() { "End it now" } else { "Call it off" }
    };
    let also = Vec::from_iter(it.as_ref().map(|it| ("end", ending(it))));
    let action = it
        .as_ref()
        .and_then(|it| it.id)
        .map_or("/maintenance".to_owned(), |id| format!("/maintenance/{id}"));
    let typed = it.map(|it| {
        [words::typed_moment(it.starts_at), words::typed_moment(it.ends_at), it.title, it.details]
    });
    let [start, end, name, details] = typed.unwrap_or_default();
    visit.page(title, Section::Status, || {
        view! {
            <div class="narrow">
                <Heading title=title.to_owned() parent=anchor("/status", "Status") about=ABOUT />
                <section class="card">
                    <Form id="maintenance" action submit="Review it" also>
                        {places.map(|kind| view! { <Field name="partition" label="What is down" kind /> })}
                        <div class="row moments">
                            <Field name="starts_at" label=words::zoned("Start") kind=Kind::Moment default=start />
                            <Field name="ends_at" label=words::zoned("End") kind=Kind::Moment default=end />
                        </div>
                        <Field name="title" label="Title" default=name hint="Such as: Upgrade of the file system" />
                        <Field name="details" label="Details (optional)" kind=Kind::Lines default=details hint="Plain text. It is also shown at login" />
                    </Form>
                </section>
            </div>
        }
    })
}

async fn save(visit: &Visit, before: Option<&Maintenance>) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    maintenance::require_power(actor)?;
    let mut fields = visit.fields();
    let (cluster, partition) = match before {
        Some(it) => (it.cluster.clone(), it.partition.clone()),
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
    let hit = String::from_iter(hit.iter().map(|it| {
        let loss = match it.is_booked {
            true => "loses that time, and is not charged for it",
            false => "waits for a decision on that time",
        };
        format!(" Reservation {} of {} {loss}.", it.id, it.project)
    }));
    let is_moved = before.is_none_or(|it| {
        [it.starts_at, it.ends_at].map(words::typed_moment)
            != [new.starts_at, new.ends_at].map(words::typed_moment)
    });
    let now = portal.now();
    let place = new.partition.as_ref().unwrap_or(&new.cluster);
    let closes_now = new.starts_at <= now && before.is_none_or(|it| it.starts_at > now);
    let (closure, button, done) = match closes_now {
        true => (
            format!(
                "That start has passed, so {place} closes now, and starts no job until {}.",
                words::moment(new.ends_at)
            ),
            "Close it now",
            "The maintenance has begun.",
        ),
        false => (
            format!(
                "No job will start in {place} that would reach into {}.",
                schedule::in_words(&(new.starts_at..new.ends_at), visit.zone())
            ),
            "Schedule it",
            "The maintenance is scheduled.",
        ),
    };
    let effect = format!(
        "{closure} Jobs that run already are not stopped. Everyone with an allocation there is told.{hit}"
    );
    if is_moved && let Some(review) = visit.review(effect, button.to_owned()).await? {
        return Ok(review);
    }
    maintenance::save(portal, actor, before.and_then(|it| it.id), &new).await?;
    visit.done("/status", done).await
}

pub async fn schedule(visit: Visit) -> Result<Response> {
    save(&visit, None).await
}

pub async fn change(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let it = visited(&visit).await?;
    if visit.value("action") != Some("end") {
        return save(&visit, Some(&it)).await;
    }
    let (now, place) = (portal.now(), it.place());
    let mut others = maintenance::ending_after(portal, now).await?;
    others.retain(|other| other.id != it.id && other.starts_at <= now && other.meets(&it));
    let closed = others.first().map(|other| {
        format!(
            " Other maintenance keeps {} closed until {}.",
            other.place(),
            words::moment(other.ends_at)
        )
    });
    let (effect, button, done) = match (it.starts_at <= now, &closed) {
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
    if let Some(review) = visit.review(effect + &closed, button.to_owned()).await? {
        return Ok(review);
    }
    maintenance::end(portal, actor, visit.parameter()?).await?;
    visit.done("/status", done + &closed).await
}
