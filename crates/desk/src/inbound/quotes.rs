//! Separates a mail's new text from the history that it quotes.

pub const FROM: &[&str] = &["From", "Von", "De", "Da", "Van", "Fra", "Från", "Od", "Lähettäjä"];
const SENT: &[&str] = &[
    "Sent",
    "Date",
    "Gesendet",
    "Datum",
    "Envoyé",
    "Enviado",
    "Enviado el",
    "Inviato",
    "Verzonden",
    "Sendt",
    "Skickat",
    "Wysłano",
    "Lähetetty",
];

/// The subject tags and message openings by which a ticket's quoted history is recognised.
pub struct Known {
    tags: Vec<String>,
    openings: Vec<String>,
}

/// How much of a message's start tells it from others, and where in a copy that is looked for.
const OPENING_CHARS: usize = 60;
const HEAD_LINES: usize = 16;
/// How many apparent copies are examined. Each is compared with all messages.
const MAX_CANDIDATES: usize = 50;

/// Keeps only letters and digits, because a quoted copy may be wrapped and marked in any way.
fn letters(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase)
}

impl Known {
    /// `numbers` are the ticket's, and those that were merged into it.
    pub fn new(numbers: &[i64], messages: &[String]) -> Self {
        let messages =
            messages.iter().map(String::as_str).chain(["The help desk has your question"]);
        let openings =
            messages.map(|message| String::from_iter(letters(message).take(OPENING_CHARS)));
        Self {
            tags: numbers.iter().map(|number| format!("[Ticket {number}]")).collect(),
            openings: openings.filter(|opening| !opening.is_empty()).collect(),
        }
    }

    /// Recognises a copy from this ticket by its subject tag, or by how its text begins.
    fn has(&self, copy: &[&str]) -> bool {
        let head = &copy[..copy.len().min(HEAD_LINES)];
        let is_header = |line: &&&str| {
            line.starts_with(['-', '_'])
                || line.split_once(':').is_some_and(|pair| pair.0.len() < 24)
        };
        let start = match copy.iter().take(4).position(|line| line.starts_with('>')) {
            Some(quoted) => quoted,
            None => head
                .iter()
                .position(|line| line.trim().is_empty())
                .unwrap_or_else(|| head.iter().take_while(is_header).count()),
        };
        let words = copy[start..].iter().take(HEAD_LINES).flat_map(|line| letters(line));
        let words = String::from_iter(words.take(10 * OPENING_CHARS));
        // A letter names the writer first.
        let after = |lead: &str| words.split_once(lead).map(|pair| pair.1);
        let starts = [Some(&*words), after("wrote"), after("notconfirmed")];
        head[..start].iter().any(|line| self.tags.iter().any(|tag| line.contains(tag)))
            || starts
                .iter()
                .flatten()
                .any(|text| self.openings.iter().any(|opening| text.starts_with(opening)))
            || words.contains("answerintheportal")
    }
}

/// Splits a mail into new text and the history below it. Interleaved answers keep their quotes,
/// and a pasted mail counts as new. Without a ticket, only lines with `>` can be history.
pub fn fold<'a>(text: &'a str, known: Option<&Known>) -> (&'a str, Option<&'a str>) {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let copies = (0..lines.len()).filter(|at| begins_a_copy(&lines[*at..]));
    let copies = Vec::from_iter(copies.take(MAX_CANDIDATES));
    // The history below a pasted mail must not vouch for it. A title and its headers are one copy.
    let ends = Vec::from_iter(copies.iter().copied().chain(trailing_quote(&lines)));
    let end_of =
        |at: usize| ends.iter().copied().filter(|end| *end > at + 1).min().unwrap_or(lines.len());
    let start = copies
        .iter()
        .copied()
        .find(|&at| known.is_some_and(|known| known.has(&lines[at..end_of(at)])));
    let above = &lines[..start.unwrap_or(lines.len())];
    let start = trailing_quote(above)
        .filter(|at| known.is_none_or(|known| known.has(&above[*at..])))
        .or(start);
    let cut: usize = lines[..start.unwrap_or(lines.len())].iter().map(|line| line.len()).sum();
    match text.split_at(cut) {
        (new, old) if new.trim().is_empty() || old.trim().is_empty() => (text, None),
        (new, old) => (new.trim_end(), Some(old.trim_start_matches('\n').trim_end())),
    }
}

/// Returns the header's value, if the line is a quoted header with one of these names.
pub fn header<'a>(line: &'a str, names: &[&str]) -> Option<&'a str> {
    let (name, value) = line.split_once(':')?;
    names.contains(&name.trim_matches([' ', '*'])).then(|| value.trim_matches([' ', '\t', '*']))
}

