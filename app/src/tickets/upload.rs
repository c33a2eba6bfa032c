//! Attachments: keeps uploaded files while a rejected form is corrected, and serves downloads.

use axum::response::{IntoResponse, Response};
use leptos::prelude::*;
use purser_service::Result;
use purser_service::secrets::new_secret;
use purser_service::tickets::files;
use purser_service::tickets::files::Attachment;

use crate::ui::form::{Checkboxes, hidden};
use crate::web::{Fields, PageRequest, rendering};

/// The files that were uploaded with one form, and are not yet part of a message.
pub struct Kept {
    draft: String,
    files: Vec<Attachment>,
}

impl Kept {
    /// Saves the files of this request. If one is refused, the others are still saved.
    pub async fn receive(request: &PageRequest) -> Result<Self> {
        let (portal, actor) = request.parts()?;
        let draft = request.value("draft").map_or_else(new_secret, |draft| Ok(draft.to_owned()))?;
        let unwanted = Vec::from_iter(
            request.fields().all("unwanted").iter().filter_map(|id| id.parse().ok()),
        );
        files::unsent(portal, actor, &draft, &unwanted).await?;
        let mut outcome = Ok(());
        for file in &request.files {
            outcome = outcome.and(files::upload(portal, actor, Some(&draft), file).await.map(drop));
        }
        outcome?;
        Ok(Self { files: files::unsent(portal, actor, &draft, &[]).await?, draft })
    }

    /// The files of a rejected form. A fresh form has none, so the file of a note that was
    /// never sent cannot go out with a reply.
    pub async fn of_form(request: &PageRequest, form: &str) -> Result<Self> {
        let (portal, actor) = request.parts()?;
        let returned = request.returned().filter(|returned| returned.form == form);
        match returned.and_then(|returned| Fields::new(&returned.values).optional_text("draft")) {
            Some(draft) => Ok(Self {
                files: files::unsent(portal, actor, draft, &[]).await?,
                draft: draft.to_owned(),
            }),
            None => Ok(Self { draft: new_secret()?, files: Vec::new() }),
        }
    }

    pub fn ids(&self) -> Vec<i64> {
        self.files.iter().map(|file| file.id).collect()
    }

    /// The attachment fields, to be placed inside the form of this id.
    pub fn fields(self, form: &str) -> AnyView {
        let (request, id) = (rendering(), format!("{form}-attachments"));
        let errors = request
            .returned()
            .filter(|returned| returned.form == form)
            .into_iter()
            .flat_map(|returned| &returned.errors);
        let error = errors
            .filter(|error| error.field == "attachments")
            .map(|error| error.message.clone())
            .next();
        let options = Vec::from_iter(
            self.files
                .iter()
                .map(|file| (file.id.to_string(), format!("Leave out {}", file.name), false)),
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

pub async fn download(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let file = files::download(portal, actor, request.parameter()?).await?;
    Ok((file.download_headers(), file.content).into_response())
}
