//! Formats dates, times and amounts for pages.

server_only! {
    mod days;
    mod moments;

    pub use days::{date, days};
    pub use moments::{
        brief_moment, day_of, exact_moment, moment, typed_moment, centre_days,
        centre_zone_name, zone_name,
        zoned,
    };
    pub use crate::web::centre::last_day;
    pub use purser_explain::capitalized;
}
