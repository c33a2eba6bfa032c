//! CSV downloads, escaped so that a spreadsheet runs no cell as a formula.

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use purser_domain::{Denomination, Minutes, Unit};

pub struct Row(Vec<String>);

impl Row {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    /// Adds text that a person may have written, with formulas disarmed.
    pub fn text(mut self, text: &str) -> Self {
        self.0.push(purser_domain::without_formulas(text));
        self
    }

    /// Adds a trusted value as it is: a number, a date, or one of our own words.
    pub fn value(self, value: impl ToString) -> Self {
        self.optional(Some(value))
    }

    pub fn optional(mut self, value: Option<impl ToString>) -> Self {
        self.0.push(value.map(|value| value.to_string()).unwrap_or_default());
        self
    }

    /// Two columns: the ledger's integer, and rounded units.
    pub fn amount(self, amount: Minutes, unit: Denomination) -> Self {
        self.value(amount.0).value(unit.in_unit(Unit::Hours).plain(amount))
    }
}

/// Where a centre has named units, the columns of charges are not minutes and hours.
pub fn header_for(is_named: bool, header: &str) -> String {
    if is_named {
        header.replace("_minutes", "_parts").replace("_hours", "_units")
    } else {
        header.to_owned()
    }
}

pub fn encode(rows: impl IntoIterator<Item = Row>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.0).expect("rows of one length, written to memory");
    }
    writer.into_inner().unwrap_or_default()
}

pub fn file(name: &str, header: &str, rows: impl IntoIterator<Item = Row>) -> Response {
    download(name, [format!("{header}\n").into_bytes(), encode(rows)].concat().into())
}

pub fn download(name: &str, body: Body) -> Response {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.csv\"")),
    ];
    (headers, body).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_become_text_and_negative_amounts_stay_numbers() {
        let row = Row::new()
            .text("=1+1")
            .text(" @x")
            .text("a,\"b\"")
            .amount(Minutes(-240), Denomination::HOURS);
        assert_eq!(encode([row]), b"'=1+1,' @x,\"a,\"\"b\"\"\",-240,-4\n");
        assert_eq!(encode([Row::new().text("a;=1; b")]), b"a;'=1; b\n");
    }
}
