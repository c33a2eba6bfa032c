//! The page on which users choose which notices are mailed at once, daily or never.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::Result;
use purser_service::notices::preferences::{self, Delivery, Preferences};
use purser_service::notices::{DIGEST_HOUR, Topic};

use crate::ui::form::{Defaults, Field, Form, select};
use crate::ui::layout::{Heading, Tone, anchor, notice};
use crate::web::{PageRequest, Section};

const CHOICES: [(Delivery, &str); 3] =
    [(Delivery::AtOnce, "At once"), (Delivery::Daily, "Daily"), (Delivery::Never, "Never")];

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let Preferences { address, mail_is_on, topics } = preferences::get(portal, actor).await?;
    let zone = portal.rules().await?.calendar.0;
    let about = format!(
        "The portal lists every notice. Daily ones come in one mail, at {DIGEST_HOUR:02}:00 ({zone})."
    );
    Ok(request.page("Mail settings", Section::Notices, || {
        let reach = match address {
            None => notice(Tone::Warn, ("You get no mail until ", anchor("/account", "your account"), " has a verified address.")),
            Some(address) if mail_is_on => notice(Tone::Plain, format!("Mail goes to {address}.")),
            Some(address) => notice(Tone::Warn, format!("The portal sends no mail at present. Once it does, yours goes to {address}.")),
        };
        let field = |(topic, delivery): (Topic, Delivery)| {
            let (label, hint) = super::describe(topic);
            view! { <Field name=topic.as_str() label hint kind=select(CHOICES) default=delivery.to_string() /> }
        };
        view! {
            <div class="narrow">
                <Heading title="Mail settings" parent=anchor("/notices", "Notices") about />
                {reach}
                <section class="card">
                    <Form id="topics" defaults=Defaults::Independent action="/notices/settings" submit="Save the settings">
                        <div class="deliveries">{topics.into_iter().map(field).collect_view()}</div>
                    </Form>
                </section>
            </div>
        }
    }))
}

pub async fn save(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let mut fields = request.fields();
    let chosen = Topic::ALL.iter().filter_map(|&topic| {
        Some((topic, fields.optional(topic.as_str(), str::parse::<Delivery>)?))
    });
    let chosen = chosen.collect();
    fields.finish()?;
    preferences::set(portal, actor, &chosen).await?;
    request.done("/notices/settings", "Your mail settings are saved.").await
}
