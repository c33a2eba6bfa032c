//! Decodes a file's bytes as text.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

/// Guesses the encoding as a browser does, and returns the text with the encoding's name.
pub fn decode(bytes: &[u8]) -> (Cow<'_, str>, &'static str) {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    // A western domain makes it favour Windows-1252 where a few letters would fit several encodings.
    let (text, encoding, _) = detector.guess(Some(b"uk"), Utf8Detection::Allow).decode(bytes);
    (text, encoding.name())
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_excel_saves_in_the_west_reads_rightly_however_short() {
        for word in [
            "\u{d8}deg\u{e5}rd",
            "Mu\u{f1}oz",
            "Gr\u{f6}\u{df}e",
            "\u{e8}",
            "S\u{e3}o Jo\u{e3}o",
            "\u{de}\u{f3}r\u{f0}ur",
            "1\u{a0}000",
        ] {
            let line = format!("project,title\nastro,{word}\n");
            let bytes = Vec::from_iter(line.chars().map(|letter| letter as u8));
            assert_eq!(super::decode(&bytes).0, line);
        }
    }
}
