//! Parses and checks the values of `sbatch`'s options.

use purser_domain::duration::slurm_seconds;
use purser_domain::tres::whole_number;

use super::moment::is_moment;
pub use super::moment::minutes_from_now;

/// The form that `sbatch` itself requires of a value. The controller judges the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Text,
    /// A whole number above zero.
    Count,
    Number,
    /// From zero to this.
    UpTo(i64),
    Nodes,
    Time,
    Moment,
    Memory,
    MailTypes,
    Signal,
    Distribution,
    OpenMode,
    GresFlags,
    /// `2:8:1`: sockets, cores and threads.
    NodeLayout,
    Profile,
    Switches,
    MemoryUpdate,
    TresPerTask,
    /// `10L`: a timeout and a kind of login.
    UserEnvironment,
    /// One of these words.
    Word(&'static [&'static str]),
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
const SIGNALS: [&str; 18] = [
    "HUP", "INT", "QUIT", "ABRT", "KILL", "ALRM", "TERM", "USR1", "USR2", "URG", "CONT", "STOP",
    "TSTP", "TTIN", "TTOU", "XCPU", "CHLD", "PIPE",
];
pub const PROFILES: [&str; 6] = ["all", "none", "energy", "task", "lustre", "network"];
/// Pairs of opposites.
pub const GRES_FLAGS: [[&str; 2]; 2] = [
    ["enforce-binding", "disable-binding"],
    ["multiple-tasks-per-sharing", "one-task-per-sharing"],
];
/// Each count in a list such as `--nodes=1,2,4` must be below this.
const MOST_LISTED_NODES: i64 = 16_384;

impl Form {
    pub fn accepts(self, value: &str) -> bool {
        match self {
            Self::Text => true,
            Self::Count => number(value).is_some_and(|count| count > 0),
            Self::Number => number(value).is_some(),
            Self::UpTo(most) => number(value).is_some_and(|count| count <= most),
            Self::Nodes => nodes(value).is_some(),
            Self::Time => time_limit(value).is_some(),
            Self::Moment => is_moment(value),
            Self::Memory => mebibytes(value).is_some(),
            // One known word is enough: the others are dropped in silence.
            Self::MailTypes => value.split(',').any(|word| is_one_of(word, &MAIL_TYPES)),
            Self::Signal => is_signal(value),
            Self::Distribution => is_distribution(value),
            Self::OpenMode => value.starts_with(['a', 'A', 't', 'T']),
            Self::GresFlags => is_gres_flags(value),
            Self::NodeLayout => value.split(':').all(|part| {
                part.is_empty()
                    || part.starts_with(|letter: char| letter == '*' || letter.is_ascii_digit())
            }),
            Self::Profile => {
                PROFILES.iter().any(|profile| value.to_ascii_lowercase().contains(profile))
            }
            Self::Switches => Self::Count.accepts(value.split('@').next().unwrap_or(value)),
            Self::MemoryUpdate => is_memory_update(value),
            Self::TresPerTask => is_tres_per_task(value),
            Self::UserEnvironment => {
                split_number(value).1.chars().next().is_none_or(|letter| "sSlL".contains(letter))
            }
            Self::Word(known) => is_one_of(value, known),
            Self::Words(known) => value.split(',').all(|word| is_one_of(word, known)),
        }
    }
}

fn is_one_of(word: &str, known: &[&str]) -> bool {
    known.iter().any(|name| name.eq_ignore_ascii_case(word))
}

/// Reads a whole number as `strtol` does, with any leading spaces and `+`.
pub fn number(text: &str) -> Option<i64> {
    let text = text.trim_start();
    whole_number(text.strip_prefix('+').unwrap_or(text))
        .filter(|number| *number < i64::from(i32::MAX))
}

/// The leading digits, and what follows.
pub fn split_number(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The least and the most of `2` or `2-4`, or of the sizes `1,2,4-6` or `2-8:2`.
pub fn nodes(text: &str) -> Option<(i64, i64)> {
    if text.contains([',', ':']) {
        return node_sizes(text);
    }
    let count = |text: &str| {
        let (digits, unit) = split_number(text.trim().trim_start_matches('+'));
        let times = [("", 1), ("k", 1 << 10), ("m", 1 << 20)]
            .into_iter()
            .find(|suffix| unit.eq_ignore_ascii_case(suffix.0));
        Some(number(digits)? * times?.1)
    };
    let (least, most) = text.split_once('-').unwrap_or((text, text));
    let least = if least.is_empty() { 1 } else { count(least)? };
    match count(most)? {
        0 => Some((least, least)),
        most => (least <= most).then_some((least, most)),
    }
}

fn node_sizes(text: &str) -> Option<(i64, i64)> {
    let size = |text: &str| number(text).filter(|size| *size < MOST_LISTED_NODES);
    let span = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        size(first).zip(size(last))
    };
    if let Some((range, step)) = text.split_once(':') {
        let (first, last) = span(range).filter(|ends| range.contains('-') && ends.0 <= ends.1)?;
        return Some((first, last - (last - first).checked_rem(size(step)?)?));
    }
    let parts = text.split(',').enumerate().filter(|(index, part)| *index == 0 || !part.is_empty());
    let spans: Vec<_> = parts.map(|part| span(part.1)).collect::<Option<_>>()?;
    // A range that runs backwards holds no size.
    spans
        .into_iter()
        .filter(|span| span.0 <= span.1)
        .reduce(|all, span| (all.0.min(span.0), all.1.max(span.1)))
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
    Some(match slurm_seconds(text)? {
        0 => TimeLimit::Unlimited,
        seconds => TimeLimit::Minutes((seconds + 59) / 60),
    })
}

