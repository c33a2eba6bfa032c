//! Streams a CSV download that is too long to hold in memory.

use axum::body::Body;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use purser_service::Result;
use purser_service::paging::{MAX_SIZE, Paging};

use super::csv::{self, Row};

/// Streams a list a page at a time. `load` gives the rows of a page, and the cursor of the next.
pub async fn long_csv<Page>(
    name: &str,
    header: &str,
    load: impl Fn(Paging) -> Page + Send + 'static,
) -> Result<Response>
where
    Page: Future<Output = Result<(Vec<Row>, Option<String>)>> + Send + 'static,
{
    let load = move |cursor| {
        let page = load(Paging { cursor, limit: Some(MAX_SIZE) });
        async move { page.await.map(|(rows, next)| (csv::encode(rows), next)) }
    };
    // The first page is loaded before the response begins, so that an error still gets its page.
    let first = load(None);
    let (first, next) = first.await?;
    let rest = stream::try_unfold(next, move |cursor| {
        let page = cursor.map(|cursor| load(Some(cursor)));
        async move {
            match page {
                Some(page) => page.await.map(Some),
                None => Ok(None),
            }
        }
    });
    let body = stream::iter([Ok(format!("{header}\n").into_bytes()), Ok(first)]).chain(rest);
    Ok(csv::download(name, Body::from_stream(body)))
}
