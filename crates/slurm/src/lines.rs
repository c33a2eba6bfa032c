//! Reads numbered lines of bounded length, whatever the file's encoding and line endings.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Chain, Cursor, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::{Cause, FileError};

pub const MAX_LINE_BYTES: usize = 1 << 20;
/// How far the end of an overlong line is looked for.
const MAX_SKIPPED_BYTES: usize = 64 * MAX_LINE_BYTES;
const SNIFFED_BYTES: u64 = 4096;

/// Stands for one byte that is not UTF-8. Unlike U+FFFD it is one byte long itself, so
/// fixed-width columns stay in place.
pub const UNDECODABLE: char = '\u{1a}';

/// Replaces undecodable bytes and NUL, which PostgreSQL refuses, by U+FFFD.
pub fn presentable(text: &str) -> String {
    if text.bytes().any(|byte| byte == 0 || byte == UNDECODABLE as u8) {
        text.replace(['\0', UNDECODABLE], "\u{fffd}")
    } else {
        text.to_owned()
    }
}

pub struct Line {
    pub number: u64,
    pub text: String,
    /// False for a last line without a line break, which may have been cut short.
    pub terminated: bool,
    /// The line was over the limit, so `text` is only its beginning.
    pub overlong: bool,
}

type Decoded<R> = BufReader<DecodeReaderBytes<R, Vec<u8>>>;

/// Lines with lookahead. A read error looks like the end of the file until `take_failure`.
pub struct Lines<R> {
    input: Chain<Cursor<Vec<u8>>, Decoded<R>>,
    line_end: u8,
    ahead: VecDeque<Line>,
    count: u64,
    ended: bool,
    failure: Option<io::Error>,
    export_command: &'static str,
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R, export_command: &'static str) -> Result<Self, FileError> {
        let decoded =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        let mut input = BufReader::with_capacity(1 << 16, decoded);
        let mut head = Vec::new();
        let sniffed = input.by_ref().take(SNIFFED_BYTES).read_to_end(&mut head);
        let line_end = sniffed
            .and_then(|_| line_end_of(&head))
            .map_err(|error| unreadable(&error, export_command))?;
        Ok(Self {
            input: Cursor::new(head).chain(input),
            line_end,
            ahead: VecDeque::new(),
            count: 0,
            ended: false,
            failure: None,
            export_command,
        })
    }

    /// The first few thousand bytes, as text.
    pub fn beginning(&self) -> String {
        String::from_utf8_lossy(self.input.get_ref().0.get_ref()).into_owned()
    }

    /// Reads the next chunk of the file, for a format whose lines have no bound. The bytes should
    /// be UTF-8, but are not checked. Empty at the end of the file.
    pub fn next_bytes(&mut self) -> Vec<u8> {
        if self.ended {
            return Vec::new();
        }
        let bytes = self
            .input
            .fill_buf()
            .map(<[u8]>::to_vec)
            .inspect(|taken| self.input.consume(taken.len()));
        self.ended = !bytes.as_ref().is_ok_and(|chunk| !chunk.is_empty());
        bytes.map_err(|error| self.failure = Some(error)).unwrap_or_default()
    }

    /// The line `offset` places after the next one.
    pub fn peek(&mut self, offset: usize) -> Option<&Line> {
        while self.ahead.len() <= offset && !self.ended {
            match self.read_line() {
                Ok(Some(line)) => self.ahead.push_back(line),
                outcome => (self.ended, self.failure) = (true, outcome.err()),
            }
        }
        self.ahead.get(offset)
    }

    /// Up to `count` coming lines, fewer if they are long.
    pub fn window(&mut self, count: usize) -> &[Line] {
        let (mut taken, mut bytes) = (0, 0);
        while taken < count && bytes < MAX_LINE_BYTES {
            let Some(line) = self.peek(taken) else { break };
            bytes += line.text.len();
            taken += 1;
        }
        &self.ahead.make_contiguous()[..taken]
    }

    pub fn pop(&mut self) -> Option<Line> {
        self.peek(0)?;
        self.ahead.pop_front()
    }

    pub fn discard(&mut self, count: usize) {
        self.ahead.drain(..count);
    }

    pub fn take_failure(&mut self) -> Option<FileError> {
        self.failure.take().map(|error| unreadable(&error, self.export_command))
    }

    fn read_line(&mut self) -> io::Result<Option<Line>> {
        let (mut text, mut terminated) = self.read_chunk()?;
        if text.is_empty() && !terminated {
            return Ok(None);
        }
        self.count += 1;
        let overlong = !terminated && text.len() >= MAX_LINE_BYTES;
        let mut skipped = 0;
        while overlong && !terminated {
            let (rest, ended) = self.read_chunk()?;
            skipped += rest.len();
            terminated = ended || rest.is_empty();
            if skipped > MAX_SKIPPED_BYTES {
                return Err(io::Error::other(format!("line {} has no end", self.count)));
            }
        }
        while text.ends_with('\r') {
            text.pop();
            terminated = true;
        }
        // On any line, because files get concatenated.
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Ok(Some(Line { number: self.count, text, terminated, overlong }))
    }

    /// Text up to a line break or the length limit, and whether it was a line break.
    fn read_chunk(&mut self) -> io::Result<(String, bool)> {
        let mut bytes = Vec::with_capacity(320);
        self.input.by_ref().take(MAX_LINE_BYTES as u64).read_until(self.line_end, &mut bytes)?;
        let terminated = bytes.pop_if(|last| *last == self.line_end).is_some();
        Ok((keeping_width(bytes), terminated))
    }
}

fn unreadable(error: &io::Error, export_command: &str) -> FileError {
    let problem = format!("The file cannot be read: {error}.");
    FileError::new(Cause::Unreadable, &problem, export_command)
}

fn line_end_of(head: &[u8]) -> io::Result<u8> {
    match head {
        [0x1f, 0x8b, ..]
        | [0xfd, b'7', b'z', ..]
        | [0x28, 0xb5, 0x2f, 0xfd, ..]
        | [b'B', b'Z', b'h', ..] => Err(io::Error::other("it is compressed, so unpack it first")),
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Err(io::Error::other("it is a workbook or an archive, not text"))
        }
        _ if head.contains(&b'\r') && !head.contains(&b'\n') => Ok(b'\r'),
        _ => Ok(b'\n'),
    }
}

fn keeping_width(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| {
        let mut text = String::new();
        for chunk in error.as_bytes().utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().map(|_| UNDECODABLE));
        }
        text
    })
}
