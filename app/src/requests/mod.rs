//! Requests for credit: asking, the manager's queue, and deciding.

mod calculator;

server_only! {
    mod award_fields;
    mod decide;
    mod evidence;
    mod form;
    pub mod list;
    mod page;
    mod send;
    mod start;

    pub use start::offers;

    use purser_service::Result;
    use purser_service::requests::read::{self, Request};

    /// The request that the path names.
    async fn visited(page_request: &crate::web::PageRequest) -> Result<Request> {
        let (portal, actor) = page_request.parts()?;
        read::get(portal, actor, page_request.parameter::<i32>()?.into()).await
    }

    pub fn routes() -> Vec<crate::web::Route> {
        crate::web::routes! {
            GET "/requests" => list::page,
            POST "/requests" => send::create,
            GET "/requests/new" => form::new,
            POST "/decisions" => decide::several,
            GET "/requests/{id}" => page::page,
            POST "/requests/{id}" => send::revise,
            GET "/requests/{id}/edit" => form::edit,
            POST "/requests/{id}/withdraw" => page::withdraw,
            POST "/requests/{id}/approve" => decide::approve,
            POST "/requests/{id}/objection" => decide::object,
        }
    }
}
