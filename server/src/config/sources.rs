//! Gathers the settings from the file, the environment and the flags, and remembers where each
//! came from, so that a complaint can say what to correct.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use toml::{Table, Value};

use super::keys::{self, Key, Shape};

struct Given {
    text: String,
    /// The text names the file that holds a secret.
    is_in_a_file: bool,
    /// Such as `mail.from in /etc/purser/purser.toml`.
    origin: String,
}

/// Reading a value never fails: its problem is kept, so that `finish` reports all at once.
#[derive(Default)]
pub struct Sources {
    pub file: Option<PathBuf>,
    given: BTreeMap<&'static str, Given>,
    problems: RefCell<Vec<String>>,
    warnings: RefCell<Vec<String>>,
}

impl Sources {
    pub(super) fn add_file(&mut self, path: &Path) -> Result<()> {
        let shown = path.display();
        let text = fs::read_to_string(path).with_context(|| format!("cannot read {shown}"))?;
        let table = parse(text.trim_start_matches('\u{feff}'))
            .map_err(|error| anyhow!("{shown}, {error}"))?;
        self.file = Some(path.to_owned());
        for (name, value) in table {
            match value {
                Value::Table(table) => {
                    for (inner, value) in table {
                        self.add_entry(path, &format!("{name}.{inner}"), value);
                    }
                }
                value => self.add_entry(path, &name, value),
            }
        }
        Ok(())
    }

