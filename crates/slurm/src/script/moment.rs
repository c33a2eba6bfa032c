//! Recognises the dates and times that `--begin` and `--deadline` take.

use purser_domain::tres::whole_number;

use super::values::{number, split_number};

const WORDS: [&str; 8] =
    ["now", "today", "tomorrow", "midnight", "elevenses", "noon", "fika", "teatime"];

/// The minutes of `now+2hours`.
pub fn minutes_from_now(text: &str) -> Option<i64> {
    let text = text.to_ascii_lowercase().replace([' ', '\t'], "");
    let (digits, unit) = split_number(text.strip_prefix("now+")?);
    let seconds = match unit.trim_end_matches('s') {
        "" | "second" => 1,
        "minute" => 60,
        "hour" => 3600,
        "day" => 86_400,
        "week" => 7 * 86_400,
        _ => return None,
    };
    Some(number(digits)? * seconds / 60)
}

/// Dates, times of day and words for them, in any order; or epoch seconds after `uts`.
pub fn is_moment(text: &str) -> bool {
    const GAPS: [char; 3] = [' ', '\t', '-'];
    let text = text.to_ascii_lowercase();
    if let Some(seconds) = text.strip_prefix("uts") {
        return whole_number(seconds) >= Some(1_000_000);
    }
    if minutes_from_now(&text.replacen('-', "+", 1)).is_some() {
        return true;
    }
    let mut rest = text.trim_start_matches(GAPS);
    loop {
        let word = WORDS.iter().find_map(|word| rest.strip_prefix(word));
        let Some(after) = word.or_else(|| after_clock(rest)).or_else(|| after_date(rest)) else {
            return false;
        };
        rest = after.trim_start_matches(GAPS);
        // The `T` between a date and a time.
        rest =
            rest.strip_prefix('t').filter(|after| !after.starts_with(['o', 'e'])).unwrap_or(rest);
        if rest.is_empty() {
            return true;
        }
    }
}

/// A number of so many digits, and what follows.
fn digits(text: &str, least: usize, most: usize) -> Option<(i64, &str)> {
    let length = text.bytes().take(most).take_while(u8::is_ascii_digit).count();
    Some((whole_number(&text[..length]).filter(|_| length >= least)?, &text[length..]))
}

/// What follows a leading time of day: `16:00`, `16:00:30` or `4:00 pm`.
fn after_clock(text: &str) -> Option<&str> {
    fn after_sixtieths(text: &str) -> Option<&str> {
        digits(text.strip_prefix(':')?, 2, 2).filter(|parts| parts.0 < 60).map(|parts| parts.1)
    }
    let (hour, rest) = digits(text, 1, 2)?;
    let rest = after_sixtieths(rest)?;
    let rest = after_sixtieths(rest).unwrap_or(rest).trim_start();
    match rest.strip_prefix("am").or(rest.strip_prefix("pm")) {
        Some(rest) => (hour <= 12).then_some(rest),
        None => (hour < 24).then_some(rest),
    }
}

/// What follows a leading date: `2030-01-31`, or `MMDD[YY]` with `/`, `.` or nothing between.
fn after_date(text: &str) -> Option<&str> {
    fn unseparated(text: &str) -> &str {
        text.strip_prefix(['/', '.']).unwrap_or(text)
    }
    let is_iso = matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', ..]);
    let (month, rest) = digits(if is_iso { digits(text, 4, 4)?.1.get(1..)? } else { text }, 1, 2)?;
    let (day, rest) =
        digits(if is_iso { rest.strip_prefix('-')? } else { unseparated(rest) }, 1, 2)?;
    let rest = if is_iso {
        rest
    } else {
        digits(unseparated(rest), 2, 2).map_or(unseparated(rest), |year| year.1)
    };
    ((1..=12).contains(&month) && (1..=31).contains(&day)).then_some(rest)
}
