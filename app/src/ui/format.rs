//! Formats dates, times and amounts for pages.

use purser_domain::Minutes;

/// Formats an amount as decimal hours, for a form field.
pub fn typed_hours(amount: Minutes) -> String {
    amount.decimal_hours()
}

server_only! {
    mod days;
    mod moments;

    pub use days::{date, days};
    pub use moments::{
        brief_moment, day_of, exact_moment, moment, typed_moment, utc_days, zone_name,
        zoned,
    };
    pub use purser_domain::calendar::last_day;
    pub use purser_explain::capitalized;
}
