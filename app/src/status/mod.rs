//! The status page, the banner, and the staff's forms for both.

mod announcement;
mod maintenance;
mod page;

pub fn routes() -> Vec<crate::web::Route> {
    crate::web::routes! {
        GET "/status" => page::page,
        GET "/status.txt" => page::text,
        GET "/status.ics" => page::calendar,
        GET "/maintenance/new" => maintenance::new,
        POST "/maintenance" => maintenance::schedule,
        GET "/maintenance/{id}" => maintenance::edit,
        POST "/maintenance/{id}" => maintenance::change,
        GET "/announcements/new" => announcement::new,
        POST "/announcements" => announcement::post,
        GET "/announcements/{id}" => announcement::edit,
        POST "/announcements/{id}" => announcement::change,
    }
}
