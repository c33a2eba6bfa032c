//! A mistaken date in a filter brings its page back, with the mistake marked beside the field.

use axum::http::Method;
use purser_service::Error;

use super::submission::Flash;
use super::{FILTER, PageRequest, Returned};

const DAYS: [&str; 2] = ["from", "to"];

impl PageRequest {
    /// The same request without its dates, if `error` is about those alone.
    pub fn without_wrong_days(&self, error: &Error) -> Option<Self> {
        let Error::Invalid(errors) = error else { return None };
        let is_page = self.method == Method::GET && !self.uri.path().ends_with(".csv");
        if !is_page || !errors.iter().all(|error| DAYS.contains(&error.field.as_str())) {
            return None;
        }
        let (form, values, errors) = (FILTER.to_owned(), self.values.clone(), errors.clone());
        let mut flash = Flash::for_page(self.uri.path());
        flash.notice = Some("The dates are not applied to what follows.".to_owned());
        flash.returned = Some(Returned { form, values, errors, review: None });
        Some(self.without(&DAYS, flash))
    }
}
