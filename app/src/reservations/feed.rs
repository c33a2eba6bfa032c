//! iCalendar feeds of reservations, for people's own calendar programs.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use leptos::prelude::*;
use purser_service::Result;
use purser_service::reservations::feed;

use crate::ui::form::PostButton;
use crate::ui::layout::{Card, shown_once};
use crate::web::{PageRequest, Section};

pub fn icalendar(text: String) -> Response {
    ([(header::CONTENT_TYPE, "text/calendar; charset=utf-8")], text).into_response()
}

pub fn card() -> AnyView {
    view! {
        <Card title="In your own calendar">
            <p>"Subscribe to the reservations that you see here, and to maintenance. A new address ends your earlier one."</p>
            <PostButton action="/calendar" label="Make an address" />
        </Card>
    }
    .into_any()
}

pub async fn new_address(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let address = feed::new_address(portal, actor).await?;
    let about = "Add it to your calendar program as a subscription. It is shown only now, and whoever has it can read the feed.";
    Ok(request.page("Your calendar", Section::Reservations, || {
        shown_once("Your calendar's address", about.to_owned(), address, "/reservations".to_owned())
    }))
}

pub async fn of_secret(request: PageRequest) -> Result<Response> {
    let name: String = request.parameter()?;
    feed::of_secret(request.portal(), name.trim_end_matches(".ics")).await.map(icalendar)
}

pub async fn of_reservation(request: PageRequest) -> Result<Response> {
    feed::of_reservation(request.portal(), &super::visited(&request).await?).await.map(icalendar)
}
