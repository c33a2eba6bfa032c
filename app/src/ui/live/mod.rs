//! Keeps a page current, and lets its links, filters and forms act without a reload. The server
//! still renders everything, so a page works the same without this.

mod controls;
mod island;
mod page;
mod stream;

use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use serde::{Deserialize, Serialize};

#[cfg(feature = "ssr")]
pub use island::LivePage;
pub use page::go;

/// With this header, a form's redirect comes back as a 204 with its `Location`, and a failure as text.
pub const IN_PLACE: &str = "purser-in-place";

/// How a page behaves once it is awake.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Behaviour {
    /// The events that change it: a name, or a name and an id such as `ticket 12`.
    pub follows: Vec<String>,
    pub links_in_place: bool,
    pub forms_in_place: bool,
    pub hears_events: bool,
    /// The id of the user for whom it was rendered.
    pub reader: i32,
    /// When its data was read, as the id of an event.
    pub read_at: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rendered {
    pub title: String,
    pub main: String,
    pub unread_notices: i64,
    pub behaviour: Behaviour,
}

/// `None` if the address leads to another page.
#[server(prefix = "/fn", endpoint = "page", input = Json)]
async fn render(address: String, is_refresh: bool) -> Result<Option<Rendered>, ServerFnError> {
    let (request, pages) = (expect_context::<crate::web::PageRequest>(), expect_context());
    request.render_in_place(&pages, &address, is_refresh).await.map_err(ServerFnError::new)
}

#[server(prefix = "/fn", endpoint = "unread-notices", input = Json)]
async fn unread_notices() -> Result<i64, ServerFnError> {
    let request = expect_context::<crate::web::PageRequest>();
    Ok(request.actor().map_err(ServerFnError::new)?.unread_notices)
}
