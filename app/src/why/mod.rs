//! Help: why a submission failed, a job waits or a job died.

mod ask;
mod causes;
mod check;
mod frame;
mod rules;

pub fn routes() -> Vec<crate::web::Route> {
    crate::web::routes! {
        GET "/why" => ask::page,
        POST "/why" => ask::page,
        GET "/why/check" => check::page,
        POST "/why/check" => check::page,
        GET "/why/causes" => causes::page,
        GET "/why/rules" => rules::page,
        POST "/why/rules" => rules::add,
        POST "/why/rules/{id}/remove" => rules::remove,
    }
}
