//! Numbered lines of bounded length, whatever the file's encoding and line endings.

use std::collections::VecDeque;
use std::io::{self, BufRead, Chain, Cursor, Read};

use crate::{Cause, FileError};

pub const MAX_LINE_BYTES: usize = 1 << 20;
/// How far the end of an overlong line is looked for.
const MAX_SKIPPED_BYTES: usize = 64 * MAX_LINE_BYTES;
const SNIFFED_BYTES: u64 = 4096;

/// Stands for one byte that is not UTF-8. Unlike U+FFFD it is one byte long itself, so
/// fixed-width columns stay in place.
pub const UNDECODABLE: char = '\u{1a}';

/// Text as callers get it: without NUL, which PostgreSQL refuses.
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
    /// `text` is only the beginning.
    pub overlong: bool,
}

#[derive(Clone, Copy)]
enum Encoding {
    Utf8 { line_end: u8 },
    Utf16(fn([u8; 2]) -> u16),
}

/// Lines with lookahead. A read error looks like the end of the file until `take_failure`.
pub struct Lines<R> {
    input: Chain<Cursor<Vec<u8>>, R>,
    encoding: Encoding,
    ahead: VecDeque<Line>,
    count: u64,
    ended: bool,
    failure: Option<io::Error>,
    export_command: &'static str,
}

impl<R: BufRead> Lines<R> {
    pub fn new(mut input: R, export_command: &'static str) -> Result<Self, FileError> {
        let mut head = Vec::new();
        let sniffed = input.by_ref().take(SNIFFED_BYTES).read_to_end(&mut head);
        let encoding = sniffed
            .and_then(|_| detect_encoding(&head))
            .map_err(|error| unreadable(&error, export_command))?;
        Ok(Self {
            input: Cursor::new(head).chain(input),
            encoding,
            ahead: VecDeque::new(),
            count: 0,
            ended: false,
            failure: None,
            export_command,
        })
    }

    /// The first few thousand bytes, as text.
    pub fn beginning(&self) -> String {
        let head = self.input.get_ref().0.get_ref();
        match self.encoding {
            Encoding::Utf8 { .. } => String::from_utf8_lossy(head).into_owned(),
            Encoding::Utf16(to_unit) => {
                let units = head.chunks_exact(2).map(|pair| to_unit([pair[0], pair[1]]));
                String::from_utf16_lossy(&units.collect::<Vec<_>>())
            }
        }
    }

    /// In place of lines, for a format whose lines have no bound: some more of the file, meant as
    /// UTF-8. Empty at its end.
    pub fn next_bytes(&mut self) -> Vec<u8> {
        if self.ended {
            return Vec::new();
        }
        let bytes = match self.encoding {
            Encoding::Utf8 { .. } => self
                .input
                .fill_buf()
                .map(|all| all[..all.len().min(MAX_LINE_BYTES)].to_vec())
                .inspect(|taken| self.input.consume(taken.len())),
            Encoding::Utf16(_) => self
                .read_chunk()
                .map(|(text, terminated)| (text + if terminated { "\n" } else { "" }).into_bytes()),
        };
        self.ended = !bytes.as_ref().is_ok_and(|it| !it.is_empty());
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
        match self.encoding {
            Encoding::Utf8 { line_end } => {
                let mut bytes = Vec::with_capacity(320);
                self.input.by_ref().take(MAX_LINE_BYTES as u64).read_until(line_end, &mut bytes)?;
                let terminated = bytes.pop_if(|last| *last == line_end).is_some();
                Ok((decode_utf8(bytes), terminated))
            }
            Encoding::Utf16(to_unit) => {
                let (mut units, mut pair) = (Vec::new(), [0; 2]);
                let mut terminated = false;
                while !terminated && units.len() < MAX_LINE_BYTES {
                    match self.input.read_exact(&mut pair) {
                        Ok(()) if to_unit(pair) == u16::from(b'\n') => terminated = true,
                        Ok(()) => units.push(to_unit(pair)),
                        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
                        Err(error) => return Err(error),
                    }
                }
                Ok((String::from_utf16_lossy(&units), terminated))
            }
        }
    }
}

fn unreadable(error: &io::Error, export_command: &str) -> FileError {
    let problem = format!("The file cannot be read: {error}.");
    FileError::new(Cause::Unreadable, &problem, export_command)
}

fn detect_encoding(head: &[u8]) -> io::Result<Encoding> {
    match head {
        [0x1f, 0x8b, ..]
        | [0xfd, b'7', b'z', ..]
        | [0x28, 0xb5, 0x2f, 0xfd, ..]
        | [b'B', b'Z', b'h', ..] => Err(io::Error::other("it is compressed, so unpack it first")),
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Err(io::Error::other("it is a workbook or an archive, not text"))
        }
        [0xff, 0xfe, ..] | [1..=255, 0, 1..=255, 0, ..] => Ok(Encoding::Utf16(u16::from_le_bytes)),
        [0xfe, 0xff, ..] | [0, 1..=255, 0, 1..=255, ..] => Ok(Encoding::Utf16(u16::from_be_bytes)),
        _ if head.contains(&b'\r') && !head.contains(&b'\n') => {
            Ok(Encoding::Utf8 { line_end: b'\r' })
        }
        _ => Ok(Encoding::Utf8 { line_end: b'\n' }),
    }
}

fn decode_utf8(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| {
        let mut text = String::new();
        for chunk in error.as_bytes().utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().map(|_| UNDECODABLE));
        }
        text
    })
}
