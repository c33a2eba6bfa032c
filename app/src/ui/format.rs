//! Formats dates, times and amounts for pages.

mod days;
mod moments;

pub use crate::web::centre::last_day;
pub use days::{date, days};
pub use moments::{
    brief_moment, centre_days, centre_zone_name, day_of, exact_moment, moment, typed_moment,
    zone_name, zoned,
};
pub use purser_explain::capitalized;
