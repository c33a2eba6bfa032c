//! Reads the Parallel Workloads Archive's Standard Workload Format: comments that start with `;`,
//! then a job a line as 18 numbers, with -1 for unknown.

mod quick;

use std::io::{self, BufRead, Read};

const FIELDS: usize = 18;
const MAX_LINE_BYTES: u64 = 64 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    /// The header's `MaxProcs`, or else its `MaxNodes`. Jobs may be larger than this.
    pub processors: Option<u32>,
    pub jobs: Vec<Record>,
    /// One for each job, if they were asked for.
    pub origins: Vec<Origin>,
    /// Jobs left out because their submit time, run time, limit or size is unknown, or one of
    /// the last three is zero.
    pub skipped: u64,
}

/// Times are seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub id: u64,
    pub submit: i64,
    /// The processors allocated, or else those requested.
    pub processors: u32,
    pub limit: i64,
    /// At most `limit`, although real jobs overrun it a little.
    pub runtime: i64,
}

/// Whose a job was and how it fared, as far as the trace knows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub wait: Option<u32>,
    pub user: Option<u32>,
    pub group: Option<u32>,
    pub queue: Option<u32>,
    pub partition: Option<u32>,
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

/// Reads a trace. With `with_origins` it takes about 50% longer.
pub fn read(input: impl BufRead, with_origins: bool) -> Result<Trace, SwfError> {
    read_sized(input, with_origins, 0)
}

/// Reads a trace of about this many bytes. Room for its jobs is set aside at once, because growing
/// the list copies it several times over.
pub fn read_sized(input: impl BufRead, with_origins: bool, bytes: u64) -> Result<Trace, SwfError> {
    let mut trace = Trace::default();
    // Each field takes at least a digit and a blank. Room that is never filled costs no memory.
    let most_jobs = usize::try_from(bytes).unwrap_or(0) / (2 * FIELDS);
    let _ = trace.jobs.try_reserve(most_jobs);
    trace.processors = each_job(input, |line| {
        match line.record()? {
            Some(job) => trace.jobs.push(job),
            None => trace.skipped += 1,
        }
        if with_origins && trace.origins.len() < trace.jobs.len() {
            trace.origins.push(line.origin()?);
        }
        Ok(())
    })?;
    Ok(trace)
}

/// Every job's fields as they are written, with the machine's size.
pub fn read_fields(input: impl BufRead) -> Result<(Option<u32>, Vec<[i64; FIELDS]>), SwfError> {
    let mut jobs = Vec::new();
    let processors = each_job(input, |line| {
        jobs.push(line.numbers(std::array::from_fn(|index| index + 1))?);
        Ok(())
    })?;
    Ok((processors, jobs))
}

/// Passes on each line that has a job, and gives the machine's size.
fn each_job(
    mut input: impl BufRead,
    mut take_job: impl FnMut(Line) -> Result<(), SwfError>,
) -> Result<Option<u32>, SwfError> {
    let (mut number, mut processors, mut nodes) = (0, None, None);
    let mut take = |onwards: &[u8], length: usize| {
        number += 1;
        if number == 1 && onwards.starts_with(b"\x1f\x8b") {
            return Err(SwfError::Compressed);
        }
        if length as u64 > MAX_LINE_BYTES {
            return Err(SwfError::LineTooLong { line: number });
        }
        let mark = if onwards.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
        let (text, onwards) = (&onwards[mark..length], &onwards[mark..]);
        match text.trim_ascii_start() {
            [] => {}
            [b';', comment @ ..] => {
                processors = processors.or_else(|| header_count(comment, "MaxProcs"));
                nodes = nodes.or_else(|| header_count(comment, "MaxNodes"));
            }
            _ => take_job(Line { number, text, onwards })?,
        }
        Ok(())
    };
    let mut straddler = Vec::new();
    loop {
        // Lines are read where they lie in the buffer. Only the one across its end is copied.
        let (buffer, mut used) = (input.fill_buf()?, 0);
        for end in memchr::memchr_iter(b'\n', buffer) {
            take(&buffer[used..], end - used)?;
            used = end + 1;
        }
        input.consume(used);
        straddler.clear();
        if input.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut straddler)? == 0 {
            return Ok(processors.or(nodes));
        }
        take(&straddler, straddler.len())?;
    }
}

fn header_count(comment: &[u8], name: &str) -> Option<u32> {
    let comment = String::from_utf8_lossy(comment);
    let (_, value) =
        comment.split_once(':').filter(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
    value.split_whitespace().next()?.parse().ok().filter(|&count| count > 0)
}

#[derive(Clone, Copy)]
struct Line<'a> {
    number: u64,
    text: &'a [u8],
    /// The text, and what follows it in the buffer.
    onwards: &'a [u8],
}

