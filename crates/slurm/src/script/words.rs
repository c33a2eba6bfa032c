//! Splits a directive, or a command line, into words.

use super::Place;

/// A word and its place, without its quotes and backslashes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    pub text: String,
    pub place: Place,
}

impl Word {
    /// The part before any `=`: `--image` for `--image=debian`.
    pub fn name(&self) -> &str {
        self.text.split('=').next().unwrap_or_default()
    }
}

pub fn is_space(letter: char) -> bool {
    letter.is_ascii_whitespace() || letter == '\x0b'
}

/// The words from byte `from` on, and the place of a quote that is never closed.
pub fn of_directive(
    line: &str,
    mut from: usize,
    number: usize,
    escapes_spaces: bool,
) -> (Vec<Word>, Option<Place>) {
    let mut words = Vec::new();
    loop {
        let (word, is_closed) = next_word(
            line,
            from,
            Some(number),
            |letter| escapes_spaces && letter == ' ',
            |letter| letter == '#',
        );
        from = word.place.span.end;
        let unmatched = (!is_closed).then(|| word.place.clone());
        // An empty word, even `""`, ends the line.
        let is_last = word.text.is_empty() || !is_closed;
        words.extend(Some(word).filter(|word| !word.text.is_empty()));
        if is_last {
            return (words, unmatched);
        }
    }
}

/// The words of a command line, up to the shell's next operator or comment.
pub fn of_command(line: &str) -> Vec<Word> {
    let (mut words, mut from) = (Vec::new(), 0);
    loop {
        let (word, _) = next_word(line, from, None, is_space, |letter| ";|&".contains(letter));
        from = word.place.span.end;
        if word.place.span.is_empty() || line[word.place.span.start..].starts_with(['#', '>']) {
            return words;
        }
        words.push(word);
    }
}

fn next_word(
    line: &str,
    from: usize,
    number: Option<usize>,
    can_be_escaped: impl Fn(char) -> bool,
    ends_line: impl Fn(char) -> bool,
) -> (Word, bool) {
    let start = line.len() - line[from..].trim_start_matches(is_space).len();
    let (mut text, mut end) = (String::new(), line.len());
    let (mut quote, mut is_escaped) = (None, false);
    for (at, letter) in line[start..].char_indices() {
        let splits = is_space(letter) && !(is_escaped && can_be_escaped(letter));
        if quote.is_none() && (splits || (!is_escaped && ends_line(letter))) {
            end = start + at;
            break;
        }
        match letter {
            _ if std::mem::take(&mut is_escaped) => text.push(letter),
            '\\' => is_escaped = true,
            _ if quote == Some(letter) => quote = None,
            '"' | '\'' if quote.is_none() => quote = Some(letter),
            _ => text.push(letter),
        }
    }
    (Word { text, place: Place { line: number, span: start..end } }, quote.is_none())
}
