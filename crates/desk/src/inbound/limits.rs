//! Refuses a mail that would cost the parser far more than its size: it takes hundreds of bytes for
//! each part, header and address, and searches the rest of the mail for each boundary.

use std::collections::BTreeMap;

use aho_corasick::AhoCorasick;
use mail_parser::parsers::MessageStream;
use purser_platform::{Error, Result};

use super::{MAX_MAIL_BYTES, flat};

const MAX_PARTS: usize = 1000;
/// The limit for the headers of all parts together.
const MAX_HEADER_BYTES: usize = 512 * 1024;
/// RFC 2046 allows 70.
const MAX_BOUNDARY_BYTES: usize = 200;

pub fn too_many_parts() -> Error {
    Error::invalid("", "The mail has over 1,000 parts. Pack them into one file")
}

fn broken_boundaries() -> Error {
    Error::invalid("", "The boundaries between the mail's parts are broken. Send it anew")
}

/// Checks a flattened mail against the limits. As in the parser, a boundary counts anywhere.
pub fn check(mail: &[u8]) -> Result<()> {
    let declared = Vec::from_iter(
        flat::content_types(mail).filter_map(|at| Some((at, delimiter(&mail[at + 1..])?))),
    );
    if declared.iter().any(|boundary| boundary.1.len() > MAX_BOUNDARY_BYTES) {
        return Err(broken_boundaries());
    }
    let mut last_use =
        BTreeMap::from_iter(declared.iter().map(|boundary| (boundary.1.as_bytes(), 0)));
    let finder = AhoCorasick::new(last_use.keys()).map_err(Error::internal)?;
    let (mut room, mut parts, mut last_start) = (MAX_HEADER_BYTES, 0, None);
    take_headers(mail, &mut room)?;
    for found in finder.find_overlapping_iter(mail) {
        let rest = &mail[found.end()..];
        last_use.insert(&mail[found.range()], found.start());
        // One boundary may begin with another.
        let is_new = last_start.replace(found.start()) != Some(found.start());
        parts += usize::from(is_new && !rest.starts_with(b"--"));
        if parts > MAX_PARTS {
            return Err(too_many_parts());
        }
        take_headers(rest, &mut room)?;
    }
    let unused =
        declared.iter().filter(|boundary| last_use[boundary.1.as_bytes()] < boundary.0).count();
    if unused * mail.len() > 4 * MAX_MAIL_BYTES { Err(broken_boundaries()) } else { Ok(()) }
}

fn delimiter(onwards: &[u8]) -> Option<String> {
    // Flattening may have lengthened it.
    let header = &onwards[..onwards.len().min(4 * flat::MAX_HEADER_BYTES)];
    let value = MessageStream::new(header).parse_content_type();
    let kind = value.as_content_type().filter(|kind| kind.ctype() == "multipart")?;
    kind.attribute("boundary").filter(|name| !name.is_empty()).map(|name| format!("--{name}"))
}

/// Subtracts the size of a part's headers, which end at an empty line, from `room`.
fn take_headers(part: &[u8], room: &mut usize) -> Result<()> {
    let is_end =
        |at: &usize| part[*at..].starts_with(b"\n\n") || part[*at..].starts_with(b"\n\r\n");
    let length = (0..part.len().min(*room)).find(is_end).unwrap_or(part.len());
    let remedy = || Error::invalid("", "The mail has over 512 KiB of headers. Send it anew");
    *room = room.checked_sub(length + 1).ok_or_else(remedy)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(headers: &str, body: &str) -> String {
        let mail = format!("{headers}Content-Type: multipart/mixed; boundary=b\n\n{body}--b--\n");
        flat::flattened(mail.as_bytes()).err().map(|error| error.to_string()).unwrap_or_default()
    }

    #[test]
    fn parts_count_whether_or_not_they_have_headers_or_a_line_of_their_own() {
        for part in ["--b\n\n", "x--b\r\n\r\n", "--b\nContent-Type: text/plain\n\nHello\n"] {
            assert_eq!(verdict("", &part.repeat(1000)), "", "{part}");
            assert!(verdict("", &part.repeat(1001)).contains("1,000 parts"), "{part}");
        }
        assert_eq!(verdict("", &format!("--b\n\n{}", "-- a\n--------\n".repeat(5000))), "");
    }

    #[test]
    fn headers_and_boundaries_are_bounded_in_every_part() {
        for headers in ["a:\n".repeat(200_000), format!("To: {}\n", "a,\n \n ".repeat(99_000))] {
            assert!(verdict(&headers, "").contains("of headers"));
            assert!(verdict("", &format!("--b\n{headers}\n")).contains("of headers"));
        }
        let nested =
            |boundary: &str| format!("--b\nContent-Type: multipart/mixed; boundary={boundary}\n\n");
        assert!(verdict("", &nested(&"c".repeat(300))).contains("boundaries"));
        assert_eq!(verdict("", &nested("absent")), "");
        assert!(
            verdict("", &(nested("absent").repeat(900) + &"x".repeat(300_000)))
                .contains("boundaries")
        );
    }
}
