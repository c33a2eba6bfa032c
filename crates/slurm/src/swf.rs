//! The Standard Workload Format of the Parallel Workloads Archive: comments that start with `;`,
//! then a job a line as 18 numbers, with -1 for unknown.

use std::io::{self, BufRead, Read};

const FIELDS: usize = 18;
const MAX_LINE_BYTES: u64 = 64 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    /// The header's `MaxProcs`, or else its `MaxNodes`. Jobs may be larger than this.
    pub processors: Option<u32>,
    pub jobs: Vec<Record>,
    /// Jobs left out because their submit time, run time, limit or size is unknown, or one of
    /// the last three is zero.
    pub skipped: u64,
}

/// Times are seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub id: u64,
    pub submit: i64,
    /// Those allocated, or else those requested.
    pub processors: u32,
    pub limit: i64,
    /// At most `limit`, although real jobs overrun it a little.
    pub runtime: i64,
}

#[derive(Debug, thiserror::Error)]
pub enum SwfError {
    #[error("The trace could not be read: {0}")]
    Io(#[from] io::Error),
    #[error("The trace is compressed. Unpack it with gunzip first.")]
    Compressed,
    #[error(
        "Line {line} is longer than {MAX_LINE_BYTES} bytes. \
         Check that the file is an SWF trace, with one job a line."
    )]
    LineTooLong { line: u64 },
    #[error(
        "Line {line} has {found} of the {FIELDS} fields of an SWF job. Separate fields with \
         spaces, write -1 for what is unknown, and start comments with \";\"."
    )]
    TooFewFields { line: u64, found: usize },
    #[error(
        "Line {line}: field {field} is {text:?}, which is not a number or is out of range. \
         Correct it, or start the line with \";\" to leave it out."
    )]
    BadField { line: u64, field: usize, text: String },
}

pub fn read(mut input: impl BufRead) -> Result<Trace, SwfError> {
    let mut trace = Trace::default();
    let mut nodes = None;
    let mut buffer = Vec::new();
    for line in 1.. {
        buffer.clear();
        if input.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut buffer)? == 0 {
            break;
        }
        if line == 1 && buffer.starts_with(b"\x1f\x8b") {
            return Err(SwfError::Compressed);
        }
        if buffer.len() as u64 > MAX_LINE_BYTES {
            return Err(SwfError::LineTooLong { line });
        }
        match buffer.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&buffer).trim_ascii() {
            [] => {}
            [b';', comment @ ..] => {
                trace.processors = trace.processors.or_else(|| header_count(comment, "MaxProcs"));
                nodes = nodes.or_else(|| header_count(comment, "MaxNodes"));
            }
            text => match record(text, line)? {
                Some(job) => trace.jobs.push(job),
                None => trace.skipped += 1,
            },
        }
    }
    trace.processors = trace.processors.or(nodes);
    Ok(trace)
}

