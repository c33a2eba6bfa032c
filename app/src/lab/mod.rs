//! The policy lab: what a change to the scheduler or the machine would do.

mod answer;
mod charts;
mod csv;
mod experiment;
mod form;
mod list;
mod plot;
mod questions;
mod wording;

pub fn routes() -> Vec<crate::web::Route> {
    crate::web::routes! {
        GET "/lab" => list::page,
        GET "/lab/new" => form::page,
        POST "/lab" => form::begin,
        GET "/lab/{id}" => experiment::page,
        POST "/lab/{id}/cancel" => experiment::cancel,
        GET "/lab/{id}/schedule.csv" => csv::schedule,
        GET "/lab/{id}/waits.csv" => csv::waits,
    }
}
