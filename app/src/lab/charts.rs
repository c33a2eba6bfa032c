//! Charts of an experiment's cores in use and waiting jobs over time.

use leptos::prelude::*;
use purser_domain::lab::{Course, JOB_SIZES, Step};

use super::plot::{Plot, Trace};
use super::wording::address;
use crate::chart::{COLOURS, OTHERS};

fn csv(id: i32) -> String {
    format!("{}/schedule.csv", address(id))
}

/// Charts the cores in use before and after the change, on one scale so that they compare.
pub fn schedule(id: i32, course: &Course) -> AnyView {
    let all = || course.before.iter().chain(&course.after);
    let highest = all().map(|step| step.cores.iter().sum()).fold(0.0, f64::max);
    let plots = [("before", &course.before), ("after", &course.after)].map(|(side, steps)| {
        let sizes =
            (0..JOB_SIZES.len()).rev().filter(|&size| all().any(|step| step.cores[size] > 0.0));
        let trace = |size: usize| Trace {
            name: JOB_SIZES[size],
            colour: COLOURS[size],
            values: steps.iter().map(|step| step.cores[size]).collect(),
        };
        let title = format!("Cores in use {side}, by size of job");
        Plot {
            title,
            course,
            traces: sizes.map(trace).collect(),
            is_stacked: true,
            highest,
            csv: csv(id),
        }
        .view()
    });
    plots.into_any()
}

pub fn waiting(id: i32, course: &Course) -> AnyView {
    let sides: [(_, _, &[Step]); 3] = [
        ("Real", OTHERS, &course.recorded),
        ("Before", COLOURS[1], &course.before),
        ("After", COLOURS[0], &course.after),
    ];
    let traces = sides.into_iter().filter(|side| !side.2.is_empty());
    let traces: Vec<_> = traces
        .map(|(name, colour, steps)| Trace {
            name,
            colour,
            values: steps.iter().map(|step| step.waiting_jobs).collect(),
        })
        .collect();
    let highest = traces.iter().flat_map(|trace| &trace.values).copied().fold(0.0, f64::max);
    Plot {
        title: "Jobs in the queue".to_owned(),
        course,
        traces,
        is_stacked: false,
        highest,
        csv: csv(id),
    }
    .view()
}
