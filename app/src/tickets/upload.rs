//! Forms with files: reading them, keeping the files while a form comes back, and serving them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::body::Body;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use leptos::prelude::*;
use multer::{Constraints, Multipart, SizeLimit};
use purser_domain::ticket::{MAX_FILE_BYTES, MAX_FILES};
use purser_service::accounts::new_secret;
use purser_service::tickets::files::{self, Attachment, Upload};
use purser_service::{Error, Result};

use crate::ui::form::{Checkboxes, hidden};
use crate::web::{Fields, Visit, rendering};

const MAX_TEXT_BYTES: usize = 2 << 20;
const MAX_FIELDS: usize = 200;
/// What is too much is read and thrown away, up to this, so that the form can come back.
const MAX_BODY_BYTES: u64 = 1 << 30;
/// The parser keeps all that it cannot give out yet, such as headers that never end.
const MAX_PENDING_BYTES: usize = 16 << 20;

type Values = Vec<(String, String)>;

pub fn boundary(headers: &HeaderMap, path: &str) -> Option<String> {
    let content_type = headers.get(header::CONTENT_TYPE)?.to_str().ok()?;
    multer::parse_boundary(content_type).ok().filter(|_| path.starts_with("/tickets"))
}

pub async fn read(body: Body, boundary: String) -> Result<(Values, Vec<Upload>)> {
    let limits = Constraints::new().size_limit(SizeLimit::new().whole_stream(MAX_BODY_BYTES));
    let pending = AtomicUsize::new(0);
    let chunks = body.into_data_stream().map(|chunk| {
        match pending.fetch_add(chunk.as_ref().map_or(0, |it| it.len()), Relaxed) {
            ..MAX_PENDING_BYTES => chunk,
            _ => Err(axum::Error::new("a part's headers do not end")),
        }
    });
    let mut form = Multipart::with_constraints(chunks, boundary, limits);
    let broken = |_| {
        Error::invalid(
            "",
            "The form did not arrive whole. Go back, and send it with files of at most 10 MiB",
        )
    };
    let (mut values, mut uploads, mut text_room) = (Vec::new(), Vec::new(), MAX_TEXT_BYTES);
    while let Some(mut field) = form.next_field().await.map_err(broken)? {
        let file_name = field.file_name().map(str::to_owned);
        let room = if file_name.is_some() { MAX_FILE_BYTES } else { text_room };
        let mut content = Vec::new();
        while let Some(chunk) = field.chunk().await.map_err(broken)? {
            pending.store(0, Relaxed);
            content.extend_from_slice(&chunk[..chunk.len().min(room + 1 - content.len())]);
        }
        match file_name {
            Some(name) if name.is_empty() || uploads.len() > MAX_FILES => {}
            Some(name) => uploads.push(Upload { name, content }),
            None if content.len() > room || field.index() > MAX_FIELDS => {
                return Err(Error::invalid(
                    "",
                    "A form can hold 2 MiB of text. Go back, and attach the long part as a file",
                ));
            }
            None => {
                text_room -= content.len();
                values.push((
                    field.name().unwrap_or_default().to_owned(),
                    String::from_utf8_lossy(&content).into_owned(),
                ));
            }
        }
    }
    values.retain(|(_, value)| !value.trim().is_empty());
    Ok((values, uploads))
}

/// The files that wait for one form.
pub struct Kept {
    draft: String,
    files: Vec<Attachment>,
}

impl Kept {
    /// Saves those that came with this request. One that is refused does not cost the others.
    pub async fn receive(visit: &Visit) -> Result<Self> {
        let (portal, actor) = visit.parts()?;
        let draft = visit.value("draft").map_or_else(new_secret, |it| Ok(it.to_owned()))?;
        let unwanted =
            Vec::from_iter(visit.fields().all("unwanted").iter().filter_map(|it| it.parse().ok()));
        files::unsent(portal, actor, &draft, &unwanted).await?;
        let mut outcome = Ok(());
        for file in &visit.files {
            outcome = outcome.and(files::upload(portal, actor, Some(&draft), file).await.map(drop));
        }
        outcome?;
        Ok(Self { files: files::unsent(portal, actor, &draft, &[]).await?, draft })
    }

    /// Those of a form that has come back. A fresh form has none, so the file of a note that was
    /// never sent cannot go out with a reply.
    pub async fn of_form(visit: &Visit, form: &str) -> Result<Self> {
        let (portal, actor) = visit.parts()?;
        let returned = visit.returned().filter(|it| it.form == form);
        match returned.and_then(|it| Fields::new(&it.values).optional_text("draft")) {
            Some(draft) => Ok(Self {
                files: files::unsent(portal, actor, draft, &[]).await?,
                draft: draft.to_owned(),
            }),
            None => Ok(Self { draft: new_secret()?, files: Vec::new() }),
        }
    }

    pub fn ids(&self) -> Vec<i64> {
        self.files.iter().map(|it| it.id).collect()
    }

    /// Inside the form of this id.
    pub fn fields(self, form: &str) -> AnyView {
        let (visit, id) = (rendering(), format!("{form}-attachments"));
        let errors =
            visit.returned().filter(|it| it.form == form).into_iter().flat_map(|it| &it.errors);
        let error =
            errors.filter(|it| it.field == "attachments").map(|it| it.message.clone()).next();
        let options = Vec::from_iter(
            self.files
                .iter()
                .map(|it| (it.id.to_string(), format!("Leave out {}", it.name), false)),
        );
        view! {
            {hidden("draft", self.draft)}
            {(!options.is_empty()).then(|| view! { <Checkboxes name="unwanted" legend="Attached already" options /> })}
            <div class="field">
                <label for=id.clone()>"Attachments"</label>
                <input id=id.clone() type="file" name="attachments" multiple aria-describedby=format!("{id}-hint") />
                {error.map(|text| view! { <p class="error">{text}</p> })}
                <p class="hint" id=format!("{id}-hint")>"Up to 10 files of 10 MiB each"</p>
            </div>
        }
        .into_any()
    }
}

pub async fn download(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let file = files::download(portal, actor, visit.parameter()?).await?;
    Ok((file.download_headers(), file.content).into_response())
}
