//! The ways in which a posted form ends: done, up for review, or rejected with all that was typed.
//! Each is a redirect, so none needs wasm and a reload never posts again.

use axum::response::{IntoResponse, Redirect, Response};
use purser_domain::FieldError;
use purser_service::Result;
use serde::{Deserialize, Serialize};
use tower_sessions::Session;

use super::session::session_failed;
use super::{PageRequest, link};

/// Hidden fields of every form.
pub const FORM: &str = "_form";
pub const RETURN_TO: &str = "_return_to";
pub const RETRY_KEY: &str = "_retry_key";
pub const CONFIRMED: &str = "_confirmed";
/// The name of the button that goes back from a review.
pub const BACK: &str = "_back";

/// The id of every form that filters its page.
pub const FILTER: &str = "filter";

const FLASH: &str = "flash";
/// A form that was sent after its session had ended. It outlasts the flashes of signing in.
const INTERRUPTED: &str = "interrupted";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Flash {
    /// Only this page shows it, whatever else the browser loads meanwhile.
    path: String,
    pub notice: Option<String>,
    /// The address and the label of a link after the notice.
    pub link: Option<(String, String)>,
    pub returned: Option<Returned>,
}

/// A form that comes back to the person who sent it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Returned {
    pub form: String,
    pub values: Vec<(String, String)>,
    pub errors: Vec<FieldError>,
    /// If it awaits confirmation: what it would do, and the label of the button that does it.
    pub review: Option<(String, String)>,
}

impl Flash {
    pub fn for_page(address: &str) -> Self {
        let path = address.split(['?', '#']).next().unwrap_or_default().to_owned();
        Self { path, ..Self::default() }
    }

    pub async fn take(session: &Session, path: &str, is_signed_in: bool) -> Result<Option<Self>> {
        for key in [FLASH].into_iter().chain(is_signed_in.then_some(INTERRUPTED)) {
            let flash = session.get::<Self>(key).await.map_err(session_failed)?;
            if flash.is_some_and(|flash| flash.path == path) {
                return session.remove(key).await.map_err(session_failed);
            }
        }
        Ok(None)
    }
}

impl PageRequest {
    /// The page that held the form.
    pub fn return_to(&self) -> &str {
        link::local(self.value(RETURN_TO))
    }

    /// What was typed into a field of a form that now awaits confirmation.
    pub fn under_review(&self, form: &str, field: &str) -> Option<&str> {
        let returned = self
            .flash
            .as_ref()?
            .returned
            .as_ref()
            .filter(|returned| returned.form == form && returned.review.is_some())?;
        Some(returned.values.iter().find(|pair| pair.0 == field).map_or("", |pair| &pair.1))
    }

    pub fn retry_key(&self) -> Option<String> {
        self.value(RETRY_KEY).map(str::to_owned)
    }

    pub async fn done(&self, to: &str, notice: impl ToString) -> Result<Response> {
        let notice = notice.to_string();
        self.remember_as_done().await?;
        self.redirect(to, Flash { notice: Some(notice), ..Flash::for_page(to) }).await
    }

    /// Redirects to `to` with a notice, followed by a `link` (its address and label).
    pub async fn done_with_link(
        &self,
        to: &str,
        notice: String,
        link: (String, String),
    ) -> Result<Response> {
        self.redirect(to, Flash { notice: Some(notice), link: Some(link), ..Flash::for_page(to) })
            .await
    }

    /// Ends a form that was saved except for its wrong fields, which `to` shows as they were typed.
    pub async fn done_in_part(
        &self,
        to: &str,
        notice: &str,
        errors: Vec<FieldError>,
    ) -> Result<Response> {
        let (notice, returned) = (Some(notice.to_owned()), Some(self.as_typed(errors, None)));
        self.redirect(to, Flash { notice, returned, ..Flash::for_page(to) }).await
    }

    /// Asks to confirm something that is hard to undo. `None` once the person has confirmed this
    /// very effect; changing a field changes the effect, and brings the review back.
    pub async fn review(&self, effect: String, button: String) -> Result<Option<Response>> {
        if self.value(CONFIRMED) == Some(&effect) {
            return Ok(None);
        }
        self.send_back(Vec::new(), Some((effect, button))).await.map(Some)
    }

    /// Like `review`, but first runs `rehearsal`, so that nobody confirms what would be refused.
    pub async fn review_after(
        &self,
        rehearsal: impl Future<Output = Result<()>>,
        effect: String,
        button: String,
    ) -> Result<Option<Response>> {
        if self.value(CONFIRMED) != Some(&effect) {
            rehearsal.await?;
        }
        self.review(effect, button).await
    }

    /// Like `review`, but `figures` gives more text and the button. Jobs keep ending while a review
    /// is read, so only the effect has to be what was confirmed.
    pub async fn review_with(
        &self,
        effect: &str,
        figures: impl Future<Output = Result<(String, String)>>,
    ) -> Result<Option<Response>> {
        if self.value(CONFIRMED).is_some_and(|confirmed| confirmed.starts_with(effect)) {
            return Ok(None);
        }
        let (figures, button) = figures.await?;
        self.review(format!("{effect}{figures}"), button).await
    }

    pub async fn send_back(
        &self,
        errors: Vec<FieldError>,
        review: Option<(String, String)>,
    ) -> Result<Response> {
        let (to, returned) = (self.return_to(), Some(self.as_typed(errors, review)));
        self.redirect(to, Flash { returned, ..Flash::for_page(to) }).await
    }

    /// Keeps the form of someone whose session has ended, until they have signed in again.
    pub(super) async fn keep_for_later(&self) -> Result<()> {
        let flash = Flash {
            notice: Some(
                "You were signed out, so this form was not sent. Send it again.".to_owned(),
            ),
            returned: Some(self.as_typed(Vec::new(), None)),
            ..Flash::for_page(self.return_to())
        };
        self.remember(INTERRUPTED, flash).await
    }

    /// Redirects to where this page has moved, with the notice or the form that came back to it.
    pub async fn moved_to(&self, to: &str) -> Result<Response> {
        match self.flash.clone() {
            Some(flash) => {
                self.redirect(to, Flash { path: Flash::for_page(to).path, ..flash }).await
            }
            None => Ok(Redirect::to(to).into_response()),
        }
    }

    fn as_typed(&self, errors: Vec<FieldError>, review: Option<(String, String)>) -> Returned {
        let form = self.value(FORM).unwrap_or_default().to_owned();
        let mut values = self.values.clone();
        values.retain(|(name, _)| !name.contains("password") && name != RETURN_TO);
        Returned { form, values, errors, review }
    }

    async fn redirect(&self, to: &str, flash: Flash) -> Result<Response> {
        self.remember(FLASH, flash).await?;
        Ok(Redirect::to(to).into_response())
    }
}
