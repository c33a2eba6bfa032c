//! The factors set under Partitions are rate rows. They are stored apart from the file, so that
//! applying a file that does not mention them leaves them alone.

use chrono::{DateTime, SecondsFormat, Utc};
use purser_domain::price::RateRow;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, Value, value};

const REMARK: &str = "\n# Set under Partitions. To take it back, give it the factor 1.\n";

fn rates_of(document: &mut DocumentMut) -> ArrayOfTables {
    let rates = document.remove("rate").and_then(|rates| rates.into_array_of_tables().ok());
    rates.unwrap_or_default()
}

fn with_rates(mut document: DocumentMut, rates: ArrayOfTables) -> String {
    if !rates.is_empty() {
        document.insert("rate", Item::ArrayOfTables(rates));
    }
    document.to_string()
}

/// Adds these rows to the text of a valid file.
pub fn added_to(text: &str, rows: &[RateRow]) -> String {
    let (Ok(mut document), [_, ..]) = (text.parse::<DocumentMut>(), rows) else {
        return text.to_owned();
    };
    let mut rates = rates_of(&mut document);
    rows.iter().for_each(|row| rates.push(table(row)));
    with_rates(document, rates)
}

/// Takes the rows that are marked `from_page` out of the text of a valid file.
pub fn removed_from(text: &str) -> String {
    let Ok(mut document) = text.parse::<DocumentMut>() else { return text.to_owned() };
    let mut rates = rates_of(&mut document);
    let before = rates.len();
    rates.retain(|row| row.get("from_page").and_then(Item::as_bool) != Some(true));
    if rates.len() == before { text.to_owned() } else { with_rates(document, rates) }
}

fn table(row: &RateRow) -> Table {
    let literal = |text: String| text.parse::<Value>().map_or_else(|_| value(&text), value);
    let moment = |time: DateTime<Utc>| literal(time.to_rfc3339_opts(SecondsFormat::AutoSi, true));
    let names = |names: &[String]| (!names.is_empty()).then(|| value(Array::from_iter(names)));
    let entries = [
        ("from_page", Some(value(true))),
        ("cluster", row.cluster.as_ref().map(value)),
        ("partition", names(&row.partition)),
        ("qos", names(&row.qos)),
        ("since", row.since.map(moment)),
        ("until", row.until.map(moment)),
        ("factor", row.factor.map(|factor| literal(factor.to_string()))),
    ];
    let mut table =
        Table::from_iter(entries.into_iter().filter_map(|(key, item)| Some((key, item?))));
    table.decor_mut().set_prefix(REMARK);
    table
}
