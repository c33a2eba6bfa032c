//! The page's connection to the server's events.

use std::cell::{Cell, RefCell};

use leptos::prelude::{document, window};
use leptos::task::spawn_local;
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;
use wasm_bindgen_futures::JsFuture;
use web_sys::{Event, EventSource, MessageEvent, RequestInit, Response};

use super::island::tell_the_age;
use super::page::{page, refresh, refresh_if_outdated, show_unread};
use crate::ui::browser::after;

const LONGEST_PAUSE_SECONDS: u32 = 10;

thread_local! {
    static SOURCE: RefCell<Option<EventSource>> = const { RefCell::new(None) };
    static FAILURES: Cell<u32> = const { Cell::new(0) };
    static HEAR: Closure<dyn Fn(Event)> = Closure::new(hear);
}

fn close() {
    SOURCE.take().inspect(EventSource::close);
}

/// Connects anew, from where the page's data ends. A hidden tab only lets go of its connection.
pub fn connect() -> Option<()> {
    close();
    let behaviour = page().behaviour.borrow();
    if document().hidden() || !behaviour.hears_events {
        return None;
    }
    let mut names =
        Vec::from_iter(behaviour.follows.iter().filter_map(|one| one.split(' ').next()));
    names.push("notice");
    let ticket = behaviour.follows.iter().find_map(|one| one.strip_prefix("ticket "));
    let address = format!(
        "/events?after={}&only={}&ticket={}",
        behaviour.read_at,
        names.join(","),
        ticket.unwrap_or_default()
    );
    let source = EventSource::new(&address).ok()?;
    for name in names.into_iter().chain(["open", "error", "reset"]) {
        _ = HEAR.with(|hear| {
            source.add_event_listener_with_callback(name, hear.as_ref().unchecked_ref())
        });
    }
    SOURCE.set(Some(source));
    Some(())
}

/// Says that the connection is lost, and keeps trying.
pub fn lose() {
    FAILURES.set(FAILURES.get().max(1));
    try_again();
}

/// A stream also ends when a server restarts, so only a second failure counts as a loss.
fn try_again() {
    close();
    let failures = FAILURES.replace(FAILURES.get() + 1);
    page().is_lost.set(failures > 0);
    tell_the_age();
    if failures > 0 {
        spawn_local(async { _ = ask_if_signed_out().await });
    }
    after(1000 * (1 + failures).min(LONGEST_PAUSE_SECONDS), || {
        if SOURCE.with_borrow(Option::is_none) {
            connect();
        }
    });
}

/// An `EventSource` does not say why it failed.
async fn ask_if_signed_out() -> Option<()> {
    let request = RequestInit::new();
    request.set_method("HEAD");
    let reply =
        JsFuture::from(window().fetch_with_str_and_init("/events?only=notice", &request)).await;
    page().is_signed_out.set(reply.ok()?.unchecked_into::<Response>().status() == 401);
    tell_the_age()
}

fn hear(event: Event) {
    let name = event.type_();
    match &*name {
        "error" => return try_again(),
        "open" => {
            page().is_lost.set(false);
            page().is_signed_out.set(false);
            tell_the_age();
            // The stream may have ended because this page is no longer the reader's to see.
            let is_in_doubt =
                FAILURES.replace(0) > 0 && !page().behaviour.borrow().follows.is_empty();
            return if is_in_doubt { refresh() } else { refresh_if_outdated() };
        }
        _ => {}
    }
    let data = event.unchecked_ref::<MessageEvent>().data().as_string().unwrap_or_default();
    let named = format!("{name} {}", data.trim_matches(|letter: char| !letter.is_ascii_digit()));
    let is_followed = |one: &String| name == "reset" || *one == name || *one == named;
    if page().behaviour.borrow().follows.iter().any(is_followed) {
        refresh();
    } else if name == "notice" || name == "reset" {
        count_unread();
    }
}

fn count_unread() {
    thread_local!(static IS_ASKED: Cell<bool> = const { Cell::new(false) });
    if !IS_ASKED.replace(true) {
        // Notices come several at a time.
        after(50, || {
            IS_ASKED.set(false);
            spawn_local(async { _ = super::unread_notices().await.map(show_unread) });
        });
    }
}
