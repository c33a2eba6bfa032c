//! Lists come in pages, each with a cursor to the next.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const DEFAULT_SIZE: i64 = 50;
pub const MAX_SIZE: i64 = 1000;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Paging {
    /// The `next` of the page before.
    pub cursor: Option<String>,
    /// 50 by default, and at most 1,000.
    pub limit: Option<i64>,
}

impl Paging {
    pub fn first(limit: i64) -> Self {
        Self { cursor: None, limit: Some(limit) }
    }

    fn size(&self) -> i64 {
        self.limit.unwrap_or(DEFAULT_SIZE).clamp(1, MAX_SIZE)
    }

    /// Returns the page size plus one: the extra row shows whether there is a next page.
    pub fn rows_to_fetch(&self) -> i64 {
        self.size() + 1
    }

    fn read<T>(&self, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>> {
        let remedy = || Error::invalid("cursor", "Use the cursor that the previous page gave");
        self.cursor.as_deref().map(|text| parse(text).ok_or_else(remedy)).transpose()
    }

    /// Reads the cursor as an offset, for short lists that can be sorted in several ways.
    pub fn offset(&self) -> Result<i64> {
        Ok(self.read(|text| text.parse::<u32>().ok())?.unwrap_or(0).into())
    }

    pub fn by_offset<T>(&self, rows: Vec<T>) -> Result<Page<T>> {
        let next = self.offset()? + self.size();
        Ok(self.cut(rows, |_| next.to_string()))
    }

    /// Reads the cursor as the time and id of the last row shown, for long lists, newest first.
    pub fn position(&self) -> Result<(Option<DateTime<Utc>>, Option<i64>)> {
        let position = self.read(|text| {
            let (seconds, id) = text.split_once('-')?;
            Some((DateTime::from_timestamp(seconds.parse().ok()?, 0)?, id.parse().ok()?))
        });
        Ok(position?.unzip())
    }

    pub fn by_position<T>(
        &self,
        rows: Vec<T>,
        position: impl Fn(&T) -> (DateTime<Utc>, i64),
    ) -> Page<T> {
        self.cut(rows, |last| {
            let (time, id) = position(last);
            format!("{}-{id}", time.timestamp())
        })
    }

    fn cut<T>(&self, mut items: Vec<T>, cursor: impl Fn(&T) -> String) -> Page<T> {
        let has_more = items.len() as i64 > self.size();
        items.truncate(self.size() as usize);
        Page { next: items.last().filter(|_| has_more).map(cursor), items }
    }
}