fn is_rule(line: &str) -> bool {
    line.trim().len() > 8 && line.trim().chars().all(|mark| mark == '_' || mark == '-')
}

/// Outlook repeats a mail below its headers, with no mark on the lines.
fn begins_a_copy(lines: &[&str]) -> bool {
    let is_title = lines[0].starts_with("-----") && lines[0].to_lowercase().contains("original");
    let has_title = is_rule(lines[0]) || lines[0].starts_with("-----");
    let headers = &lines[usize::from(has_title)..];
    let has_sender = headers.first().is_some_and(|line| header(line, FROM).is_some());
    is_title || (has_sender && headers.iter().take(4).any(|line| header(line, SENT).is_some()))
}

/// Where the lines with `>` at the end begin, with the lines that introduce them. Only a signature
/// or a list's footer may follow.
fn trailing_quote(lines: &[&str]) -> Option<usize> {
    let is_blank = |line: &&str| line.trim().is_empty();
    let end = lines.iter().rposition(|line| line.starts_with('>'))?;
    let next = lines[end + 1..].iter().find(|line| !is_blank(line));
    if next.is_some_and(|line| line.trim() != "--" && !is_rule(line)) {
        return None;
    }
    let last_new =
        lines[..end].iter().rposition(|line| !line.starts_with('>') && !is_blank(line))?;
    let line = lines[last_new].trim_end();
    if !line.ends_with([':', '：']) {
        return Some(last_new + 1);
    }
    // In any language, the introduction has an address or a time. Gmail wraps it after the date.
    let has_time = |line: &str| {
        let is_time =
            |bytes: &[u8]| bytes[1] == b':' && [bytes[0], bytes[2]].iter().all(u8::is_ascii_digit);
        line.as_bytes().windows(3).any(is_time) && line.matches(char::is_numeric).count() >= 7
    };
    let above = last_new.checked_sub(1).filter(|at| {
        has_time(lines[*at])
            && !has_time(line)
            && !line.starts_with("On ")
            && [lines[*at], line].concat().contains('@')
    });
    // Otherwise the writer introduces it, as with "I get this:".
    above.or((line.ends_with("wrote:") || line.contains('@') || has_time(line)).then_some(last_new))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fold(text: &str) -> (&str, Option<&str>) {
        super::fold(text, Some(&Known::new(&[7], &["Try it".to_owned()])))
    }

    #[test]
    fn history_is_folded_as_mail_programs_write_it() {
        for history in [
            "On Mon, 7 Jan 2030, Desk <a@b.org> wrote:\n> Try it\n>\n> Robin",
            "On Mon, 7 Jan 2030 at 10:00, The help desk <\na@b.org> wrote:\n\n> Try it\n\n-- \nAda",
            "Am 07.01.2030 um 10:00 schrieb Desk:\n> Try it",
            "-----Original Message-----\nTry it",
            "________________________________\nVon: Desk\nGesendet: Montag\n\nTry it",
            "> Try it",
            "Le lun. 7 janv. 2030 à 10:00, Desk <a@b.org> a\nécrit :\n\n> Try it\n\n--\nAda",
            "Desk schrieb am 7.1.30 um 9:05:\n> Try it\n______________\nhpc-help mailing list",
            "-----Ursprüngliche Nachricht-----\nVon: Desk\nGesendet: Montag\n\nTry it",
            "From: Desk\nSent: Monday\nSubject: [Ticket 7] It fails\n\nResolved the ticket",
            "On Monday, Desk wrote:\n> Robin wrote:\n>\n> Try\n> it",
        ] {
            assert_eq!(fold(&format!("It works.\n\n{history}\n")), ("It works.", Some(history)));
        }
    }

    #[test]
    fn another_mail_that_is_pasted_stays_with_the_question_below_it() {
        let new = "I got this\n\nFrom: slurm@hpc.test\nDate: Monday\nSubject: Slurm Job_id=7 Failed\n\nWhy?";
        assert_eq!(fold(new), (new, None));
        for history in ["On Monday, Desk wrote:\n> Try it", "From: Desk\nSent: Monday\n\nTry it"] {
            assert_eq!(fold(&format!("{new}\n\n{history}")), (new, Some(history)));
        }
    }

    #[test]
    fn answers_between_or_below_quotes_stay() {
        for text in [
            "> Which job?\n7001\n> When?\nToday\n",
            "> Only a quote\n",
            "Job 471100 still says:\n\n> Disk quota exceeded\n",
            "See\n\nOn 7 Jan 2030, Slurm wrote:\n> Job 7 failed\n",
            "From: my laptop\nit fails",
        ] {
            assert_eq!(fold(text), (text, None));
        }
    }
}
