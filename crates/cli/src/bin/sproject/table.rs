//! Renders a table as text, CSV or JSON.

use anyhow::Result;
use chrono::{DateTime, SecondsFormat, Utc};
use comfy_table::{CellAlignment, TableComponent, presets};
use purser_domain::{Denomination, Minutes, Unit};
use serde_json::{Map, Value};

use crate::terminal;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Text,
    Csv,
    Json,
}

#[derive(Clone)]
pub enum Cell {
    Empty,
    Id(i64),
    /// An amount, and the unit to show it in unless the user asks for minutes.
    Credit(Minutes, Denomination),
    Time(DateTime<Utc>),
    Text(String),
}

impl Cell {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    fn is_number(&self) -> bool {
        matches!(self, Self::Id(_) | Self::Credit(..))
    }

    fn plain(&self, unit: Unit) -> String {
        match self {
            Self::Empty => String::new(),
            Self::Id(id) => id.to_string(),
            Self::Credit(amount, named @ Denomination::Named { .. }) => {
                named.in_unit(unit).plain(*amount)
            }
            Self::Credit(amount, _) => Denomination::Time(unit).plain(*amount),
            Self::Time(time) => time.format("%Y-%m-%d %H:%M:%S%:z").to_string(),
            Self::Text(text) => terminal::one_line(text),
        }
    }

    fn csv(&self, unit: Unit) -> String {
        let plain = self.plain(unit);
        if self.is_number() { plain } else { purser_domain::without_formulas(&plain) }
    }

    fn json(&self, unit: Unit) -> Value {
        match self {
            Self::Empty => Value::Null,
            Self::Id(id) => (*id).into(),
            Self::Credit(..) => self.plain(unit).parse().unwrap_or_default(),
            Self::Time(time) => time.to_rfc3339_opts(SecondsFormat::Secs, true).into(),
            Self::Text(text) => text.as_str().into(),
        }
    }
}

/// The heading that people see, and the key in JSON.
pub type Column = (&'static str, &'static str);

pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn render(&self, format: Format, unit: Unit) -> Result<String> {
        match format {
            Format::Text => Ok(self.text(unit)),
            Format::Csv => self.csv(unit),
            Format::Json => self.json(unit),
        }
    }

    fn headings(&self) -> Vec<&'static str> {
        self.columns.iter().map(|(heading, _)| *heading).collect()
    }

    fn text(&self, unit: Unit) -> String {
        let mut table = comfy_table::Table::new();
        table
            .load_preset(presets::NOTHING)
            .remove_style(TableComponent::LeftBorder)
            .remove_style(TableComponent::RightBorder)
            .set_style(TableComponent::VerticalLines, ' ')
            .set_style(TableComponent::HeaderLines, '-')
            .set_style(TableComponent::MiddleHeaderIntersections, ' ')
            .remove_style(TableComponent::LeftHeaderIntersection)
            .remove_style(TableComponent::RightHeaderIntersection)
            .set_header(self.headings());
        for row in &self.rows {
            // A dash keeps the columns in place for awk.
            let shown = |cell: &Cell| match cell {
                Cell::Empty => "-".to_owned(),
                Cell::Credit(amount, gib @ Denomination::Gib(_)) if unit == Unit::Hours => {
                    gib.plain(*amount) + gib.symbol()
                }
                Cell::Credit(_, Denomination::Named { unit: named, .. }) => {
                    format!("{} {}", cell.plain(unit), terminal::one_line(&named.label))
                }
                _ => cell.plain(unit),
            };
            table.add_row(row.iter().map(shown));
        }
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((0, 0));
            if self.rows.iter().any(|row| row[index].is_number()) {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        table.trim_fmt() + "\n"
    }

    fn csv(&self, unit: Unit) -> Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(self.headings())?;
        for row in &self.rows {
            writer.write_record(row.iter().map(|cell| cell.csv(unit)))?;
        }
        Ok(String::from_utf8(writer.into_inner()?)?)
    }

    fn json(&self, unit: Unit) -> Result<String> {
        let object = |row: &Vec<Cell>| -> Map<String, Value> {
            let keys = self.columns.iter().map(|(_, key)| (*key).to_owned());
            keys.zip(row.iter().map(|cell| cell.json(unit))).collect()
        };
        let objects: Vec<_> = self.rows.iter().map(object).collect();
        Ok(terminal::document(&serde_json::to_string_pretty(&objects)?))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn spending(user: &str) -> Table {
        let time = Cell::Time("2026-03-01T08:00:00.5Z".parse().unwrap());
        Table {
            columns: vec![("User", "user"), ("Amount", "amount"), ("Date", "date")],
            rows: vec![
                vec![Cell::Empty, Cell::Credit(Minutes(2_000_000), Denomination::HOURS), time],
                vec![
                    Cell::text(user),
                    Cell::Credit(Minutes(-51_281), Denomination::HOURS),
                    Cell::Empty,
                ],
            ],
        }
    }

    #[test]
    fn text_is_aligned_under_dashes_and_in_hours() {
        let expected = [
            "User   Amount Date",
            "------ ------ -------------------------",
            "-       33333 2026-03-01 08:00:00+00:00",
            "李小龙   -855 -\n",
        ];
        let text = spending("李小龙").render(Format::Text, Unit::Hours).unwrap();
        assert_eq!(text, expected.join("\n"));
    }

    #[test]
    fn a_minute_is_not_nothing_and_storage_is_in_gib() {
        let storage = Cell::Credit(Minutes(720_000), Denomination::Gib(Minutes(1440)));
        let rows = vec![vec![Cell::Credit(Minutes(-1), Denomination::HOURS), storage]];
        let table = Table { columns: vec![("A", "a"), ("B", "b")], rows };
        let shown = |format| table.render(format, Unit::Hours).unwrap();
        assert_eq!(shown(Format::Text).lines().last(), Some("-0.02 500GiB"));
        let json: Value = serde_json::from_str(&shown(Format::Json)).unwrap();
        assert_eq!(json, json!([{"a": -0.02, "b": 12_000}]));
    }

    #[test]
    fn csv_disarms_formulas_but_not_negative_amounts() {
        let csv = spending("=SUM(1,2)").render(Format::Csv, Unit::Minutes).unwrap();
        assert_eq!(csv.lines().last(), Some("\"'=SUM(1,2)\",-51281,"));
    }

    #[test]
    fn json_has_numbers_nulls_and_rfc_3339() {
        let text = spending("ada").render(Format::Json, Unit::Hours).unwrap();
        let expected = json!([
            {"user": null, "amount": 33333, "date": "2026-03-01T08:00:00Z"},
            {"user": "ada", "amount": -855, "date": null},
        ]);
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), expected);
    }

    #[test]
    fn no_format_lets_a_control_character_through() {
        for format in [Format::Text, Format::Csv, Format::Json] {
            let text = spending("\x1b[2J\r\u{9b}").render(format, Unit::Hours).unwrap();
            assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
        }
    }
}
