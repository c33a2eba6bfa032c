//! The ways in which a posted form ends: done, up for review, or rejected with all that was typed.
//! Each is a redirect, so none needs wasm and a reload never posts again.

use axum::response::{IntoResponse, Redirect, Response};
use purser_domain::FieldError;
use purser_service::Result;
use serde::{Deserialize, Serialize};
use tower_sessions::Session;

use super::visit::session_failed;
use super::{Visit, link};

/// Hidden fields of every form.
pub const FORM: &str = "_form";
pub const RETURN_TO: &str = "_return_to";
pub const RETRY_KEY: &str = "_retry_key";
pub const CONFIRMED: &str = "_confirmed";

const FLASH: &str = "flash";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Flash {
    /// Only this page shows it, whatever else the browser loads meanwhile.
    path: String,
    pub notice: Option<String>,
    pub returned: Option<Returned>,
}

/// A form that comes back to the person who sent it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Returned {
    pub form: String,
    pub values: Vec<(String, String)>,
    pub errors: Vec<FieldError>,
    /// What it would do, and the words of the button that does it.
    pub review: Option<(String, String)>,
}

impl Flash {
    pub async fn take(session: &Session, path: &str) -> Result<Option<Self>> {
        match session.get::<Self>(FLASH).await.map_err(session_failed)? {
            Some(flash) if flash.path == path => {
                session.remove(FLASH).await.map_err(session_failed)
            }
            _ => Ok(None),
        }
    }
}

impl Visit {
    /// The page that held the form.
    pub fn return_to(&self) -> &str {
        link::local(self.value(RETURN_TO))
    }

    pub fn retry_key(&self) -> Option<String> {
        self.value(RETRY_KEY).map(str::to_owned)
    }

    pub async fn done(&self, to: &str, notice: impl ToString) -> Result<Response> {
        self.redirect(to, Some(notice.to_string()), None).await
    }

    /// The step before something that is hard to undo. `None` once the person has confirmed this
    /// very effect; changing a field changes the effect, and brings the review back.
    pub async fn review(&self, effect: String, button: String) -> Result<Option<Response>> {
        if self.value(CONFIRMED) == Some(&effect) {
            return Ok(None);
        }
        self.send_back(Vec::new(), Some((effect, button))).await.map(Some)
    }

    pub async fn send_back(
        &self,
        errors: Vec<FieldError>,
        review: Option<(String, String)>,
    ) -> Result<Response> {
        let form = self.value(FORM).unwrap_or_default().to_owned();
        let mut values = self.values.clone();
        values.retain(|(name, _)| !name.contains("password") && name != RETURN_TO);
        self.redirect(self.return_to(), None, Some(Returned { form, values, errors, review })).await
    }

    async fn redirect(
        &self,
        to: &str,
        notice: Option<String>,
        returned: Option<Returned>,
    ) -> Result<Response> {
        let path = to.split(['?', '#']).next().unwrap_or_default().to_owned();
        let flash = Flash { path, notice, returned };
        self.session.insert(FLASH, flash).await.map_err(session_failed)?;
        Ok(Redirect::to(to).into_response())
    }
}
