//! The first page of an allocation and of a project, which gather parts of several features.

mod allocation;
mod project;
mod submitting;
mod usage_csv;

pub fn routes() -> Vec<crate::web::Route> {
    crate::web::routes! {
        GET "/allocations/{id}" => allocation::page,
        GET "/projects/{name}" => project::page,
        GET "/allocations/{id}/users.csv" => usage_csv::allocation_users,
        GET "/allocations/{id}/days.csv" => usage_csv::allocation_days,
        GET "/projects/{name}/users.csv" => usage_csv::project_users,
        GET "/projects/{name}/days.csv" => usage_csv::project_days,
    }
}
