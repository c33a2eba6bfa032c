//! Reads out a chart's values under the pointer, or by the arrow keys.

use leptos::ev::{KeyboardEvent, PointerEvent};
use leptos::html::Div;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Reading {
    /// The position, in thousandths of the chart's width.
    pub at: u16,
    pub days: String,
    /// One for each series.
    pub values: Vec<Option<String>>,
}

/// `keys` are each series' name and colour class.
#[island]
pub fn ChartCursor(
    title: String,
    keys: Vec<(String, String)>,
    readings: Vec<Reading>,
) -> impl IntoView {
    let last = readings.len().saturating_sub(1);
    let (keys, readings) = (StoredValue::new(keys), StoredValue::new(readings));
    let (index, is_shown) = (RwSignal::new(last), RwSignal::new(false));
    let surface = NodeRef::<Div>::new();

    let point = move |event: PointerEvent| {
        let Some(frame) = surface.get_untracked().map(|element| element.get_bounding_client_rect())
        else {
            return;
        };
        let at = (1000.0 * (f64::from(event.client_x()) - frame.left()) / frame.width()) as u16;
        let nearest =
            readings.with_value(|all| (0..all.len()).min_by_key(|&slot| all[slot].at.abs_diff(at)));
        index.set(nearest.unwrap_or_default());
        is_shown.set(true);
    };
    let step = move |event: KeyboardEvent| {
        let now = index.get_untracked();
        index.set(match event.key().as_str() {
            "ArrowLeft" | "ArrowDown" => now.saturating_sub(1),
            "ArrowRight" | "ArrowUp" => (now + 1).min(last),
            "Home" => 0,
            "End" => last,
            "Escape" => return is_shown.set(false),
            _ => return,
        });
        is_shown.set(true);
        event.prevent_default();
    };

    let current = move || {
        let reading = readings.with_value(|all| all.get(index.get()).cloned())?;
        let rows = keys.get_value().into_iter().zip(reading.values);
        let rows: Vec<_> =
            rows.filter_map(|((name, colour), value)| Some((name, colour, value?))).collect();
        Some((reading.at, reading.days, rows))
    };
    let spoken = move || {
        current().map(|(_, days, rows)| {
            rows.iter().fold(days, |text, (name, _, value)| format!("{text}, {name} {value}"))
        })
    };
    let readout = move || {
        let (at, days, rows) = current().filter(|_| is_shown.get())?;
        let rows = rows.into_iter().map(|(name, colour, value)| {
            view! { <p><span class=format!("key {colour}")></span>{name}<b>{value}</b></p> }
        });
        let side = if at > 500 { "readout left" } else { "readout right" };
        Some(view! {
            <div class="rule" style:left=format!("{}.{}%", at / 10, at % 10)></div>
            <div class=side>
                <strong>{days}</strong>
                {rows.collect_view()}
            </div>
        })
    };
    view! {
        <div
            class="cursor"
            role="slider"
            tabindex="0"
            aria-label=title
            aria-valuemin="0"
            aria-valuemax=last
            aria-valuenow=move || index.get()
            aria-valuetext=spoken
            node_ref=surface
            on:pointermove=point
            on:pointerdown=point
            on:pointerleave=move |event: PointerEvent| is_shown.set(event.pointer_type() == "touch")
            on:keydown=step
            on:focus=move |_| is_shown.set(true)
            on:blur=move |_| is_shown.set(false)
        >
            {readout}
        </div>
    }
}
