//! The centre's rules: what they mean for researchers, and the page on which managers change them.

mod costs;
mod editor;
pub mod fair_share;
pub mod outlook;
mod priorities;

pub fn routes() -> Vec<crate::web::Route> {
    crate::web::routes! {
        GET "/costs" => costs::page,
        GET "/rules" => editor::page,
        POST "/rules" => editor::apply,
        POST "/rules/priorities" => priorities::follow,
        POST "/allocations/{id}/waivers" => outlook::waive,
    }
}
