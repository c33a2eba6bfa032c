//! Choosing one's time zone. `page.js` fills in the browser's own.

use axum::response::Response;
use chrono_tz::{TZ_VARIANTS, Tz};
use leptos::prelude::*;
use purser_service::Result;
use purser_service::accounts::people::zone;

use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, PostButton, select};
use crate::ui::layout::Card;
use crate::web::{PageRequest, rendering};

const ACTION: &str = "/account/timezone";
/// The regions whose time zones are offered. Other zone names are legacy aliases.
const REGIONS: [&str; 10] = [
    "Africa",
    "America",
    "Antarctica",
    "Arctic",
    "Asia",
    "Atlantic",
    "Australia",
    "Europe",
    "Indian",
    "Pacific",
];

/// The time zones to choose from. They include `present`, even if it is a legacy alias.
pub fn choices(present: Tz) -> Kind {
    let is_listed = |zone: &Tz| {
        let region = zone.name().split('/').next().unwrap_or_default();
        *zone != Tz::UTC && (*zone == present || REGIONS.contains(&region))
    };
    let zones = [Tz::UTC].into_iter().chain(TZ_VARIANTS.into_iter().filter(is_listed));
    select(zones.map(|zone| (zone.name(), zone.name().replace('_', " "))))
}

pub fn card() -> AnyView {
    let present = rendering().zone();
    let kind = choices(present);
    view! {
        <Card title="Times" id="times">
            <Form id="zone" action=ACTION submit="Save the time zone">
                <Field name="timezone" label="Time zone" kind default=present.name()
                    hint="You read and type times in it. The days and periods of accounting stay the centre's, so that everyone sees the same sums" />
            </Form>
        </Card>
    }
    .into_any()
}

/// Offers the browser's zone to someone who has chosen none. It stays hidden if that zone is UTC.
pub fn offer() -> Option<AnyView> {
    let is_open =
        rendering().actor().is_ok_and(|actor| !actor.has_chosen_zone() && actor.run_by.is_none());
    is_open.then(|| {
        view! {
            <div id="zone-offer" class="notice toolbar" hidden data-scripted>
                <p>"Times are shown in "{crate::ui::format::zone_name()}", but your browser is in "<strong></strong>"."</p>
                <div class="actions">
                    <PostButton action=ACTION label="Use that zone" value=("timezone", String::new()) />
                    <PostButton action=ACTION label=format!("Keep {}", crate::ui::format::zone_name()) value=("timezone", crate::web::zone::current().name().to_owned()) />
                </div>
            </div>
        }
        .into_any()
    })
}

pub async fn choose(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let zone = zone::choose(portal, actor, request.value("timezone").unwrap_or_default()).await?;
    let notice = format!("Your time zone is {}.", zone.name().replace('_', " "));
    request.done(request.return_to(), notice).await
}