fn header_count(comment: &[u8], name: &str) -> Option<u32> {
    let comment = String::from_utf8_lossy(comment);
    let (_, value) =
        comment.split_once(':').filter(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
    value.split_whitespace().next()?.parse().ok().filter(|&count| count > 0)
}

fn record(text: &[u8], line: u64) -> Result<Option<Record>, SwfError> {
    let found = count_fields(text);
    if found < FIELDS {
        return Err(SwfError::TooFewFields { line, found });
    }
    let bad = |field: usize| {
        let mut words = text.split(|&byte| is_blank(byte)).filter(|word| !word.is_empty());
        let word = String::from_utf8_lossy(words.nth(field - 1).unwrap_or_default());
        SwfError::BadField { line, field, text: word.chars().take(40).collect() }
    };
    let mut values = [0; 9];
    let mut rest = text;
    for (value, field) in values.iter_mut().zip(1..) {
        *value = take_number(&mut rest).ok_or_else(|| bad(field))?;
    }
    let [id, submit, _wait, runtime, allocated, _cpu_time, _memory, requested, limit] = values;
    let (size, size_field) = if allocated > 0 { (allocated, 5) } else { (requested, 8) };
    if submit < 0 || runtime <= 0 || limit <= 0 || size <= 0 {
        return Ok(None);
    }
    Ok(Some(Record {
        id: id.try_into().map_err(|_| bad(1))?,
        submit,
        processors: size.try_into().map_err(|_| bad(size_field))?,
        limit,
        runtime: runtime.min(limit),
    }))
}

fn is_blank(byte: u8) -> bool {
    byte <= b' '
}

/// Of a trimmed line. Without branches and with a narrow sum, the compiler vectorizes this.
fn count_fields(text: &[u8]) -> usize {
    let pairs = text.iter().zip(&text[1..]);
    let later: u16 =
        pairs.map(|(&left, &right)| u16::from(is_blank(left) & !is_blank(right))).sum();
    usize::from(later) + 1
}

/// Reads the next field, rounded to a whole number.
fn take_number(rest: &mut &[u8]) -> Option<i64> {
    let start = rest.iter().position(|&byte| !is_blank(byte))?;
    let text = &rest[start..];
    let negative = text[0] == b'-';
    let first_digit = usize::from(negative);
    let (mut end, mut value) = (first_digit, 0i64);
    while let Some(digit @ b'0'..=b'9') = text.get(end) {
        value = value.wrapping_mul(10).wrapping_add(i64::from(digit - b'0'));
        end += 1;
    }
    // Eighteen digits cannot have wrapped.
    if (1..=18).contains(&(end - first_digit)) && text.get(end).is_none_or(|&it| is_blank(it)) {
        *rest = &text[end..];
        return Some(if negative { -value } else { value });
    }
    let word = text.split(|&byte| is_blank(byte)).next()?;
    *rest = &text[word.len()..];
    let decimal: f64 = str::from_utf8(word).ok()?.parse().ok()?;
    (decimal.abs() < 1e18).then(|| decimal.round() as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Completes each line of nine fields with the nine that are not read.
    fn trace_of(lines: &[&str]) -> Result<Trace, SwfError> {
        let text: String =
            lines.iter().map(|line| format!("{line} -1 1 3 1 -1 -1 -1 -1 -1\n")).collect();
        read(text.as_bytes())
    }

    #[test]
    fn a_job_has_its_allocated_size_or_else_its_requested_one() {
        let trace = trace_of(&["7 10 5 30 4 -1 -1 2 60", "8 11 5 90 -1 -1 -1 2 60"]).unwrap();
        let first = Record { id: 7, submit: 10, processors: 4, limit: 60, runtime: 30 };
        let second = Record { id: 8, submit: 11, processors: 2, limit: 60, runtime: 60 };
        assert_eq!(trace.jobs, [first, second]);
    }

    #[test]
    fn jobs_that_cannot_be_replayed_are_counted() {
        let lines = [
            "1 0 0 0 4 -1 -1 4 60",
            "2 0 0 30 4 -1 -1 4 -1",
            "3 0 0 30 0 -1 -1 -1 60",
            "4 -1 0 30 4 -1 -1 4 60",
        ];
        assert_eq!(trace_of(&lines).unwrap(), Trace { skipped: 4, ..Trace::default() });
    }

    #[test]
    fn the_machine_size_is_its_processors_or_else_its_nodes() {
        let size = |header: &str| read(header.as_bytes()).unwrap().processors;
        assert_eq!(size("; MaxNodes: 144\n; MaxProcs: 1152\n"), Some(1152));
        assert_eq!(size("; MaxProcs: -1\n;MaxNodes:\t144 (48 16)\n"), Some(144));
        assert_eq!(size("; Note: MaxProcs: 3\n"), None);
    }

    #[test]
    fn decimals_tabs_and_windows_habits_are_read() {
        let text = b"\xef\xbb\xbf; Universit\xe9\r\n\r\n \
            1\t2.0\t0\t29.6\t4\t1.25\t-1.0\t4\t6e1\t-1 1 3 1 -1 -1 -1 -1 -1";
        let job = Record { id: 1, submit: 2, processors: 4, limit: 60, runtime: 30 };
        assert_eq!(read(&text[..]).unwrap().jobs, [job]);
    }

    #[test]
    fn a_malformed_line_is_named() {
        for (line, expected) in [
            ("2 0 0 30 4", "Line 2 has 14 of the 18 fields"),
            ("2 0 0 3o 4 -1 -1 4 60", "Line 2: field 4 is \"3o\""),
            ("2 - 0 30 4 -1 -1 4 60", "Line 2: field 2 is \"-\""),
            ("2 0 0 NaN 4 -1 -1 4 60", "Line 2: field 4"),
            ("2 0 0 30 5000000000 -1 -1 4 60", "Line 2: field 5"),
            ("2 99999999999999999999 0 30 4 -1 -1 4 60", "Line 2: field 2"),
        ] {
            let message = trace_of(&["1 0 0 30 4 -1 -1 4 60", line]).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
    }

    #[test]
    fn other_kinds_of_file_are_refused_quickly() {
        assert!(matches!(read(&b"\x1f\x8b\x08"[..]), Err(SwfError::Compressed)));
        let endless = io::BufReader::new(io::repeat(b'1'));
        assert!(matches!(read(endless), Err(SwfError::LineTooLong { line: 1 })));
    }
}