impl Line<'_> {
    #[inline(always)]
    fn record(self) -> Result<Option<Record>, SwfError> {
        let [id, submit, runtime, allocated, requested, limit] =
            self.numbers([1, 2, 4, 5, 8, 9])?;
        let (size, size_field) = if allocated > 0 { (allocated, 5) } else { (requested, 8) };
        if submit < 0 || runtime <= 0 || limit <= 0 || size <= 0 {
            return Ok(None);
        }
        Ok(Some(Record {
            id: id.try_into().map_err(|_| self.bad_field(1))?,
            submit,
            processors: size.try_into().map_err(|_| self.bad_field(size_field))?,
            limit,
            runtime: runtime.min(limit),
        }))
    }

    fn origin(self) -> Result<Origin, SwfError> {
        let [wait, user, group, queue, partition] =
            self.numbers([3, 12, 13, 15, 16])?.map(|value| u32::try_from(value).ok());
        Ok(Origin { wait, user, group, queue, partition })
    }

    /// The values of these fields, which count from 1, each rounded to a whole number.
    #[inline(always)]
    fn numbers<const N: usize>(self, fields: [usize; N]) -> Result<[i64; N], SwfError> {
        match quick::numbers(self.onwards, self.text.len(), fields) {
            Some(values) => Ok(values),
            None => self.numbers_one_by_one(fields),
        }
    }

    #[cold]
    fn numbers_one_by_one<const N: usize>(self, fields: [usize; N]) -> Result<[i64; N], SwfError> {
        let all: Vec<&[u8]> = words(self.text).collect();
        if all.len() < FIELDS {
            return Err(SwfError::TooFewFields { line: self.number, found: all.len() });
        }
        let mut values = [0; N];
        for (value, field) in values.iter_mut().zip(fields) {
            *value = number(all[field - 1]).ok_or_else(|| self.bad_field(field))?;
        }
        Ok(values)
    }

    #[cold]
    fn bad_field(self, field: usize) -> SwfError {
        let word = String::from_utf8_lossy(words(self.text).nth(field - 1).unwrap_or_default());
        SwfError::BadField { line: self.number, field, text: word.chars().take(40).collect() }
    }
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte <= b' ').filter(|word| !word.is_empty())
}

fn number(word: &[u8]) -> Option<i64> {
    let word = str::from_utf8(word).ok()?;
    let decimal = || {
        word.parse()
            .ok()
            .filter(|number: &f64| number.abs() < 1e18)
            .map(|number| number.round() as i64)
    };
    word.parse().ok().filter(|number: &i64| number.unsigned_abs() < 10_u64.pow(18)).or_else(decimal)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Completes each line of nine fields with the nine that are not read.
    fn trace_of(lines: &[&str]) -> Result<Trace, SwfError> {
        let text: String =
            lines.iter().map(|line| format!("{line} -1 1 3 1 -1 -1 -1 -1 -1\n")).collect();
        read(text.as_bytes(), false)
    }

    #[test]
    fn a_job_has_its_allocated_size_or_else_its_requested_one() {
        let trace = trace_of(&["7 10 5 30 4 -1 -1 2 60", "8 11 5 90 -1 -1 -1 2 60"]).unwrap();
        let first = Record { id: 7, submit: 10, processors: 4, limit: 60, runtime: 30 };
        let second = Record { id: 8, submit: 11, processors: 2, limit: 60, runtime: 60 };
        assert_eq!(trace.jobs, [first, second]);
    }

    #[test]
    fn origins_are_read_on_request_whatever_the_size_of_the_buffer() {
        let text = "7 10 5 30 4 -1 -1 2 60 -1 1 3 -1 9 2 6 -1 -1\n".repeat(3);
        let origin = Origin {
            wait: Some(5),
            user: Some(3),
            group: None,
            queue: Some(2),
            partition: Some(6),
        };
        for size in [1, 50, 1000] {
            let input = io::BufReader::with_capacity(size, text.trim_end().as_bytes());
            assert_eq!(read(input, true).unwrap().origins, [origin; 3]);
        }
        assert_eq!(read_fields(text.as_bytes()).unwrap().1[2][13..], [9, 2, 6, -1, -1]);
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
        let size = |header: &str| read(header.as_bytes(), false).unwrap().processors;
        assert_eq!(size("; MaxNodes: 144\n; MaxProcs: 1152\n"), Some(1152));
        assert_eq!(size("; MaxProcs: -1\n;MaxNodes:\t144 (48 16)\n"), Some(144));
        assert_eq!(size("; Note: MaxProcs: 3\n"), None);
    }

    #[test]
    fn decimals_tabs_and_windows_habits_are_read() {
        let text = b"\xef\xbb\xbf; Universit\xe9\r\n\r\n \
            1\t2.0\t0\t29.6\t4\t1.25\t-1.0\t4\t6e1\t-1 1 3 1 -1 -1 -1 -1 -1";
        let job = Record { id: 1, submit: 2, processors: 4, limit: 60, runtime: 30 };
        assert_eq!(read(&text[..], false).unwrap().jobs, [job]);
    }

    #[test]
    fn the_quick_reader_agrees_with_the_plain_one() {
        let samples =
            ["0", "7", "-1", "12345678", "123456789", "1798188809", "2.5", "-", "1:", "/9", "é"];
        let padded = |sample| [1, 3, 7].map(|width| format!("{sample}{:width$}", ""));
        for word in samples.into_iter().flat_map(padded) {
            for count in [FIELDS - 1, FIELDS] {
                let line = format!("{word}{}\t{word}", "5 ".repeat(count - 2));
                let plain = number(word.trim().as_bytes()).filter(|_| count == FIELDS);
                let onwards = format!("{line}\n{}", "6 ".repeat(70));
                assert_eq!(
                    quick::numbers(onwards.as_bytes(), line.len(), [1, 18]),
                    plain.map(|number| [number; 2]),
                    "{line}"
                );
            }
        }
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
        assert!(matches!(read(&b"\x1f\x8b\x08"[..], false), Err(SwfError::Compressed)));
        let endless = io::BufReader::new(io::repeat(b'1'));
        assert!(matches!(read(endless, false), Err(SwfError::LineTooLong { line: 1 })));
    }
}
