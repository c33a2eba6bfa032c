//! The forms of options' values.

use crate::tres::whole_number;

/// What `sbatch` itself checks. The controller judges the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Text,
    /// Above zero.
    Count,
    Number,
    Nodes,
    Time,
    Moment,
    Memory,
    MailTypes,
    Signal,
    Distribution,
    OpenMode,
    /// A list of these words.
    Words(&'static [&'static str]),
}

pub const MAIL_TYPES: [&str; 13] = [
    "NONE",
    "BEGIN",
    "END",
    "FAIL",
    "REQUEUE",
    "ALL",
    "INVALID_DEPEND",
    "STAGE_OUT",
    "TIME_LIMIT",
    "TIME_LIMIT_90",
    "TIME_LIMIT_80",
    "TIME_LIMIT_50",
    "ARRAY_TASKS",
];
const SIGNALS: [&str; 16] = [
    "HUP", "INT", "QUIT", "ABRT", "KILL", "ALRM", "TERM", "USR1", "USR2", "URG", "CONT", "STOP",
    "TSTP", "TTIN", "TTOU", "XCPU",
];

impl Form {
    pub fn accepts(self, value: &str) -> bool {
        match self {
            Self::Text => true,
            Self::Count => number(value).is_some_and(|it| it > 0),
            Self::Number => number(value).is_some(),
            Self::Nodes => nodes(value).is_some(),
            Self::Time => time_limit(value).is_some(),
            Self::Moment => is_moment(value),
            Self::Memory => mebibytes(value).is_some(),
            // One known word is enough: the others are dropped in silence.
            Self::MailTypes => value.split(',').any(|it| is_one_of(it, &MAIL_TYPES)),
            Self::Signal => is_signal(value),
            Self::Distribution => is_distribution(value),
            Self::OpenMode => value.starts_with(['a', 'A', 't', 'T']),
            Self::Words(known) => value.split(',').all(|it| is_one_of(it, known)),
        }
    }
}

fn is_one_of(word: &str, known: &[&str]) -> bool {
    known.iter().any(|it| it.eq_ignore_ascii_case(word))
}

/// As `strtol` reads it.
pub fn number(text: &str) -> Option<i64> {
    let text = text.trim_start();
    whole_number(text.strip_prefix('+').unwrap_or(text)).filter(|it| *it < i64::from(i32::MAX))
}

