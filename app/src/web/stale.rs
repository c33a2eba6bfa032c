//! Keeps an old form from overwriting what has changed since it was shown.
//!
//! Each form carries a digest of what its fields first held. When it is sent, its page is made
//! again, unseen, to learn what they would hold now. No handler has to take part.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use purser_domain::FieldError;
use purser_service::{Error, Result};
use tower::ServiceExt;

use super::{FORM, PageRequest, link};

/// The hidden field with the digests.
pub const SHOWN: &str = "_shown";
/// A pseudo-field for the state that a button was shown for. Its label describes a change to it.
pub const GROUNDS: &str = "_grounds";
/// In the session, the digest of the last form that was carried out.
const LAST_DONE: &str = "last_done";
const MOST_QUOTED: usize = 80;

/// What the defaults of a form's fields are.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Defaults {
    /// The stored values. If one has changed, the form is sent back with the change in it.
    #[default]
    Stored,
    /// Stored values that do not depend on each other. Only a field that both people have
    /// changed sends the form back, and otherwise both changes are kept.
    Independent,
    /// Only suggestions, which overwrite nothing.
    Suggested,
}

/// A field with the default that a newly rendered form gives it.
#[derive(Clone)]
pub struct FreshField {
    pub name: &'static str,
    pub label: String,
    pub values: Vec<String>,
    /// The values, as a person reads them.
    pub words: String,
}

/// In a request's extensions, it asks the page for the fresh fields of one form.
#[derive(Clone)]
pub struct FormProbe {
    form: String,
    found: Arc<Mutex<(Defaults, Vec<FreshField>)>>,
}

impl FormProbe {
    pub fn offer(&self, form: &str, defaults: Defaults, fields: &[FreshField]) {
        if form == self.form {
            *self.found.lock().unwrap_or_else(PoisonError::into_inner) =
                (defaults, fields.to_vec());
        }
    }
}

/// Hashes values so that a field's default and what a browser sends for it give the same digest.
fn digest<'a>(values: impl IntoIterator<Item = &'a String>) -> String {
    let mut hasher = DefaultHasher::new();
    let words = values.into_iter().flat_map(|value| value.trim().lines());
    words.for_each(|line| line.hash(&mut hasher));
    format!("{:x}", hasher.finish())
}

/// The value of [`SHOWN`].
pub fn digests(fields: &[FreshField]) -> String {
    link::query(&Vec::from_iter(fields.iter().map(|field| (field.name, digest(&field.values)))))
}

pub enum Freshness {
    /// The form can be handled. The request's values include the changes that were merged in.
    Current(PageRequest),
    Stale(Response),
}

impl PageRequest {
    pub async fn check_freshness(&self, pages: &Router) -> Result<Freshness> {
        let (Some(shown), Some(form), Ok(_)) = (self.value(SHOWN), self.value(FORM), self.actor())
        else {
            return Ok(Freshness::Current(self.clone()));
        };
        let shown: Vec<(String, String)> = serde_urlencoded::from_str(shown).unwrap_or_default();
        let (defaults, fresh) = self.fresh_fields(pages, form).await?;
        let (mut values, mut errors) = (self.values.clone(), Vec::new());
        for field in &fresh {
            let Some((_, before)) = shown.iter().find(|pair| pair.0 == field.name) else {
                continue;
            };
            let sent =
                digest(self.values.iter().filter(|pair| pair.0 == field.name).map(|pair| &pair.1));
            if [before, &sent].contains(&&digest(&field.values)) {
                continue;
            }
            let is_untouched = sent == *before;
            if is_untouched {
                values.retain(|pair| pair.0 != field.name);
                let filled = field.values.iter().filter(|value| !value.trim().is_empty());
                values.extend(filled.map(|value| (field.name.to_owned(), value.clone())));
            }
            if !is_untouched || defaults == Defaults::Stored {
                errors.push(changed_meanwhile(field, is_untouched));
            }
        }
        values.iter_mut().filter(|pair| pair.0 == SHOWN).for_each(|pair| pair.1 = digests(&fresh));
        let page_request = self.with_values(values);
        if errors.is_empty() {
            return Ok(Freshness::Current(page_request));
        }
        // The conflict may be with this same form, sent before and stored in normalized spelling.
        let page = match self.recall::<String>(LAST_DONE).await? == Some(self.sent_digest()) {
            true => self.done(self.return_to(), "You have sent this form already.").await?,
            false => page_request.send_back(errors, None).await?,
        };
        Ok(Freshness::Stale(page))
    }

    pub(super) async fn remember_as_done(&self) -> Result<()> {
        match self.value(SHOWN) {
            Some(_) => self.remember(LAST_DONE, self.sent_digest()).await,
            None => Ok(()),
        }
    }

    /// A digest of the sent form. It includes the retry key, so only a repeat has the same digest.
    fn sent_digest(&self) -> String {
        let is_kept = |name: &str| name != SHOWN && !name.contains("password");
        digest(self.values.iter().filter(|(name, _)| is_kept(name)).map(|(_, value)| value))
    }

    /// The form's current defaults. Empty if the page no longer has it: the use case then says why.
    async fn fresh_fields(
        &self,
        pages: &Router,
        form: &str,
    ) -> Result<(Defaults, Vec<FreshField>)> {
        let probe = FormProbe { form: form.to_owned(), found: Arc::default() };
        let address = self.return_to().split('#').next().unwrap_or_default();
        let request =
            Request::get(address).extension(self.session.clone()).extension(probe.clone());
        if let Ok(request) = request.body(Body::empty()) {
            let Ok(page) = pages.clone().oneshot(request).await;
            if page.status().is_server_error() {
                return Err(Error::Unavailable);
            }
        }
        Ok(std::mem::take(&mut *probe.found.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

fn changed_meanwhile(field: &FreshField, is_untouched: bool) -> FieldError {
    if field.name == GROUNDS {
        let message = format!(
            "Nothing is done, because {} after you opened this page. Look at it, and press the \
            button again if you still mean it",
            field.label
        );
        return FieldError::new("", message);
    }
    let what = match field.words.trim() {
        "" => "was emptied".to_owned(),
        words if words.len() > MOST_QUOTED => "was changed".to_owned(),
        words => format!("was changed to “{words}”"),
    };
    let remedy = match is_untouched {
        true => "The form has that change now. Check it, and send it again",
        false => "Send the form again to replace that with yours",
    };
    let label = field.label.trim_end_matches(" (optional)");
    FieldError::new(
        field.name,
        format!("Nothing is saved, because “{label}” {what} after you opened this page. {remedy}"),
    )
}
