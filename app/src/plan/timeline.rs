//! The ranges of a job's start and end on one line of time. The words beside it say the same.

use leptos::prelude::*;
use purser_domain::estimate::{Spread, Timing, roughly};

pub(super) fn view(timing: &Timing) -> AnyView {
    let (Some(wait), Some(start), Some(end)) = (timing.wait_seconds, timing.start, timing.end)
    else {
        return ().into_any();
    };
    let end = end.map(|time| wait.p50 + (time - start.p50).num_seconds());
    let span = end.p90.max(wait.p90).max(60);
    let share = move |seconds: i64| format!("{:.1}%", 99.0 * seconds as f64 / span as f64);
    let row = |name: &'static str, spread: Spread<i64>| {
        view! {
            <span>{name}</span>
            <svg height="14">
                <rect class="track" y="6" width="100%" height="2" />
                <rect class="band" x=share(spread.p10) y="2" width=share(spread.p90 - spread.p10) height="10" rx="3" />
                <rect class="likely" x=share(spread.p50) width="3" height="14" rx="1" />
            </svg>
        }
        .into_any()
    };
    view! {
        <div class="ranges" aria-hidden="true">
            {row("Start", wait)}{row("End", end)}
            <p><span>"now"</span><span>{format!("in {}", roughly(span))}</span></p>
        </div>
    }
    .into_any()
}
