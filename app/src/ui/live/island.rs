//! The island that wakes a page, and its line about how fresh the page is.

use leptos::prelude::*;
use purser_domain::duration::describe;
use web_sys::Element;

use super::page::{here, page, refresh, refresh_if_outdated};
use super::{Behaviour, controls, stream};
use crate::ui::browser::{after, all, find, listen, now};

const TICK_MILLISECONDS: u32 = 5000;
/// Waits and deadlines move on without an event.
const REFRESHED_EVERY_SECONDS: i64 = 60;

#[island]
pub fn LivePage(behaviour: Behaviour) -> impl IntoView {
    let is_live = !behaviour.follows.is_empty();
    Effect::new(move || _ = wake(behaviour.clone()));
    view! {
        <p class="freshness" hidden=!is_live>
            <span id="age"></span>
            <button type="button" class="quiet" id="pause" hidden>"Pause"</button>
        </p>
        <div class="toasts" aria-live="polite"><div id="lost"></div><div id="toast"></div></div>
    }
}

fn wake(behaviour: Behaviour) -> Option<()> {
    let page = page();
    page.behaviour.replace(behaviour);
    page.address.replace(here());
    page.shown_at.set(now());
    controls::take_over();
    listen(&document(), "visibilitychange", |_| stream::connect());
    listen(&window(), "online", |_| stream::connect());
    listen(&window(), "offline", |_| page.behaviour.borrow().hears_events.then(stream::lose));
    listen(&find::<web_sys::EventTarget>("#pause")?, "click", |_| {
        page.is_paused.set(!page.is_paused.get());
        refresh_if_outdated();
        tell_the_age()
    });
    stream::connect();
    tick();
    Some(())
}

fn age_in_seconds() -> i64 {
    (now() - page().shown_at.get()) / 1000
}

fn tick() {
    let is_live = !page().behaviour.borrow().follows.is_empty();
    if !document().hidden() {
        tell_the_age();
        if is_live && !page().is_lost.get() && age_in_seconds() >= REFRESHED_EVERY_SECONDS {
            refresh();
        }
    }
    after(TICK_MILLISECONDS, tick);
}

fn say(element: &Element, text: &str) {
    // A screen reader repeats a live region whenever it is written to.
    if element.text_content().as_deref() != Some(text) {
        element.set_text_content(Some(text));
    }
}

pub fn tell_the_age() -> Option<()> {
    let (page, seconds) = (page(), age_in_seconds());
    let is_live = !page.behaviour.borrow().follows.is_empty();
    let rounded = |seconds: i64| describe(if seconds < 60 { seconds } else { seconds / 60 * 60 });
    let age = if seconds < 5 { "just now".to_owned() } else { rounded(seconds) + " ago" };
    let is_lost = page.is_lost.get() || page.has_failed.get();
    let (state, tone) = match (is_lost, page.is_paused.get()) {
        (true, _) => ("Not connected", "bad"),
        (_, true) => ("Paused", "plain"),
        _ => ("Live", "good"),
    };
    let [line, words, pause, lost] = [".freshness", "#age", "#pause", "#lost"].map(find::<Element>);
    let (words, pause) = (words?, pause?);
    line?.toggle_attribute_with_force("hidden", !is_live).ok()?;
    words.set_class_name(tone);
    say(&words, &format!("{state}, updated {age}"));
    pause.remove_attribute("hidden").ok()?;
    say(&pause, if page.is_paused.get() { "Resume" } else { "Pause" });
    let warning = match page.is_signed_out.get() {
        true => "You are signed out, so this page may be out of date. Reload it to sign in again.",
        false => {
            "The connection is lost, so this page may be out of date. It catches up by itself."
        }
    };
    say(&lost?, if is_live && is_lost { warning } else { "" });
    for time in all(&find("main")?, "[data-age]") {
        say(&time, &rounded(time.get_attribute("data-age")?.parse::<i64>().ok()? + seconds));
    }
    Some(())
}
