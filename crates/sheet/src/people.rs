//! Reads a class list that is pasted from a spreadsheet, a course system or a mail's header.

use crate::record::{Record, Records};
use crate::table::USUAL_SEPARATORS;
use crate::text;

pub const MAX_PEOPLE: usize = 2000;
const MAX_CELL_CHARS: usize = 254;

/// One person of the list, with a user name, an address or both.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Person {
    pub user: Option<String>,
    /// In lower case.
    pub email: Option<String>,
    pub full_name: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Column {
    User,
    Email,
    GivenName,
    Name,
}

fn meaning(heading: &str) -> Option<Column> {
    let known = [
        (
            Column::User,
            "user|users|username|usernames|userid|login|loginid|loginname|sisloginid|netid|uid|account|benutzername|kennung|identifiant|usuario",
        ),
        (Column::Email, "email|emails|mail|emailaddress|mailaddress|address"),
        (Column::GivenName, "firstname|givenname|forename"),
        (Column::Name, "name|fullname|student|studentname|lastname|surname|familyname"),
    ];
    let heading = text::words(heading).concat();
    known.into_iter().find(|(_, names)| text::is_among(&heading, names)).map(|entry| entry.0)
}

/// Reads the list. The error names the lines that cannot be read, and what to do.
pub fn read(list: &str) -> Result<Vec<Person>, String> {
    let list = list.trim_start_matches('\u{feff}');
    let separator = ['\t', ';', '|']
        .into_iter()
        .find(|sign| list.contains(*sign))
        .unwrap_or(USUAL_SEPARATORS[0]);
    let records = Records::new(list, separator).collect::<Result<Vec<Record>, _>>();
    let mut records = records.map_err(|error| error.to_string())?;
    records.retain(|record| record.filled().next().is_some() && !record.cell(0).starts_with('#'));
    // Canvas puts this row under its header.
    records.retain(|record| record.cell(0) != "Points Possible");
    let is_one_line = records.len() == 1;
    let header = records.iter().position(|record| {
        record.cells.iter().any(|cell| matches!(meaning(cell), Some(Column::User | Column::Email)))
    });
    // Below the first row, one such word alone is somebody's user name, not a header.
    let header = header.filter(|at| {
        *at == 0 || records[*at].cells.iter().filter_map(|cell| meaning(cell)).count() > 1
    });
    let columns: Option<Vec<_>> =
        header.map(|at| records[at].cells.iter().map(|cell| meaning(cell)).collect());

    let (mut people, mut unread) = (Vec::new(), Vec::new());
    for record in &records[header.map_or(0, |at| at + 1)..] {
        let found = match &columns {
            _ if record
                .cells
                .iter()
                .any(|cell| cell.chars().count() > MAX_CELL_CHARS && !cell.contains(' ')) =>
            {
                None
            }
            // An address may have been added by hand below a pasted table.
            Some(columns) => {
                under_header(record, columns).map(|person| vec![person]).or_else(|| {
                    let filled = Vec::from_iter(record.filled());
                    matches!(filled[..], [(_, only)] if only.contains('@'))
                        .then(|| by_shape(record, false))?
                })
            }
            None => by_shape(record, is_one_line),
        };
        match found {
            Some(found) => people.extend(found),
            None => {
                unread.push(format!("{} ({})", record.row, text::quoted(&record.cells.join(", "))))
            }
        }
    }
    match people.len() {
        _ if !unread.is_empty() => Err(format!(
            "No user name or e-mail address is found on line {}. {}",
            text::listed(&unread),
            match header {
                Some(_) => "Put it in the column that the header names for it",
                None =>
                    "Put one person on each line, or a header such as \"name, user, email\" above them",
            }
        )),
        0 => Err("Enter user names or e-mail addresses, one person on each line".to_owned()),
        1..=MAX_PEOPLE => Ok(people),
        _ => Err(format!("Add at most {MAX_PEOPLE} people at a time")),
    }
}

fn address(word: &str) -> Option<String> {
    let word = text::lowercase(word);
    let word =
        word.trim_matches(['<', '>', '(', ')', '"', ',', ';', '.']).trim_start_matches("mailto:");
    let (local, domain) = word.split_once('@')?;
    let is_domain = domain.contains('.')
        && domain.split('.').all(|label| {
            !label.is_empty() && label.chars().all(|c| c.is_alphanumeric() || c == '-')
        });
    let is_local =
        !local.is_empty() && local.chars().all(|c| c.is_alphanumeric() || "._+-'".contains(c));
    (is_domain && is_local && word.len() <= MAX_CELL_CHARS).then(|| word.to_owned())
}

