//! Reads the file that `sacctmgr dump` writes: `Account - 'name':Option=value:…`.

use super::{Account, Collector, UserAssociation, optional, tres_minutes};
use crate::error::quote;
use crate::lines::Line;

#[derive(Clone, Copy)]
enum Entity {
    Cluster,
    Parent,
    Account,
    User,
}

/// What the latest `Cluster` and `Parent` lines said.
#[derive(Default)]
struct Context {
    cluster: Option<String>,
    parent: Option<String>,
}

fn split_entity(line: &str) -> Option<(Entity, &str)> {
    let (word, rest) = line.split_once('-')?;
    let entity = match word.trim().to_ascii_lowercase().as_str() {
        "cluster" | "machine" => Entity::Cluster,
        "parent" => Entity::Parent,
        "account" | "project" => Entity::Account,
        "user" => Entity::User,
        _ => return None,
    };
    word.ends_with([' ', '\t']).then_some((entity, rest.trim()))
}

pub fn is_record(line: &str) -> bool {
    split_entity(line).is_some()
}

pub fn read(lines: &[Line], found: &mut Collector) {
    let mut context = Context::default();
    for line in lines {
        let text = line.text.trim();
        if text.starts_with('#') || text.starts_with("QOS - ") {
            continue;
        }
        let outcome = match split_entity(text) {
            Some(_) if !line.terminated && ends_in_limit(text) => {
                Err("It has no line break and may have been cut short.".to_owned())
            }
            Some((entity, rest)) => read_record(entity, rest, &mut context, found),
            None => Err(format!("It is not a Cluster, Parent, Account or User: {}.", quote(text))),
        };
        if let Err(message) = outcome {
            // It may have been a Parent line, and what follows must not join the one before.
            if !matches!(split_entity(text), Some((Entity::Account | Entity::User, _))) {
                context.parent = None;
            }
            found.report(line, message);
        }
    }
}

fn ends_in_limit(line: &str) -> bool {
    let last = fields(line).and_then(|mut fields| fields.pop());
    last.is_some_and(|field| field.to_ascii_lowercase().starts_with("grptresmins"))
}

fn read_record(
    entity: Entity,
    text: &str,
    context: &mut Context,
    found: &mut Collector,
) -> Result<(), String> {
    let fields = fields(text).ok_or_else(|| format!("A quote is not closed: {}.", quote(text)))?;
    let name = optional(unquoted(fields[0])).ok_or("It has no name.")?;
    let option = |wanted: &str| {
        let mut options = fields[1..].iter().filter_map(|field| field.split_once('='));
        let found = options.find(|(key, _)| key.trim().eq_ignore_ascii_case(wanted));
        found.map_or("", |(_, value)| unquoted(value))
    };
    let parent = context.parent.clone().ok_or("No readable Parent line comes before it.");
    match entity {
        Entity::Cluster => {
            found.add_cluster(&name);
            let root = "root".to_owned();
            *context = Context { cluster: Some(name), parent: Some(root.clone()) };
            // The cluster's own limits are those of its root account.
            let grp_tres_mins = tres_minutes(option("GrpTRESMins"))?;
            found.add_account(Account { name: root, grp_tres_mins, ..Account::default() })
        }
        Entity::Parent => {
            context.parent = Some(name.clone());
            found.add_account(Account { name, ..Account::default() })
        }
        Entity::Account => found.add_account(Account {
            name,
            parent: Some(parent?),
            description: optional(option("Description")),
            grp_tres_mins: tres_minutes(option("GrpTRESMins"))?,
        }),
        Entity::User => found.add_user(UserAssociation {
            user: name,
            account: parent?,
            partition: optional(option("Partition")),
            cluster: context.cluster.clone(),
        }),
    }
}

/// Splits at colons, except in quotes and in names such as `gres/gpu:a100`.
///
/// Quotes are not escaped, so one closes a value only where the value can end.
fn fields(text: &str) -> Option<Vec<&str>> {
    let bytes = text.as_bytes();
    let mut fields = Vec::new();
    let (mut start, mut open_quote, mut in_tres_name) = (0, None, false);
    for (at, &byte) in bytes.iter().enumerate() {
        match (open_quote, byte) {
            (Some(quote), _) => {
                let closes = byte == quote && matches!(bytes.get(at + 1), None | Some(b':'));
                open_quote = open_quote.filter(|_| !closes);
            }
            (None, b'\'' | b'"') if at == start || bytes[at - 1] == b'=' => open_quote = Some(byte),
            (None, b'/') => in_tres_name = text[start..at].ends_with("gres"),
            (None, b'=') => in_tres_name = false,
            (None, b':') if !in_tres_name => {
                fields.push(&text[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    fields.push(&text[start..]);
    open_quote.is_none().then_some(fields)
}

fn unquoted(value: &str) -> &str {
    let value = value.trim();
    let inside = |quote: char| value.strip_prefix(quote)?.strip_suffix(quote);
    inside('\'').or_else(|| inside('"')).unwrap_or(value)
}