/// A whole number of MiB, or of `K`, `M`, `G` or `T` with or without a `B`.
pub fn mebibytes(text: &str) -> Option<i64> {
    let text = text.trim_start();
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

/// Parses the value of `--array`, such as `1,4-20:2%3`.
pub fn array(text: &str) -> Option<Array> {
    let (list, throttle) = match text.split_once('%') {
        Some((list, throttle)) => (list, number(throttle).filter(|most| *most > 0)),
        None => (text, None),
    };
    let mut array = Array { throttle, ..Array::default() };
    for part in list.trim_start_matches('[').trim_end_matches([']', ',']).split(',') {
        let (span, step) = part.split_once(':').unwrap_or((part, "1"));
        let (first, last) = span.split_once('-').unwrap_or((span, span));
        let (first, last) = (number(first)?, number(last)?);
        let length = Some(last - first).filter(|length| *length >= 0)?;
        array.tasks += length.checked_div(number(step)?)? + 1;
        array.highest_index = array.highest_index.max(last);
    }
    Some(array)
}

/// Checks the value of `--signal`, such as `B:USR1@60`.
fn is_signal(text: &str) -> bool {
    let text = text.to_ascii_uppercase();
    let text = ["RBR", "RB", "BR", "B", "R"]
        .iter()
        .find_map(|prefix| text.strip_prefix(prefix))
        .unwrap_or(&text);
    let text = text.strip_prefix(':').unwrap_or(text);
    let (signal, seconds) = text.split_once('@').unwrap_or((text, ""));
    let is_known = SIGNALS.contains(&signal.trim().trim_start_matches("SIG"));
    (is_known || number(signal).is_some_and(|code| code > 0))
        && (seconds.is_empty() || number(seconds).is_some_and(|delay| delay <= 0xffff))
}

/// `block:cyclic,Pack`, for nodes, sockets and cores; or `plane=4`.
fn is_distribution(text: &str) -> bool {
    const PACKING: [&str; 2] = ["pack", "nopack"];
    let text = text.to_ascii_lowercase();
    if text.starts_with("plane") {
        // Without a size here, the environment may give one.
        return text.split_once('=').is_none_or(|halves| Form::Count.accepts(halves.1));
    }
    let (levels, packing) = text.split_once(',').unwrap_or((&text, ""));
    let is_order = |order: &&str| ["*", "block", "cyclic", "fcyclic"].contains(order);
    let is_known =
        match levels.split(':').filter(|level| !level.is_empty()).take(4).collect::<Vec<_>>()[..] {
            [] | ["fcyclic", ..] | [_, _, _, _] => false,
            ["arbitrary" | "hostfile" | "pack" | "nopack"] => true,
            ref orders => orders.iter().all(is_order),
        };
    is_known && (packing.is_empty() || PACKING.contains(&packing))
}

fn is_gres_flags(text: &str) -> bool {
    let flags = || text.split(',').filter(|flag| !flag.is_empty());
    let is_given = |flag: &&str| flags().any(|given| given.eq_ignore_ascii_case(flag));
    flags().all(|flag| is_one_of(flag, GRES_FLAGS.as_flattened()))
        && !GRES_FLAGS.iter().any(|pair| pair.iter().all(is_given))
}

/// `20@30:00`: a margin in percent, and a delay.
fn is_memory_update(text: &str) -> bool {
    text.split_once('@').is_some_and(|(margin, delay)| {
        number(margin).is_some_and(|percent| (1..=0xffff).contains(&percent))
            && matches!(time_limit(delay), Some(TimeLimit::Minutes(_)))
    })
}

/// `cpu=2,gres/gpu=1`. The controller judges the names that are not refused here.
fn is_tres_per_task(text: &str) -> bool {
    const NEVER_PER_TASK: [&str; 8] =
        ["mem", "energy", "node", "billing", "fs", "vmem", "pages", "bb"];
    let is_refused = |entry: &str| {
        ["cpu=0", "cpu:0"].contains(&entry)
            || NEVER_PER_TASK.iter().any(|name| entry.starts_with(name))
    };
    !text.to_ascii_lowercase().split(',').any(is_refused)
}
