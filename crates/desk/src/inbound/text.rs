//! Extracts a mail's text and attachments.

use mail_parser::decoders::base64::base64_decode;
use mail_parser::decoders::quoted_printable::quoted_printable_decode;
use mail_parser::{Encoding, Message, MessagePart, MimeHeaders, PartType};
use purser_domain::ticket::MAX_FILE_BYTES;
use purser_platform::upload::Upload;

use super::{flat, html};
use crate::reply_tokens::ReplyToken;

/// Returns the mail's text, cut off a little beyond the size limit of a file.
pub fn of(message: &Message) -> String {
    let (mut room, mut html_room) = (MAX_FILE_BYTES + 1024, html::MAX_BYTES);
    let parts = message.text_bodies().filter_map(|part| {
        let says = |name, value: &str| {
            let found = part.content_type().and_then(|kind| kind.attribute(name));
            found.is_some_and(|found| found.eq_ignore_ascii_case(value))
        };
        match &part.body {
            PartType::Text(text) if says("format", "flowed") => {
                Some(unwrapped(text, says("delsp", "yes")))
            }
            PartType::Text(text) => Some(text.to_string()),
            PartType::Html(markup) => Some(html::to_text(markup, &mut html_room)),
            _ => None,
        }
    });
    let parts = parts.map(|mut text| {
        text.truncate(text.floor_char_boundary(room));
        room -= text.len();
        text
    });
    let text = flat::restored(Vec::from_iter(parts).join("\n").as_bytes());
    let text =
        purser_explain::without_colours(&String::from_utf8_lossy(&text)).replace("\r\n", "\n");
    ReplyToken::removed_from(&text.replace(['\0', '\u{feff}'], "").replace('\u{a0}', " "))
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
        match words.strip_suffix(' ').filter(|bare| *bare != "--") {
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

/// Lists attachments without signatures. Inline pictures come last, since they are often logos.
pub fn attachments<'a>(message: &'a Message<'a>) -> Vec<&'a MessagePart<'a>> {
    let is_signature = |part: &&MessagePart| {
        let kinds = ["pkcs7-signature", "x-pkcs7-signature", "pgp-signature"];
        kinds.iter().any(|kind| part.is_content_type("application", kind))
    };
    let mut parts = Vec::from_iter(message.attachments().filter(|part| !is_signature(part)));
    parts.sort_by_key(|part| {
        part.content_disposition().is_none_or(|header| !header.is_attachment())
    });
    parts
}

pub fn files(message: &Message) -> Vec<Upload> {
    let files = attachments(message).into_iter().map(|part| {
        let unnamed = || match part.content_type().map(|kind| (kind.ctype(), kind.subtype())) {
            _ if flat::is_enclosed(part) => "mail.eml".to_owned(),
            Some(("image", Some(kind))) => format!("picture.{kind}"),
            Some(("text" | "message", _)) => "text.txt".to_owned(),
            _ => "file".to_owned(),
        };
        let bytes = as_sent(message, part).unwrap_or_else(|| part.contents().to_vec());
        let content = match String::from_utf8(flat::restored(&bytes)) {
            Ok(text) => ReplyToken::removed_from(&text).into_bytes(),
            Err(binary) => binary.into_bytes(),
        };
        Upload { name: part.attachment_name().map_or_else(unnamed, str::to_owned), content }
    });
    files.collect()
}

/// The parser turns a text file into UTF-8, but its very bytes may be what the ticket is about.
fn as_sent(message: &Message, part: &MessagePart) -> Option<Vec<u8>> {
    let raw = message.raw_message.get(part.offset_body as usize..part.offset_end as usize)?;
    match part.encoding {
        _ if !part.is_text() || part.is_encoding_problem => None,
        Encoding::Base64 => base64_decode(raw),
        Encoding::QuotedPrintable => quoted_printable_decode(raw),
        Encoding::None => Some(raw.to_vec()),
    }
}