/// The leading digits, and what follows.
pub fn split_number(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The least and the most of `2` or `2-4`.
pub fn nodes(text: &str) -> Option<(i64, i64)> {
    let count = |text: &str| match text.strip_suffix(['k', 'K']) {
        Some(thousands) => Some(number(thousands)? * 1024),
        None => number(text),
    };
    // From Slurm 23.02 on, it can be a list of sizes.
    let sizes = || text.split([',', '-']).filter(|it| !it.is_empty() || text.ends_with('-'));
    sizes().try_for_each(|it| count(it).map(drop))?;
    let (least, most) = (count(sizes().next()?)?, count(sizes().next_back()?)?);
    (least <= most).then_some((least, most))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeLimit {
    Minutes(i64),
    Unlimited,
}

/// `M`, `M:S`, `H:M:S`, `D-H`, `D-H:M` or `D-H:M:S`. Zero means no limit.
pub fn time_limit(text: &str) -> Option<TimeLimit> {
    if is_one_of(text, &["-1", "infinite", "unlimited"]) {
        return Some(TimeLimit::Unlimited);
    }
    let part = |text: &str| whole_number(text).filter(|it| *it <= i64::from(i32::MAX));
    let (days, clock) = text.split_once('-').map_or((None, text), |it| (Some(it.0), it.1));
    let days = days.map(|it| if it.is_empty() && whole_number(clock).is_some() { "0" } else { it });
    let clock = if days.is_some() && clock.is_empty() { "0" } else { clock };
    let parts: Vec<i64> = clock.splitn(4, ':').map(part).collect::<Option<_>>()?;
    let units: &[i64] = match (days, parts.len()) {
        (_, 4..) => return None,
        (None, 1 | 2) => &[60, 1],
        _ => &[3600, 60, 1],
    };
    let seconds: i64 = parts.iter().zip(units).map(|(count, unit)| count * unit).sum();
    Some(match seconds + days.map_or(Some(0), part)? * 86_400 {
        0 => TimeLimit::Unlimited,
        seconds => TimeLimit::Minutes((seconds + 59) / 60),
    })
}

/// A whole number of MiB, or of `K`, `M`, `G` or `T` with or without a `B`.
pub fn mebibytes(text: &str) -> Option<i64> {
    let (digits, unit) = split_number(text.strip_prefix('+').unwrap_or(text));
    let amount = whole_number(digits)?;
    match &*unit.to_ascii_uppercase() {
        "K" | "KB" => Some(amount.checked_add(1023)? / 1024),
        "" | "M" | "MB" => Some(amount),
        "G" | "GB" => amount.checked_mul(1 << 10),
        "T" | "TB" => amount.checked_mul(1 << 20),
        _ => None,
    }
}

/// The tasks of `--array`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Array {
    pub tasks: i64,
    pub highest_index: i64,
    /// How many may run at once.
    pub throttle: Option<i64>,
}

/// `1,4-20:2%3`
pub fn array(text: &str) -> Option<Array> {
    let (list, throttle) = match text.split_once('%') {
        Some((list, throttle)) => (list, number(throttle).filter(|it| *it > 0)),
        None => (text, None),
    };
    let mut array = Array { throttle, ..Array::default() };
    for part in list.trim_start_matches('[').trim_end_matches([']', ',']).split(',') {
        let (span, step) = part.split_once(':').unwrap_or((part, "1"));
        let (first, last) = span.split_once('-').unwrap_or((span, span));
        let (first, last) = (number(first)?, number(last)?);
        let length = Some(last - first).filter(|it| *it >= 0)?;
        array.tasks += length.checked_div(number(step)?)? + 1;
        array.highest_index = array.highest_index.max(last);
    }
    Some(array)
}

/// The minutes of `now+2hours`.
pub fn minutes_from_now(text: &str) -> Option<i64> {
    let text = text.to_ascii_lowercase();
    let (digits, unit) = split_number(text.strip_prefix("now+")?);
    let seconds = match unit.trim().trim_end_matches('s') {
        "" | "second" => 1,
        "minute" => 60,
        "hour" => 3600,
        "day" => 86_400,
        "week" => 7 * 86_400,
        _ => return None,
    };
    Some(number(digits)? * seconds / 60)
}

/// A date, a time of day, both, or a word for one.
fn is_moment(text: &str) -> bool {
    const WORDS: [&str; 8] =
        ["now", "today", "tomorrow", "midnight", "elevenses", "noon", "fika", "teatime"];
    let is_part = |part: &str| {
        let part = part.trim_end_matches("am").trim_end_matches("pm");
        let numbers = |separators: &[char]| {
            part.split(separators).map(whole_number).collect::<Option<Vec<_>>>().unwrap_or_default()
        };
        part.is_empty()
            || matches!(numbers(&[':'])[..], [0..24, 0..60] | [0..24, 0..60, 0..60])
            || matches!(numbers(&['-'])[..], [1970..10_000, 1..=12, 1..=31])
            || matches!(numbers(&['/', '.'])[..], [1..=12, 1..=31] | [1..=12, 1..=31, 0..100])
            || matches!((part.len(), &numbers(&[])[..]), (4, [101..=1231]) if part[2..] <= *"31")
    };
    let rest = WORDS.iter().fold(text.to_ascii_lowercase(), |rest, word| rest.replace(word, " "));
    let is_relative = minutes_from_now(&text.replacen("now-", "now+", 1)).is_some();
    is_relative || (!text.is_empty() && rest.split(['t', ' ']).all(is_part))
}

/// `B:USR1@60`
fn is_signal(text: &str) -> bool {
    let text = text.to_ascii_uppercase();
    let text = text.split_once(':').filter(|it| it.0.len() <= 2).map_or(&*text, |it| it.1);
    let (signal, seconds) = text.split_once('@').unwrap_or((text, "60"));
    let is_known = SIGNALS.contains(&signal.trim_start_matches("SIG"));
    (is_known || number(signal).is_some_and(|it| it > 0))
        && number(seconds).is_some_and(|it| it <= 0xffff)
}

fn is_distribution(text: &str) -> bool {
    let known = ["*", "block", "cyclic", "fcyclic", "arbitrary", "hostfile", "pack", "nopack"];
    text.starts_with("plane") || text.split([':', ',']).all(|it| is_one_of(it, &known))
}
