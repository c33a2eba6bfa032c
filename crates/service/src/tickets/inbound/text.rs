//! A mail's text and files.

use mail_parser::{Message, MessagePart, MimeHeaders, PartType};

use super::html;
use crate::tickets::files::Upload;
use crate::tickets::passes::Pass;

pub fn of(message: &Message) -> String {
    let parts = message.text_bodies().filter_map(|part| {
        let says = |name, value: &str| {
            let found = part.content_type().and_then(|it| it.attribute(name));
            found.is_some_and(|it| it.eq_ignore_ascii_case(value))
        };
        match &part.body {
            PartType::Text(text) if says("format", "flowed") => {
                Some(unwrapped(text, says("delsp", "yes")))
            }
            PartType::Text(text) => Some(text.to_string()),
            PartType::Html(markup) => Some(html::to_text(markup)),
            _ => None,
        }
    });
    let text = Vec::from_iter(parts).join("\n").replace("\r\n", "\n");
    Pass::removed_from(&text.replace(['\0', '\u{feff}'], "").replace('\u{a0}', " "))
}

/// Undoes Thunderbird's wrapping (RFC 3676), which would cut an error message in two.
fn unwrapped(text: &str, drops_space: bool) -> String {
    let (mut whole, mut continued) = (String::new(), None);
    for line in text.lines() {
        let words = line.trim_start_matches('>');
        let marks = &line[..line.len() - words.len()];
        let words = words.strip_prefix(' ').unwrap_or(words);
        if continued != Some(marks) {
            whole.extend(continued.map(|_| '\n'));
            whole += marks;
            whole.extend((!marks.is_empty()).then_some(' '));
        }
        match words.strip_suffix(' ').filter(|it| *it != "--") {
            Some(bare) => {
                whole += if drops_space { bare } else { words };
                continued = Some(marks);
            }
            None => {
                whole.extend([words, "\n"]);
                continued = None;
            }
        }
    }
    whole
}

/// Without signatures, and with the pictures of its text last: they are logos as often as not.
pub fn files(message: &Message) -> Vec<Upload> {
    let is_signature = |part: &&MessagePart| {
        let kinds = ["pkcs7-signature", "x-pkcs7-signature", "pgp-signature"];
        kinds.iter().any(|it| part.is_content_type("application", it))
    };
    let mut parts = Vec::from_iter(message.attachments().filter(|it| !is_signature(it)));
    parts.sort_by_key(|it| it.content_disposition().is_none_or(|it| !it.is_attachment()));
    let files = parts.into_iter().map(|part| {
        let unnamed = || match part.content_type().map(|it| (it.ctype(), it.subtype())) {
            _ if part.is_message() => "mail.eml".to_owned(),
            Some(("image", Some(kind))) => format!("picture.{kind}"),
            Some(("text" | "message", _)) => "text.txt".to_owned(),
            _ => "file".to_owned(),
        };
        let content = match std::str::from_utf8(part.contents()) {
            Ok(text) => Pass::removed_from(text).into_bytes(),
            Err(_) => part.contents().to_vec(),
        };
        Upload { name: part.attachment_name().map_or_else(unnamed, str::to_owned), content }
    });
    files.collect()
}
