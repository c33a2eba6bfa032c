//! The one chart component: amounts over days, as stacked bars or lines.
//!
//! plotters draws the marks, which stretch to any width. Axes and legend are page text, so they
//! stay sharp and follow the theme, and an island reads out the values.

mod cursor;

server_only! {
    mod axes;
    mod figure;
    mod marks;

    pub use figure::{Chart, Series, Slot, Style};
}
