//! Reads out a chart's values under the pointer or by the arrow keys, and zooms into its days.

use leptos::ev::{KeyboardEvent, PointerEvent};
use leptos::html::Div;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use crate::ui::browser::follow_props;

/// What stands for the chosen days in the addresses of [`Readings`].
pub const FIRST_DAY: &str = "FIRST_DAY";
pub const LAST_DAY: &str = "LAST_DAY";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reading {
    /// The position, in thousandths of the chart's width.
    pub at: u16,
    pub days: String,
    /// The first and the last day, as an address has them.
    pub span: (String, String),
    /// One for each series.
    pub values: Vec<Option<String>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Readings {
    pub title: String,
    /// Each series' name and colour class.
    pub keys: Vec<(String, String)>,
    pub slots: Vec<Reading>,
    /// Where a drag over several slots leads.
    pub zoom: Option<String>,
    /// Where a click on one leads.
    pub open: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Cursor {
    index: usize,
    /// Where a selection began.
    anchor: Option<usize>,
    is_shown: bool,
    /// A first touch only reads a value, since a finger cannot hover.
    may_open: bool,
}

impl Readings {
    fn last(&self) -> usize {
        self.slots.len().saturating_sub(1)
    }

    fn follow(&self, cursor: Cursor) -> Option<()> {
        let anchor = cursor.anchor.unwrap_or(cursor.index);
        let (first, last) = (anchor.min(cursor.index), anchor.max(cursor.index));
        let address = if first == last { &self.open } else { &self.zoom }.as_ref()?;
        let address = address.replace(FIRST_DAY, &self.slots.get(first)?.span.0);
        crate::ui::live::go(address.replace(LAST_DAY, &self.slots.get(last)?.span.1));
        Some(())
    }

    /// Each series' name, colour and value, where it has one.
    fn rows(&self, index: usize) -> Vec<(String, String, String)> {
        let values = self.slots.get(index).map_or(&[][..], |slot| &slot.values);
        let rows = self.keys.iter().zip(values);
        rows.filter_map(|((name, colour), value)| {
            Some((name.clone(), colour.clone(), value.clone()?))
        })
        .collect()
    }
}

fn percent(thousandths: u16) -> String {
    format!("{}.{}%", thousandths / 10, thousandths % 10)
}

#[island]
pub fn ChartCursor(props: Readings) -> impl IntoView {
    let cursor = RwSignal::new(Cursor { index: props.last(), ..Cursor::default() });
    let (chart, surface) = (RwSignal::new(props), NodeRef::<Div>::new());
    surface.on_load(move |surface| {
        follow_props(&surface, move |new: Readings| {
            if chart.with_untracked(|old| old.slots.len() != new.slots.len()) {
                cursor.update(|cursor| {
                    (cursor.index, cursor.anchor) = (cursor.index.min(new.last()), None)
                });
            }
            chart.set(new);
        });
    });

    let under = move |event: &PointerEvent| {
        let frame = surface.get_untracked()?.get_bounding_client_rect();
        let at = (1000.0 * (f64::from(event.client_x()) - frame.left()) / frame.width()) as u16;
        chart.with_untracked(|chart| {
            (0..chart.slots.len()).min_by_key(|&slot| chart.slots[slot].at.abs_diff(at))
        })
    };
    let point = move |event: PointerEvent| {
        let (before, index) = (cursor.get_untracked(), under(&event).unwrap_or_default());
        let mut now = Cursor { index, is_shown: true, ..before };
        if event.type_() == "pointerdown" && event.button() == 0 {
            now.anchor = Some(index);
            now.may_open =
                event.pointer_type() != "touch" || (before.is_shown && before.index == index);
            surface.get_untracked().map(|surface| surface.set_pointer_capture(event.pointer_id()));
        }
        if now != before {
            cursor.set(now);
        }
    };
    let finish = move |is_meant: bool| {
        let now = cursor.get_untracked();
        cursor.set(Cursor { anchor: None, ..now });
        if is_meant {
            chart.with_untracked(|chart| chart.follow(now));
        }
    };
    let release = move |_| {
        let now = cursor.get_untracked();
        finish(now.anchor.is_some_and(|anchor| anchor != now.index || now.may_open));
    };
    let show = move |is_shown| cursor.update(|cursor| cursor.is_shown = is_shown);
    let step = move |event: KeyboardEvent| {
        let (now, last) = (cursor.get_untracked(), chart.with_untracked(Readings::last));
        let index = match event.key().as_str() {
            "ArrowLeft" | "ArrowDown" => now.index.saturating_sub(1),
            "ArrowRight" | "ArrowUp" => (now.index + 1).min(last),
            "Home" => 0,
            "End" => last,
            "Enter" => return finish(true),
            "Escape" => return cursor.set(Cursor { index: now.index, ..Cursor::default() }),
            _ => return,
        };
        let anchor = event.shift_key().then(|| now.anchor.unwrap_or(now.index));
        cursor.set(Cursor { index, anchor, is_shown: true, may_open: false });
        event.prevent_default();
    };

    let spoken = move || {
        let (chart, Cursor { index, anchor, .. }) = (chart.read(), cursor.get());
        let days = chart.slots.get(index)?.days.clone();
        Some(
            match anchor
                .filter(|anchor| *anchor != index)
                .and_then(|anchor| chart.slots.get(anchor))
            {
                Some(other) => format!("Selected from {} to {days}", other.days),
                None => chart
                    .rows(index)
                    .iter()
                    .fold(days, |text, (name, _, value)| format!("{text}, {name} {value}")),
            },
        )
    };
    let readout = move || {
        let (chart, Cursor { index, anchor, is_shown, .. }) = (chart.read(), cursor.get());
        let Reading { at, days, .. } = chart.slots.get(index).filter(|_| is_shown)?.clone();
        let from =
            anchor.filter(|_| chart.zoom.is_some()).and_then(|anchor| chart.slots.get(anchor));
        let from = from.map_or(at, |slot| slot.at);
        let rows = chart.rows(index).into_iter().map(|(name, colour, value)| {
            view! { <p><span class=format!("key {colour}")></span>{name}<b>{value}</b></p> }
        });
        let side = if at > 500 { "readout left" } else { "readout right" };
        Some(view! {
            <div class="rule" style:left=percent(at.min(from)) style:width=percent(at.abs_diff(from))></div>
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
            aria-label=move || Some(chart.read().title.clone())
            aria-valuemin="0"
            aria-valuemax=move || Some(chart.read().last().to_string())
            aria-valuenow=move || Some(cursor.get().index.to_string())
            aria-valuetext=spoken
            node_ref=surface
            on:pointermove=point
            on:pointerdown=point
            on:pointerup=release
            on:pointercancel=move |_| finish(false)
            on:pointerleave=move |event: PointerEvent| show(event.pointer_type() == "touch")
            on:keydown=step
            on:focus=move |_| show(true)
            on:blur=move |_| show(false)
        >
            {readout}
        </div>
    }
}
