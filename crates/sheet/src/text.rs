//! Cleans, compares and quotes what people typed.

use unicode_normalization::UnicodeNormalization;

/// Drops what is invisible, composes accents and leaves single spaces between words.
pub fn tidy(text: &str) -> String {
    let invisible = |c| {
        matches!(c, '\0' | '\x1a' | '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
    };
    // The formula with which exports stop Excel from reinterpreting a value.
    let text = text.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).unwrap_or(text);
    let visible: String = text.chars().filter(|&c| !invisible(c)).nfc().collect();
    visible.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Accounting formats show nothing and zero as a dash.
pub fn is_blank(cell: &str) -> bool {
    matches!(cell, "" | "-" | "–" | "—")
}

/// Turns the full-width forms of East Asian keyboards into ASCII.
pub fn narrow(text: &str) -> String {
    let ascii = |c: char| match c {
        '！'..='～' => char::from((u32::from(c) - 0xfee0) as u8),
        _ => c,
    };
    text.chars().map(ascii).collect()
}

pub fn lowercase(text: &str) -> String {
    narrow(text).to_lowercase()
}

/// Lowercase runs of letters or of digits. A percent sign is a word, since it changes the meaning.
pub fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in lowercase(text).chars() {
        if c == '%' || c.is_ascii_digit() != previous.is_ascii_digit() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() || c == '%' { c } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Whether `word` is in a list written with `|` between its entries.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split('|').any(|entry| entry == word)
}

/// For messages: shortened, and safe to print on a terminal.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 60;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{:?}", format!("{}…", &text[..end])),
        None => format!("{text:?}"),
    }
}

/// For messages: the first few items, and how many more there are.
pub fn listed(items: &[String]) -> String {
    const MOST: usize = 20;
    match items.split_at_checked(MOST) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => items.join(", "),
    }
}
