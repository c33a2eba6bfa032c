//! Finds the words that identify one person in a text, and puts a pseudonym in their place.

use std::ops::Range;

use serde_json::Value;

/// Columns and JSON keys that hold the portal's own vocabulary or the name of a thing in Slurm.
/// Someone called `gpu` must not take the partition with them.
const NOT_PEOPLE: [&str; 24] = [
    "account",
    "category",
    "cause",
    "cluster",
    "delivery",
    "file_system",
    "kind",
    "mode",
    "parent",
    "part",
    "partition",
    "partitions",
    "priority",
    "project",
    "qos",
    "reservation",
    "resource",
    "role",
    "stage",
    "standing",
    "state",
    "timezone",
    "topic",
    "what",
];

pub(super) fn names_no_person(field: &str) -> bool {
    NOT_PEOPLE.contains(&field)
}

#[derive(Clone)]
pub(super) struct Trace {
    pub text: String,
    pub replacement: String,
    /// An ordinary word counts only where it is the whole text.
    pub is_ordinary: bool,
}

#[derive(Clone)]
pub(super) struct Traces {
    pub own: Vec<Trace>,
    /// Names of other people and things that hold a trace, as `ada-b` holds `ada`.
    pub others: Vec<String>,
}

impl Traces {
    /// A pattern for PostgreSQL's `~*`. It finds all that `replace` would change, and some more.
    pub fn pattern(&self) -> String {
        let escape =
            |c: char| if c.is_ascii_punctuation() { format!("\\{c}") } else { c.to_string() };
        let each = self.own.iter().map(|trace| trace.text.chars().map(escape).collect::<String>());
        // In the text form of JSON, a line break before a word is `\n`.
        format!(r"(^|[^[:alnum:]]|\\[nrt])({})($|[^[:alnum:]])", Vec::from_iter(each).join("|"))
    }

    /// Marks no trace as ordinary, for text in which the user name always means the user.
    pub fn without_ordinary_words(&self) -> Self {
        let own = self.own.iter().map(|trace| Trace { is_ordinary: false, ..trace.clone() });
        Self { own: own.collect(), others: self.others.clone() }
    }

    /// Replaces each trace in `text`, where `may` allows it for that range.
    pub fn replace(&self, text: &str, may: &mut impl FnMut(&str, Range<usize>) -> bool) -> String {
        let (mut done, mut rest) = (String::new(), text);
        let mut is_in_a_word = false;
        while let Some(first) = rest.chars().next() {
            let found = if is_in_a_word { None } else { self.at(rest, done.is_empty()) };
            let length = found.map_or(first.len_utf8(), |found| found.0);
            let start = text.len() - rest.len();
            let replacement =
                found.and_then(|found| found.1).filter(|_| may(text, start..start + length));
            done.push_str(replacement.unwrap_or(&rest[..length]));
            is_in_a_word = first.is_alphanumeric();
            rest = &rest[length..];
        }
        done
    }

    /// The longest name that `rest` begins with: its length, and its replacement if it is theirs.
    fn at(&self, rest: &str, is_start: bool) -> Option<(usize, Option<&str>)> {
        let own = self.own.iter().filter_map(|trace| {
            let length = word_at(rest, &trace.text)?;
            let counts = !trace.is_ordinary || (is_start && length == rest.len());
            counts.then_some((length, rest.starts_with(&trace.text), Some(&*trace.replacement)))
        });
        let others = (self.others.iter())
            .filter_map(|name| Some((word_at(rest, name)?, rest.starts_with(name), None)));
        own.chain(others).max().map(|(length, _, replacement)| (length, replacement))
    }

    pub fn replace_in_json(
        &self,
        value: &mut Value,
        may: &mut impl FnMut(&str, Range<usize>) -> bool,
    ) {
        match value {
            Value::String(text) => *text = self.replace(text, may),
            Value::Array(items) => {
                items.iter_mut().for_each(|element| self.replace_in_json(element, may))
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    let is_plain = |field: &Value| !field.is_object();
                    let is_a_name =
                        field.as_array().map_or(is_plain(field), |list| list.iter().all(is_plain));
                    if !(is_a_name && names_no_person(key)) {
                        self.replace_in_json(field, may);
                    }
                }
            }
            _ => {}
        }
    }
}

/// The length of `word` at the start of `text`, in any letter case, unless the text's word goes on.
fn word_at(text: &str, word: &str) -> Option<usize> {
    let mut letters = text.chars();
    let is_same = |wanted: char| {
        letters.next().is_some_and(|letter| letter.to_lowercase().eq(wanted.to_lowercase()))
    };
    let is_there = word.chars().all(is_same);
    let rest = letters.as_str();
    (is_there && !word.is_empty() && !rest.starts_with(char::is_alphanumeric))
        .then(|| text.len() - rest.len())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn traces(name: &str, is_ordinary: bool) -> Traces {
        let trace = |text: &str, replacement: &str, is_ordinary| Trace {
            text: text.to_owned(),
            replacement: replacement.to_owned(),
            is_ordinary,
        };
        let own = vec![
            trace(name, "P", is_ordinary),
            trace("Émilie du Châtelet", "P", false),
            trace("ada@example.org", "P@", false),
        ];
        Traces { own, others: ["ada-b", "ADA", "ada@example.org.uk"].map(str::to_owned).into() }
    }

    #[test]
    fn whole_words_go_and_other_peoples_names_stay() {
        for (before, after) in [
            ("Ada's job in /home/ada/run_ada.sh", "P's job in /home/P/run_P.sh"),
            ("adapt, Canada, ada2, ada-b, ADA", "adapt, Canada, ada2, ada-b, ADA"),
            ("<Ada@Example.org>, ada@example.org.uk", "<P@>, ada@example.org.uk"),
            ("— ÉMILIE DU CHÂTELET.", "— P."),
        ] {
            assert_eq!(traces("ada", false).replace(before, &mut |_, _| true), after);
        }
    }

    #[test]
    fn an_ordinary_word_goes_only_where_it_stands_alone() {
        let mut value =
            json!([{ "user": "gpu", "partitions": ["gpu"], "note": "a gpu", "job": 1 }]);
        traces("gpu", true).replace_in_json(&mut value, &mut |_, _| true);
        assert_eq!(
            value,
            json!([{ "user": "P", "partitions": ["gpu"], "note": "a gpu", "job": 1 }])
        );
    }
}