    fn add_entry(&mut self, file: &Path, name: &str, value: Value) {
        let origin = format!("{name} in {}", file.display());
        let is_in_a_file =
            |key: &Key| key.shape == Shape::Secret && name.strip_suffix("_file") == Some(key.name);
        let Some(key) = keys::ALL.iter().find(|key| key.name == name || is_in_a_file(key)) else {
            return self.problems.get_mut().push(format!("{origin}: {}", unknown(name)));
        };
        let is_in_a_file = is_in_a_file(key);
        let text = match (key.shape, value) {
            (Shape::Switch | Shape::OnOff, Value::Boolean(is_on)) => Ok(is_on.to_string()),
            (Shape::Switch | Shape::OnOff, _) => Err("Give true or false, without quotes"),
            (Shape::Number, Value::Integer(number)) => Ok(number.to_string()),
            (Shape::Number, _) => Err("Give a whole number, without quotes"),
            (Shape::List, Value::Array(items)) if items.iter().all(Value::is_str) => {
                Ok(items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(","))
            }
            (Shape::List, _) => Err(r#"Give a list of texts, such as ["127.0.0.1"]"#),
            (shape, Value::String(path))
                if !path.is_empty() && (is_in_a_file || shape == Shape::Path) =>
            {
                Ok(file.with_file_name("").join(path).display().to_string())
            }
            (_, Value::String(text)) => Ok(text),
            _ => Err("Give a text, in quotes"),
        };
        let twice = "Give the secret or its file, not both";
        match text
            .and_then(|text| if self.given.contains_key(key.name) { Err(twice) } else { Ok(text) })
        {
            Ok(text) => {
                // An address without a user in it is no secret.
                if key.shape == Shape::Secret
                    && !is_in_a_file
                    && (text.contains('@') || !text.contains("://"))
                {
                    self.warn_if_open(file, name);
                }
                self.given.insert(key.name, Given { text, is_in_a_file, origin });
            }
            Err(remedy) => self.problems.get_mut().push(format!("{origin}: {remedy}")),
        }
    }

    pub(super) fn add_environment(&mut self) {
        let read = |name: &str| Some(std::env::var_os(name)?.to_string_lossy().into_owned());
        for key in keys::ALL {
            let of_file = format!("{}_FILE", key.variable);
            let file = read(&of_file).filter(|path| key.shape == Shape::Secret && !path.is_empty());
            let given = match (read(key.variable), file) {
                (Some(text), Some(_)) if !text.is_empty() => {
                    let problem = format!("{}: Set this or {of_file}, not both", key.variable);
                    self.problems.get_mut().push(problem);
                    continue;
                }
                (_, Some(text)) => Given { text, is_in_a_file: true, origin: of_file },
                (Some(text), _) => {
                    Given { text, is_in_a_file: false, origin: key.variable.to_owned() }
                }
                (None, None) => continue,
            };
            self.given.insert(key.name, given);
        }
    }

    pub(super) fn add_flag(&mut self, key: &Key, flag: &str, text: String) {
        self.given
            .insert(key.name, Given { text, is_in_a_file: false, origin: format!("--{flag}") });
    }

    fn warn_if_open(&self, file: &Path, secret: &str) {
        if fs::metadata(file).is_ok_and(|metadata| metadata.permissions().mode() & 0o004 != 0) {
            let file = file.display();
            let warning = format!("every user can read {secret} in {file}. Run: chmod o-r {file}");
            self.warnings.borrow_mut().push(warning);
        }
    }

    pub(super) fn complain(&self, key: &Key, remedy: impl Display) {
        let origin = self.given.get(key.name).map_or(key.name, |given| &given.origin);
        self.problems.borrow_mut().push(format!("{origin}: {remedy}"));
    }

    /// Complains if `key` is given without `other`.
    pub(super) fn needs(&self, key: &Key, other: &Key) {
        let is_given =
            |key: &Key| self.given.get(key.name).is_some_and(|given| !given.text.is_empty());
        if is_given(key) && !is_given(other) {
            self.complain(key, format!("Give {} ({}) too", other.name, other.variable));
        }
    }

    /// A setting's text, even if empty: an empty variable cancels what the file says.
    pub(super) fn exact_text(&self, key: &Key) -> Option<String> {
        let given = self.given.get(key.name)?;
        if !given.is_in_a_file || given.text.is_empty() {
            return Some(given.text.clone());
        }
        self.warn_if_open(Path::new(&given.text), key.name);
        match fs::read_to_string(&given.text) {
            Ok(text) if !text.trim().is_empty() => return Some(text.trim().to_owned()),
            Ok(_) => self.complain(key, format!("{} is empty", given.text)),
            Err(error) => self.complain(key, format!("Cannot read {}: {error}", given.text)),
        }
        None
    }

    pub(super) fn text(&self, key: &Key) -> Option<String> {
        self.exact_text(key).filter(|text| !text.is_empty())
    }

    pub(super) fn parse<T, E: Display>(
        &self,
        key: &Key,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Option<T> {
        parse(&self.text(key)?).map_err(|remedy| self.complain(key, remedy)).ok()
    }

    pub(super) fn switch(&self, key: &Key) -> Option<bool> {
        self.parse(key, |text| match &*text.to_ascii_lowercase() {
            "true" | "t" | "on" | "yes" | "y" | "1" => Ok(true),
            "false" | "f" | "off" | "no" | "n" | "0" => Ok(false),
            _ => Err("Give on or off"),
        })
    }

    /// Fails with all the problems found so far, or else returns the warnings.
    pub fn finish(&self) -> Result<Vec<String>> {
        match &self.problems.take()[..] {
            [] => Ok(self.warnings.take()),
            [only] => bail!("{only}"),
            several => bail!(
                "the configuration has {} mistakes:\n  {}",
                several.len(),
                several.join("\n  ")
            ),
        }
    }

    /// A line for each setting that is given.
    pub fn describe(&self) -> impl Iterator<Item = String> {
        keys::ALL.iter().filter_map(|key| {
            let Given { text, is_in_a_file, origin } = self.given.get(key.name)?;
            let value = match key.shape {
                Shape::Secret if *is_in_a_file => format!("(read from {text})"),
                Shape::Secret if !text.is_empty() => "(hidden)".to_owned(),
                _ => format!("{text:?}"),
            };
            let origin = origin.split_once(" in ").map_or(&**origin, |parts| parts.1);
            Some(format!("{} = {value}  # {origin}", key.name))
        })
    }
}

/// Parses TOML. The parser's own report is not used, as it quotes a line that may hold a secret.
fn parse(text: &str) -> Result<Table, String> {
    text.parse().map_err(|error: toml::de::Error| {
        let before = text.bytes().take(error.span().unwrap_or_default().start);
        let line = before.filter(|byte| *byte == b'\n').count() + 1;
        format!("line {line}: {}", error.message().trim().replace('\n', "; "))
    })
}

fn unknown(name: &str) -> String {
    let names = || keys::ALL.iter().map(|key| key.name);
    let mistyped = names().map(|known| (strsim::osa_distance(known, name), known)).min();
    let mistyped = mistyped.filter(|best| best.0 <= name.len() / 4).map(|best| best.1);
    // A key that follows a table's heading has slipped into that table.
    let misplaced = names().find(|known| known.rsplit('.').next() == name.rsplit('.').next());
    match mistyped.or(misplaced) {
        Some(near) => format!("There is no such key. Did you mean {near}?"),
        None => "There is no such key. The manual's page on configuration lists them".to_owned(),
    }
}
