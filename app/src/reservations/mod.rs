//! Reservations: asking for nodes, deciding, and what became of them.

mod drag;

server_only! {
    mod actions;
    mod answer;
    mod calendar;
    mod decide;
    mod feed;
    mod form;
    mod impact;
    mod list;
    mod page;
    pub mod parts;

    pub use answer::beside;
    pub use calendar::taken;
    pub use feed::icalendar;
    pub use impact::delay_to_others;
    use purser_service::Result;
    use purser_service::reservations::read::{self, Reservation};

    /// The reservation that the path names.
    async fn visited(request: &crate::web::PageRequest) -> Result<Reservation> {
        let (portal, actor) = request.parts()?;
        read::get(portal, actor, request.parameter::<i32>()?.into()).await
    }

    pub fn routes() -> Vec<crate::web::Route> {
        crate::web::routes! {
            GET "/reservations" => list::page,
            POST "/reservations" => form::send,
            GET "/reservations/new" => form::page,
            POST "/reservations/rules" => list::save_rules,
            GET "/reservations/{id}" => page::page,
            GET "/reservations/{id}/calendar.ics" => feed::of_reservation,
            POST "/reservations/{id}/decision" => decide::decide,
            POST "/reservations/{id}/proposal" => decide::propose,
            POST "/reservations/{id}/refund" => decide::refund,
            POST "/reservations/{id}/answer" => actions::answer,
            POST "/reservations/{id}/users" => actions::set_users,
            POST "/reservations/{id}/cancel" => actions::cancel,
            POST "/calendar" => feed::new_address,
            GET "/calendar/{secret}" => feed::of_secret,
        }
    }
}
