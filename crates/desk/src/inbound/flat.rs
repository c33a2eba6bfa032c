//! Keeps the parser from descending into enclosed mails.
//!
//! It follows them to any depth, by recursion and with a copy of the mail at each level, so a
//! megabyte of them would overflow the stack and end the whole server. Under another type they are
//! plain attachments, and we open the one that we need.

use mail_parser::parsers::MessageStream;
use mail_parser::{MessagePart, MimeHeaders};
use purser_platform::Result;

use super::limits;

/// Limits `Content-Type` headers. Each part has at most one, but a text may quote more.
const MAX_TYPES: usize = 5000;
pub const MAX_HEADER_BYTES: usize = 4096;
/// These are inserted before the real content type, so that the parser ignores it.
const ENCLOSED: &str = " message/x-purser-flat;";
const DIGEST: &str = " multipart/x-purser-flat;";

pub fn flattened(raw: &[u8]) -> Result<Vec<u8>> {
    let (mut flat, mut copied) = (Vec::with_capacity(raw.len()), 0);
    for (count, colon) in content_types(raw).enumerate() {
        if count == MAX_TYPES {
            return Err(limits::too_many_parts());
        }
        flat.extend(&raw[copied..=colon]);
        copied = colon + 1;
        flat.extend(stand_in(&raw[copied..]).bytes());
    }
    flat.extend(&raw[copied..]);
    limits::check(&flat)?;
    Ok(flat)
}

/// Finds the colon of everything that may be a `Content-Type` header.
pub fn content_types(raw: &[u8]) -> impl Iterator<Item = usize> {
    (0..raw.len()).filter(|&at| raw[at] == b':' && ends_in_content_type(&raw[..at]))
}

/// The parser skips spaces within a header's name.
fn ends_in_content_type(before: &[u8]) -> bool {
    let letters = before.iter().rev().filter(|byte| !byte.is_ascii_whitespace());
    letters.map(u8::to_ascii_lowercase).take(12).eq("content-type".bytes().rev())
}

fn stand_in(onwards: &[u8]) -> &'static str {
    let mut header = MessageStream::new(&onwards[..onwards.len().min(MAX_HEADER_BYTES)]);
    let value = header.parse_content_type();
    match value.as_content_type().map(|kind| (kind.ctype(), kind.subtype())) {
        _ if header.offset() >= MAX_HEADER_BYTES => ENCLOSED,
        Some(("message", Some("rfc822" | "global"))) => ENCLOSED,
        Some(("multipart", Some("digest"))) => DIGEST,
        _ => "",
    }
}

pub fn is_enclosed(part: &MessagePart) -> bool {
    part.is_content_type("message", "x-purser-flat")
}

/// Undoes the flattening in a text or an attachment that quotes such headers.
pub fn restored(content: &[u8]) -> Vec<u8> {
    let mut pieces = content.split_inclusive(|byte| *byte == b':');
    let mut whole = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let bare =
            [ENCLOSED, DIGEST].iter().find_map(|marker| piece.strip_prefix(marker.as_bytes()));
        whole.extend_from_slice(bare.unwrap_or(piece));
    }
    whole
}
