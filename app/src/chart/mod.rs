//! The one chart component: amounts or plain numbers over days, as stacked bars or lines.
//!
//! plotters draws the marks, which stretch to any width. Axes and legend are page text, so they
//! stay sharp and follow the theme, and an island reads out the values.

mod cursor;

server_only! {
    mod axes;
    mod figure;
    mod gauge;
    mod links;
    mod marks;
    mod slot;

    pub use axes::Scale;
    pub use cursor::{ChartCursor, Reading, Readings};
    pub use links::{LegendLink, Links, presets};
    pub use figure::{Chart, Series, Style};
    pub use slot::Slot;

    /// The classes that colour a series.
    pub const COLOURS: [&str; 6] = ["series-1", "series-2", "series-3", "series-4", "series-5", "series-6"];
    pub const OTHERS: &str = "others";

    pub fn colour_of_rank(rank: usize) -> &'static str {
        COLOURS.get(rank).unwrap_or(&OTHERS)
    }
}
