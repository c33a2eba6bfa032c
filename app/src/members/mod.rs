//! Who belongs to a project, how much each may spend, and the accounts in Slurm.

mod change;
mod invitations;
pub mod joining;
mod page;
pub mod slurm;

/// Warns that these projects lose their last lead. It starts with a space, or is empty for none.
pub fn left_without_lead(projects: &[String]) -> String {
    match projects {
        [] => String::new(),
        [project] => format!(" That leaves {project} without an active lead."),
        several => {
            format!(" That leaves these projects without an active lead: {}.", several.join(", "))
        }
    }
}

pub fn routes() -> Vec<crate::web::Route> {
    crate::web::routes! {
        GET "/projects/{name}/members" => page::page,
        POST "/projects/{name}/members" => change::set_part,
        POST "/projects/{name}/lead" => change::hand_over,
        GET "/join" => joining::page,
        POST "/join" => joining::ask,
        POST "/join/withdrawal" => joining::withdraw,
        POST "/projects/{name}/join-requests" => joining::decide,
        POST "/projects/{name}/class-list" => change::enrol,
        POST "/projects/{name}/privacy" => change::hide_jobs,
        POST "/allocations/{id}/caps" => change::cap,
        POST "/projects/{name}/invitations/withdraw" => invitations::withdraw,
        POST "/projects/{name}/invited-accounts" => invitations::create_accounts,
        GET "/invitations/{secret}" => invitations::page,
        POST "/invitations/{secret}" => invitations::accept,
        GET "/membership" => slurm::page,
        POST "/membership" => slurm::follow,
    }
}
