//! From bytes to text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::{MAX_BYTES, SheetError};

const OTHER_FORMATS: &[(&[u8], &str)] = &[
    (b"PK\x03\x04", "a workbook (.xlsx, .ods) or a zip archive"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook (.xls)"),
    (b"%PDF-", "a PDF"),
    (b"\x1f\x8b", "compressed with gzip"),
    (b"\xff\xfe\0\0", "UTF-32 text"),
    (b"\0\0\xfe\xff", "UTF-32 text"),
];

pub fn decode<'a>(bytes: &'a [u8], notes: &mut Vec<String>) -> Result<Cow<'a, str>, SheetError> {
    if let Some((_, format)) = OTHER_FORMATS.iter().find(|(magic, _)| bytes.starts_with(magic)) {
        return Err(SheetError::NotCsv(format));
    }
    if bytes.len() > MAX_BYTES {
        return Err(SheetError::TooLarge);
    }
    let (encoding, mark_length) = Encoding::for_bom(bytes).unwrap_or_else(|| (guess(bytes), 0));
    let text = encoding
        .decode_without_bom_handling_and_without_replacement(&bytes[mark_length..])
        .ok_or(SheetError::Encoding(encoding.name()))?;
    if encoding == WINDOWS_1252 {
        notes.push(
            "The file is not UTF-8 and was read as Windows-1252. If accented letters look wrong, \
             save it as CSV UTF-8."
                .to_owned(),
        );
    }
    if text.trim().is_empty() {
        return Err(SheetError::Empty);
    }
    Ok(text)
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    // In UTF-16, every other byte of digits and separators is zero.
    let zeros = |offset| bytes.iter().skip(offset).step_by(2).filter(|&&byte| byte == 0).count();
    let (even, odd) = (zeros(0), zeros(1));
    if odd > 4 * even + bytes.len() / 8 {
        UTF_16LE
    } else if even > 4 * odd + bytes.len() / 8 {
        UTF_16BE
    } else if str::from_utf8(bytes).is_ok() {
        UTF_8
    } else {
        WINDOWS_1252
    }
}
