//! Horizontal bars. They are SVG because the CSP allows no inline widths in HTML.

use leptos::prelude::*;

/// Draws each (class, size) as a share of `whole`. Screen readers skip it, so print figures too.
pub fn bar(parts: &[(&str, i64)], whole: i64) -> AnyView {
    let mut left = 0.0;
    let rectangles = parts.iter().filter(|(_, size)| *size > 0).map(|(class, size)| {
        let width = 100.0 * *size as f64 / whole.max(1) as f64;
        let x = format!("{left:.2}%");
        left += width;
        view! { <rect class=class.to_string() x=x width=format!("{width:.2}%") height="100%" /> }
    });
    view! { <svg class="bar" aria-hidden="true">{rectangles.collect_view()}</svg> }.into_any()
}

/// Formats a share such as `37%`. It never rounds down to 0% or up to 100%.
pub fn percent(part: i64, whole: i64) -> String {
    match (100.0 * part as f64 / whole.max(1) as f64).round() as i64 {
        0 if part > 0 => "<1%".to_owned(),
        100 if part < whole => ">99%".to_owned(),
        share => format!("{share}%"),
    }
}
