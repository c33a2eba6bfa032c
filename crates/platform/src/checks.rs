//! Checks the fields of a request, and reports all that are wrong at once.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use chrono::{DateTime, Datelike, Utc};
use purser_domain::amount::grouped;
use purser_domain::{FieldError, Minutes};
use url::Url;

use crate::{Error, Result};

const MAX_NAME_CHARS: usize = 128;
const MAX_TEXT_CHARS: usize = 500;

#[derive(Default)]
pub struct Checks(Vec<FieldError>);

impl Checks {
    pub fn that(&mut self, is_true: bool, field: &str, remedy: impl ToString) -> &mut Self {
        if !is_true {
            self.0.push(FieldError::new(field, remedy));
        }
        self
    }

    /// Checks a Slurm name, such as that of a user, account or partition.
    pub fn name(&mut self, field: &str, name: &str) -> &mut Self {
        if is_name(name) {
            return self;
        }
        let remedy = format!("Give the {field} as 1 to {MAX_NAME_CHARS} characters without spaces");
        self.that(false, field, remedy)
    }

    pub fn text(&mut self, field: &str, text: &str) -> &mut Self {
        let name = field.replace('_', " ");
        let too_long = format!("Shorten the {name} to {MAX_TEXT_CHARS} characters");
        self.that(!text.trim().is_empty(), field, format!("Enter a {name}")).that(
            text.chars().count() <= MAX_TEXT_CHARS,
            field,
            too_long,
        )
    }

    pub fn at_most(&mut self, field: &str, text: &str, chars: usize) -> &mut Self {
        let name = field.replace('_', " ");
        let remedy = format!("Shorten the {name} to {} characters", grouped(chars as i64));
        self.that(text.chars().count() <= chars, field, remedy)
    }

    pub fn written(&mut self, field: &str, text: &str, missing: &str, chars: usize) -> &mut Self {
        self.that(!text.trim().is_empty(), field, missing).at_most(field, text, chars)
    }

    pub fn retry_key(&mut self, key: Option<&str>) -> &mut Self {
        self.at_most("retry_key", key.unwrap_or_default(), 128)
    }

    pub fn amount(&mut self, field: &str, amount: Minutes) -> &mut Self {
        self.that(amount > Minutes::ZERO, field, "Enter an amount above zero").that(
            amount <= Minutes::MAX,
            field,
            "Enter a smaller amount",
        )
    }

    pub fn within(&mut self, field: &str, value: i64, range: RangeInclusive<i64>) -> &mut Self {
        if range.contains(&value) {
            return self;
        }
        let (least, most) = (grouped(*range.start()), grouped(*range.end()));
        let name = field.replace('_', " ");
        self.that(false, field, format!("Give {name} as a number from {least} to {most}"))
    }

    pub fn time(&mut self, field: &str, time: DateTime<Utc>) -> &mut Self {
        self.that((1970..2200).contains(&time.year()), field, "Give a date from 1970 to 2199")
    }

    pub fn finish(&mut self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(Error::Invalid(std::mem::take(&mut self.0))) }
    }
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

pub fn is_name(name: &str) -> bool {
    (1..=MAX_NAME_CHARS).contains(&name.chars().count())
        && !name.contains(|c: char| c.is_whitespace() || c.is_control())
        && !name.starts_with('(')
}
