//! Detects and extracts a mail that is forwarded in the text of another.

use super::quotes::{self, FROM};

const SUBJECT: &[&str] =
    &["Subject", "Betreff", "Objet", "Sujet", "Asunto", "Oggetto", "Onderwerp", "Emne", "Ämne"];
#[rustfmt::skip]
const FORWARD_PREFIXES: &[&str] = &[
    "fwd", "fw", "wg", "tr", "rv", "vb", "i", "enc", "doorst", "pd", "vl", "ilt", "转发", "轉寄", "転送",
];
/// Not VS, which is a reply in Finnish and a forward in Norwegian.
const REPLY_PREFIXES: &[&str] = &["re", "aw", "sv", "antw", "odp", "r", "res", "回复", "答复"];
const TITLES: &[&str] = &[
    "forwarded message",
    "begin forwarded message",
    "weitergeleitete nachricht",
    "message transféré",
    "mensaje reenviado",
];

#[derive(Debug, PartialEq)]
pub struct Forwarded {
    /// What the forwarder wrote above it.
    pub cover: String,
    pub sender: String,
    pub subject: Option<String>,
    pub text: String,
}

/// Strips the tags, such as `[EXT]`, that mail servers and the desk put before a subject.
fn untagged(mut subject: &str) -> &str {
    while let Some((_, rest)) = subject.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        subject = rest.trim_start();
    }
    subject
}

fn has_prefix(subject: &str, prefixes: &[&str]) -> bool {
    let prefix = untagged(subject).split_once([':', '：']).map(|(prefix, _)| prefix.trim());
    prefix.is_some_and(|prefix| prefixes.contains(&&*prefix.to_lowercase()))
}

pub fn is_announced_by(subject: &str) -> bool {
    has_prefix(subject, FORWARD_PREFIXES) || has_prefix(subject, &["vs"])
}

/// Recognises a forward by its subject, or by the line that mail programs put above it. In an
/// unlisted language, a mail counts as a forward if it repeats one that is not the desk's own.
pub fn is_one(subject: &str, text: &str) -> bool {
    let is_title =
        |line: &str| TITLES.contains(&&*line.trim_matches(['-', ' ', ':', '>']).to_lowercase());
    // A reply may quote a forward.
    let repeats = |line: &&str| {
        is_title(line) || line.starts_with('>') || quotes::header(line, FROM).is_some()
    };
    let repeats_another_mail = || {
        let inner = find(text).and_then(|mail| mail.subject);
        inner.is_some_and(|inner| {
            !inner[..inner.len() - untagged(&inner).len()].contains("[Ticket ")
        })
    };
    let has_unknown_prefix =
        untagged(subject).contains([':', '：']) && !has_prefix(subject, REPLY_PREFIXES);
    text.lines().find(repeats).is_some_and(is_title)
        || has_prefix(subject, FORWARD_PREFIXES)
        || (has_unknown_prefix && repeats_another_mail())
}

pub fn find(text: &str) -> Option<Forwarded> {
    let mut lines = Vec::from_iter(text.lines());
    let from = lines.iter().position(|line| quotes::header(unquoted(line), FROM).is_some())?;
    // Apple Mail quotes all of it.
    if lines[from].starts_with('>') {
        lines.iter_mut().for_each(|line| *line = unquoted(line));
    }
    // Thunderbird puts the subject and the date first.
    let is_header = |line: &&&str| {
        line.split_once(':')
            .is_some_and(|pair| pair.0.trim().chars().count() < 16 && !pair.1.is_empty())
    };
    let start = from - lines[..from].iter().rev().take_while(is_header).count();
    let end = from + lines[from..].iter().take_while(|line| !line.trim().is_empty()).count();
    let header = |names| lines[start..end].iter().find_map(|line| quotes::header(line, names));
    let mut words = header(FROM)?.split(['<', '>', '[', ']', ':', ' ', '\t']);
    let cover = lines[..start].join("\n");
    let (above, last) = cover.trim_end().rsplit_once('\n').unwrap_or(("", cover.trim_end()));
    let is_title = last.starts_with(['-', '_']) || last.to_lowercase().contains("forwarded");
    Some(Forwarded {
        cover: if is_title { above } else { &cover }.trim().to_owned(),
        sender: words.rfind(|word| word.parse::<lettre::Address>().is_ok())?.to_lowercase(),
        subject: header(SUBJECT).map(str::to_owned),
        text: lines[end..].join("\n").trim().to_owned(),
    })
}

fn unquoted(line: &str) -> &str {
    line.strip_prefix('>').map_or(line, |rest| rest.strip_prefix(' ').unwrap_or(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_no_forward_whatever_it_quotes() {
        let forward = "---- Forwarded message ----\nFrom: kim@far.test\nSubject: Quota\n\nFull";
        assert!(is_one("Re: Quota", &format!("Yours\n\n{forward}")));
        assert!(is_one("VS: Quota", "Yours\n\nFra: kim@far.test\nEmne: Quota\n\nFull"));
        assert!(!is_one("Re: Quota", &format!("Fixed\n\nFrom: Desk\n\n{forward}")));
        assert!(!is_one("VS: [Ticket 1] Quota", "Fixed\n\n> Full"));
    }

    #[test]
    fn a_forward_is_known_behind_tags_and_in_any_language() {
        let text =
            |subject| format!("Yours\n\n________\nFrom: kim@far.test\nSubject: {subject}\n\nFull");
        for subject in ["[EXT] Fwd: Quota", "[Ticket 1] FW: Quota", "转发：Quota", "Πρθ: Quota"]
        {
            assert!(is_one(subject, &text("Re: [Ticket 1] Quota")), "{subject}");
        }
        assert!(!is_one("Απ: [Ticket 1] Quota", &text("[EXT] [Ticket 1] Quota")));
    }

    #[test]
    fn each_mail_programs_forward_gives_the_same_mail() {
        for form in [
            "---------- Forwarded message ---------\nFrom: Kim <kim@far.test>\nDate: Mon, 7 Jan 2030 at 10:00\nSubject: Quota\nTo: <robin@hpc.test>\n\n\nIt is full",
            "-------- Forwarded Message --------\nSubject: \tQuota\nDate: \tMon, 7 Jan 2030 10:00:00 +0100\nFrom: \tKim <Kim@far.test>\nTo: \trobin@hpc.test\n\n\n\nIt is full",
            "________________________________\nVon: Kim <kim@far.test<mailto:kim@far.test>>\nGesendet: Montag, 7. Januar 2030 10:00\nBetreff: Quota\n \nIt is full",
            "De : Kim [mailto:kim@far.test]\nEnvoyé : lundi 7 janvier 2030 10:00\nObjet : Quota\n\nIt is full",
            "> Begin forwarded message:\n> \n> From: Kim <kim@far.test>\n> Subject: Quota\n> \n> It is full",
        ] {
            let (cover, sender) = ("Yours".into(), "kim@far.test".into());
            let mail = Forwarded {
                cover,
                sender,
                subject: Some("Quota".into()),
                text: "It is full".into(),
            };
            assert_eq!(find(&format!("Yours\n\n{form}\n")), Some(mail), "{form}");
        }
    }
}
