//! The stops of the planner's sliders, which are those that the chosen partition allows.

use purser_domain::amount::counted;
use purser_domain::duration::{describe, slurm_limit};
use purser_domain::plan::Hardware;

use super::island::Slider;
use crate::web::Fields;

const LIMITS_IN_MINUTES: [i64; 17] =
    [10, 30, 60, 120, 180, 240, 360, 480, 720, 960, 1440, 2160, 2880, 4320, 5760, 7200, 10_080];

/// None if a script decides the size and the time, or the partition's size is not known.
pub(super) fn of(hardware: Option<Hardware>, values: &[(String, String)]) -> Vec<Slider> {
    let mut fields = Fields::new(values);
    let Some(hardware) = hardware.filter(|_| fields.optional_text("script").is_none()) else {
        return Vec::new();
    };
    let is_given = |name| Fields::new(values).optional_text(name).is_some();
    let (field, unit, each) = match hardware.gpus_per_node {
        _ if is_given("nodes") && !is_given("cpus") && !is_given("gpus") => ("nodes", "node", 1),
        0 => ("cpus", "core", hardware.cores_per_node),
        gpus => ("gpus", "GPU", gpus),
    };
    let doubling = |most: i64| {
        (0..40).map(|power| 1 << power).take_while(move |count| *count < most).chain([most])
    };
    let sizes = doubling(each).chain(doubling(hardware.nodes).skip(1).map(|nodes| nodes * each));
    let longest = hardware.max_time_minutes.unwrap_or(LIMITS_IN_MINUTES[16]);
    let limits = LIMITS_IN_MINUTES.into_iter().filter(|limit| *limit < longest).chain([longest]);
    vec![
        slider(field, sizes.collect(), fields.optional_count(field), |size| {
            (size.to_string(), counted(size, unit))
        }),
        slider(
            "time_limit_minutes",
            limits.collect(),
            fields.optional_time_limit("time_limit_minutes"),
            |limit| (slurm_limit(limit), describe(limit.saturating_mul(60))),
        ),
    ]
}

fn slider(
    field: &str,
    stops: Vec<i64>,
    typed: Option<i64>,
    words: impl Fn(i64) -> (String, String),
) -> Slider {
    Slider {
        field: field.to_owned(),
        at: stops.partition_point(|stop| Some(*stop) < typed).min(stops.len() - 1),
        said: typed.map_or("Not given".to_owned(), |typed| words(typed).1),
        stops: stops.into_iter().map(words).collect(),
    }
}
