//! Tells what a mail says from what it repeats.

/// The new text, and the history that follows it. Answers between quoted lines keep their quotes.
pub fn fold(text: &str) -> (&str, Option<&str>) {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let start = (0..lines.len()).find(|at| begins_a_copy(&lines[*at..]));
    let start = trailing_quote(&lines[..start.unwrap_or(lines.len())]).or(start);
    let cut: usize = lines[..start.unwrap_or(lines.len())].iter().map(|it| it.len()).sum();
    match text.split_at(cut) {
        (new, old) if new.trim().is_empty() || old.trim().is_empty() => (text, None),
        (new, old) => (new.trim_end(), Some(old.trim_start_matches('\n').trim_end())),
    }
}

/// Outlook repeats a mail below its headers, with no mark on the lines.
fn begins_a_copy(lines: &[&str]) -> bool {
    let is_header = |line: &&str, names: &[&str]| {
        line.split_once(':')
            .is_some_and(|(name, _)| names.contains(&name.trim_matches([' ', '*', '\u{a0}'])))
    };
    let is_rule = |line: &str| line.trim().len() > 8 && line.trim().chars().all(|it| it == '_');
    let is_title = lines[0].starts_with("-----") && lines[0].to_lowercase().contains("original");
    let headers = if is_rule(lines[0]) { &lines[1..] } else { lines };
    let sent = ["Sent", "Date", "Gesendet", "Envoyé", "Enviado", "Inviato", "Verzonden", "Sendt"];
    let has_sender =
        headers.first().is_some_and(|it| is_header(it, &["From", "Von", "De", "Da", "Van", "Fra"]));
    is_title || (has_sender && headers.iter().take(4).any(|it| is_header(it, &sent)))
}

/// Where the lines with `>` at the end begin, with the line that introduces them.
fn trailing_quote(lines: &[&str]) -> Option<usize> {
    let signature = lines.iter().rposition(|it| it.trim_end_matches('\n') == "-- ");
    let is_quoted = |line: &&str| line.starts_with('>');
    let lines = match signature {
        Some(at) if !lines[at..].iter().any(is_quoted) => &lines[..at],
        _ => lines,
    };
    let last_new = lines.iter().rposition(|it| !is_quoted(it) && !it.trim().is_empty())?;
    lines[last_new..].iter().find(|it| is_quoted(it))?;
    // In any language it ends in a colon, and has a date or an address. Gmail wraps it.
    let names_a_mail =
        |line: &str| line.contains('@') || line.matches(char::is_numeric).count() >= 4;
    let line = lines[last_new].trim_end();
    let above = last_new
        .checked_sub(1)
        .filter(|at| lines[*at].starts_with("On ") && names_a_mail(lines[*at]));
    Some(match above {
        Some(at) if line.ends_with(':') && !line.starts_with("On ") => at,
        _ if line.ends_with("wrote:") || (line.ends_with(':') && names_a_mail(line)) => last_new,
        _ => last_new + 1,
    })
}

pub struct Forwarded<'a> {
    /// What the forwarder wrote above it.
    pub cover: &'a str,
    pub sender: String,
    pub subject: Option<&'a str>,
    pub text: &'a str,
}

/// A mail that is forwarded in the text of another.
pub fn forwarded(text: &str) -> Option<Forwarded<'_>> {
    let start = if text.starts_with("From:") { 0 } else { text.find("\nFrom:")? + 1 };
    let (headers, body) = text[start..].split_once("\n\n")?;
    let header = |name| headers.lines().find_map(|it| it.strip_prefix(name)).map(str::trim);
    let mut words = header("From:")?.split(['<', '>', '[', ']', ':', ' ']);
    let sender = words.rfind(|it| it.parse::<lettre::Address>().is_ok())?.to_lowercase();
    let cover = text[..start].trim_end();
    let (above, last) = cover.rsplit_once('\n').unwrap_or(("", cover));
    let is_title = last.starts_with(['-', '_']) || last.to_lowercase().contains("forwarded");
    Some(Forwarded {
        cover: if is_title { above } else { cover },
        sender,
        subject: header("Subject:"),
        text: body,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn history_is_folded_as_mail_programs_write_it() {
        for history in [
            "On Mon, 7 Jan 2030, Desk <a@b.org> wrote:\n> Try it\n>\n> Robin",
            "On Mon, 7 Jan 2030 at 10:00, The help desk <\na@b.org> wrote:\n\n> Try it\n\n-- \nAda",
            "Am 07.01.2030 um 10:00 schrieb Desk:\n> Try it",
            "-----Original Message-----\nTry it",
            "________________________________\nVon: Desk\nGesendet: Montag\n\nTry it",
            "> Try it",
        ] {
            assert_eq!(fold(&format!("It works.\n\n{history}\n")), ("It works.", Some(history)));
        }
    }

    #[test]
    fn answers_between_or_below_quotes_stay() {
        for text in [
            "> Which job?\n7001\n> When?\nToday\n",
            "> Only a quote\n",
            "From: my laptop\nit fails",
        ] {
            assert_eq!(fold(text), (text, None));
        }
    }
}
