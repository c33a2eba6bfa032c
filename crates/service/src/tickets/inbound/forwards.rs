//! A mail that is forwarded in the text of another.

use super::quotes::{self, FROM};

const SUBJECT: &[&str] =
    &["Subject", "Betreff", "Objet", "Sujet", "Asunto", "Oggetto", "Onderwerp", "Emne", "Ämne"];
const PREFIXES: &[&str] = &["fwd", "fw", "wg", "tr", "rv", "vs", "vb", "i", "enc", "doorst"];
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

pub fn is_announced_by(subject: &str) -> bool {
    subject.split_once(':').is_some_and(|it| PREFIXES.contains(&&*it.0.trim().to_lowercase()))
}

/// By its subject, or by the line that mail programs put above it.
pub fn is_one(subject: &str, text: &str) -> bool {
    let is_title =
        |line: &str| TITLES.contains(&&*line.trim_matches(['-', ' ', ':', '>']).to_lowercase());
    // A reply may quote a forward.
    let repeats = |line: &&str| {
        is_title(line) || line.starts_with('>') || quotes::header(line, FROM).is_some()
    };
    // VS is a forward in Norwegian, and in Finnish a reply, which repeats the desk's letter.
    let is_reply = || {
        subject.to_lowercase().starts_with("vs:")
            && find(text).is_none_or(|it| it.subject.is_none_or(|it| it.starts_with("[Ticket ")))
    };
    text.lines().find(repeats).is_some_and(is_title) || (is_announced_by(subject) && !is_reply())
}

pub fn find(text: &str) -> Option<Forwarded> {
    let mut lines = Vec::from_iter(text.lines());
    let from = lines.iter().position(|it| quotes::header(unquoted(it), FROM).is_some())?;
    // Apple Mail quotes all of it.
    if lines[from].starts_with('>') {
        lines.iter_mut().for_each(|it| *it = unquoted(it));
    }
    // Thunderbird puts the subject and the date first.
    let is_header = |line: &&&str| {
        line.split_once(':').is_some_and(|it| it.0.trim().chars().count() < 16 && !it.1.is_empty())
    };
    let start = from - lines[..from].iter().rev().take_while(is_header).count();
    let end = from + lines[from..].iter().take_while(|it| !it.trim().is_empty()).count();
    let header = |names| lines[start..end].iter().find_map(|it| quotes::header(it, names));
    let mut words = header(FROM)?.split(['<', '>', '[', ']', ':', ' ', '\t']);
    let cover = lines[..start].join("\n");
    let (above, last) = cover.trim_end().rsplit_once('\n').unwrap_or(("", cover.trim_end()));
    let is_title = last.starts_with(['-', '_']) || last.to_lowercase().contains("forwarded");
    Some(Forwarded {
        cover: if is_title { above } else { &cover }.trim().to_owned(),
        sender: words.rfind(|it| it.parse::<lettre::Address>().is_ok())?.to_lowercase(),
        subject: header(SUBJECT).map(str::to_owned),
        text: lines[end..].join("\n").trim().to_owned(),
    })
}

fn unquoted(line: &str) -> &str {
    line.strip_prefix('>').map_or(line, |it| it.strip_prefix(' ').unwrap_or(it))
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