fn is_user_name(word: &str) -> bool {
    purser_domain::membership::is_plain_name(word) && word.len() <= 128
}

fn full_name(words: &[&str]) -> Option<String> {
    let name: String =
        words.join(" ").trim_matches(['"', ' ']).chars().take(MAX_CELL_CHARS).collect();
    (!name.is_empty()).then_some(name)
}

fn under_header(record: &Record, columns: &[Option<Column>]) -> Option<Person> {
    let cells = |wanted| {
        let own =
            record.filled().filter(move |(index, _)| columns.get(*index) == Some(&Some(wanted)));
        own.map(|pair| pair.1).filter(|cell| !text::is_blank(cell))
    };
    let (user, email) = (cells(Column::User).next(), cells(Column::Email).next());
    user.or(email)?;
    let email = email.map_or(Some(None), |cell| address(cell).map(Some))?;
    let names: Vec<&str> = cells(Column::GivenName).chain(cells(Column::Name)).collect();
    // Course systems often sign people in by their address.
    let (user, email) = match user.and_then(address) {
        Some(login) => (None, email.or(Some(login))),
        None => (user, email),
    };
    user.is_none_or(is_user_name).then(|| Person {
        user: user.map(str::to_owned),
        email,
        full_name: full_name(&names),
    })
}

/// Without a header, a capital letter marks a person's name, and digits alone a student number.
fn by_shape(record: &Record, is_one_line: bool) -> Option<Vec<Person>> {
    let words: Vec<&str> = record
        .cells
        .iter()
        .flat_map(|cell| cell.split([' ', ',']))
        .filter(|word| !word.is_empty())
        .collect();
    let is_filler = |word: &&str| word.chars().all(|c| c.is_ascii_digit() || "-–•*.)".contains(c));
    let words: Vec<&str> =
        words.iter().copied().filter(|word| words.len() == 1 || !is_filler(word)).collect();
    let is_lower_name = |word: &str| {
        is_user_name(word) && !word.contains('@') && !word.starts_with(char::is_uppercase)
    };
    if !words.iter().any(|word| word.contains('@')) {
        let named = |user: &str, rest: &[&str]| Person {
            user: Some(user.to_owned()),
            email: None,
            full_name: full_name(rest),
        };
        let is_given_name = |word: &str| {
            word.starts_with(char::is_uppercase) && word.chars().skip(1).all(char::is_lowercase)
        };
        // Among several lines, "ada lovelace" is one person's name.
        let has_spaces = record.cells.iter().any(|cell| cell.contains(' '));
        return match words[..] {
            [only] => (is_user_name(only) && !is_given_name(only)).then(|| vec![named(only, &[])]),
            _ if words.iter().all(|word| is_lower_name(word)) && (is_one_line || !has_spaces) => {
                Some(words.iter().map(|word| named(word, &[])).collect())
            }
            // Only a cell of its own: "van der Waals" begins with no user name.
            _ => match record
                .cells
                .iter()
                .filter(|cell| is_lower_name(cell) && !is_filler(&cell.as_str()))
                .collect::<Vec<_>>()[..]
            {
                [user] => Some(vec![named(
                    user,
                    &words.iter().copied().filter(|word| word != user).collect::<Vec<_>>(),
                )]),
                _ => None,
            },
        };
    }
    // Each address ends a person, and what follows the only one belongs to it too.
    let has_one = words.iter().filter(|word| word.contains('@')).count() == 1;
    let groups = words.split_inclusive(|word| !has_one && word.contains('@'));
    let person = |group: &[&str]| {
        let email = address(group.iter().find(|word| word.contains('@'))?)?;
        let rest: Vec<&str> = group.iter().copied().filter(|word| !word.contains('@')).collect();
        let stands_alone =
            |word: &&str| rest.len() == 1 || record.cells.iter().any(|cell| cell == word);
        let is_display_name = group.iter().any(|word| word.starts_with('<'));
        let user = rest
            .iter()
            .copied()
            .find(|word| !is_display_name && is_lower_name(word) && stands_alone(word));
        let names: Vec<&str> = rest.iter().copied().filter(|word| Some(*word) != user).collect();
        Some(Person {
            user: user.map(str::to_owned),
            email: Some(email),
            full_name: full_name(&names),
        })
    };
    groups.map(person).collect()
}
