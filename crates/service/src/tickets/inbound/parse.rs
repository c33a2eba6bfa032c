//! Reads a mail as it came over the wire. Nothing in it is believed.

use mail_parser::decoders::html::html_to_text;
use mail_parser::{Message, MessageParser, MimeHeaders, PartType};
use purser_domain::ticket::{MAX_BODY_CHARS, MAX_FILE_BYTES, MAX_FILES, MAX_SUBJECT_CHARS};
use sha2::{Digest, Sha256};

use super::quotes;
use crate::tickets::files::Upload;
use crate::tickets::letters::Pass;
use crate::tickets::one_line;
use crate::{Error, Result};

const MAX_REFERENCES: usize = 50;

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Person,
    /// A list or a program. It may be a question, but nothing must answer it automatically.
    Bulk,
    /// An out-of-office reply or a bounce.
    AutoReply,
    /// One of the portal's own letters.
    Ourselves,
}

pub struct Mail {
    /// Its Message-ID, or else a hash.
    pub id: String,
    pub sender: String,
    pub subject: String,
    pub origin: Origin,
    /// Those of the reply address come first.
    pub passes: Vec<Pass>,
    pub references: Vec<String>,
    pub files: Vec<Upload>,
    text: String,
    /// What an HTML mail marked as quoted.
    history: Option<String>,
    enclosed: Option<Box<Mail>>,
}

impl Mail {
    /// `recipient` is the envelope's, where the mail server tells it.
    pub fn parse(raw: &[u8], recipient: Option<&str>) -> Result<Self> {
        let unreadable =
            || Error::invalid("", "Send a whole mail with its headers, and an address in From");
        let message = MessageParser::default().parse(raw).ok_or_else(unreadable)?;
        let mut mail = Self::read(&message).ok_or_else(unreadable)?;
        mail.passes.splice(..0, Pass::all_in(recipient.unwrap_or_default()));
        mail.passes.truncate(MAX_REFERENCES);
        mail.enclosed =
            message.attachments().find_map(|it| Self::read(it.message()?)).map(Box::new);
        Ok(mail)
    }

    fn read(message: &Message) -> Option<Self> {
        let from = message.from().and_then(|it| it.first()?.address()).unwrap_or_default();
        let (sender, origin) = (one_line(from).to_lowercase(), origin(message, from));
        if sender.len() > 254
            || (origin != Origin::AutoReply && sender.parse::<lettre::Address>().is_err())
        {
            return None;
        }
        let is_id = |it: &&str| {
            it.len() <= 500 && it.bytes().all(|it| it.is_ascii_graphic() && !b"<>".contains(&it))
        };
        let hash = || hex::encode(Sha256::digest(message.raw_message()));
        let ids = [message.in_reply_to(), message.references()]
            .map(|it| it.as_text_list().unwrap_or_default());
        let references =
            ids.into_iter().flat_map(|it| it.iter().rev()).map(|it| &**it).filter(is_id);
        let references: Vec<String> = references.take(MAX_REFERENCES).map(str::to_owned).collect();
        let addressed = ["to", "cc", "delivered-to", "x-original-to", "envelope-to"];
        let addressed =
            message.headers_raw().filter(|it| addressed.contains(&&*it.0.to_lowercase()));
        let marked = addressed.map(|it| it.1).chain(references.iter().map(String::as_str));
        let (text, history) = text(message);
        Some(Self {
            id: message.message_id().filter(is_id).map_or_else(hash, str::to_owned),
            sender,
            subject: one_line(message.subject().unwrap_or_default()),
            origin,
            passes: marked.flat_map(Pass::all_in).collect(),
            references,
            files: files(message),
            text,
            history,
            enclosed: None,
        })
    }

    /// The mail that this one forwards, as an attachment or in its text, and the forwarder's words.
    pub fn unwrap_forward(&mut self) -> Option<String> {
        if let Some(enclosed) = self.enclosed.take() {
            return Some(std::mem::replace(self, *enclosed).text);
        }
        let prefix = self.subject.split(':').next().unwrap_or_default().to_lowercase();
        if !["fwd", "fw", "wg", "tr", "rv", "vs"].contains(&&*prefix) {
            return None;
        }
        let whole = [&*self.text, self.history.as_deref().unwrap_or_default()].join("\n");
        let inner = quotes::forwarded(&whole)?;
        self.subject = inner.subject.map_or(self.subject.clone(), one_line);
        (self.sender, self.text, self.history) = (inner.sender, inner.text.to_owned(), None);
        Some(inner.cover.to_owned())
    }

    pub fn title(&self) -> String {
        let title: String =
            Pass::removed_from(&self.subject).chars().take(MAX_SUBJECT_CHARS).collect();
        if title.is_empty() { "(no subject)".to_owned() } else { title }
    }

    /// The same for two copies of one text, however their lines are broken.
    pub fn fingerprint(&self) -> Vec<u8> {
        let hash = Sha256::new().chain_update(&self.subject).chain_update(one_line(&self.text));
        self.files.iter().fold(hash, |hash, it| hash.chain_update(&it.content)).finalize().to_vec()
    }

    /// Its body and its quoted history, within the limits. What is left out is said in the body.
    pub fn fit(&mut self) -> (String, Option<String>) {
        let (new, old) = quotes::fold(&self.text);
        let shortened = |text: &str| text.chars().take(MAX_BODY_CHARS).collect::<String>();
        let old =
            [old, self.history.as_deref()].into_iter().flatten().collect::<Vec<_>>().join("\n");
        let mut body = shortened(new);
        if body.len() < new.len() {
            body += "\n\n[The whole text is attached.]";
            self.files.insert(0, Upload { name: "mail.txt".to_owned(), content: new.into() });
        }
        let (mut kept, mut lost) = (Vec::new(), Vec::new());
        for file in self.files.drain(..) {
            let fits = file.content.len() <= MAX_FILE_BYTES && kept.len() < MAX_FILES;
            if fits { kept.push(file) } else { lost.push(file.safe_name()) }
        }
        if !lost.is_empty() {
            body += &format!(
                "\n\n[Not kept, beyond {MAX_FILES} files of 10 MiB: {}]",
                shortened(&lost.join(", "))
            );
        }
        self.files = kept;
        if body.trim().is_empty() {
            body = "(no text)".to_owned();
        }
        (body, Some(shortened(&old)).filter(|it| !it.trim().is_empty()))
    }
}

fn origin(message: &Message, from: &str) -> Origin {
    let header = |name: &str| {
        let found = message.headers_raw().find(|it| it.0.eq_ignore_ascii_case(name));
        found.map(|it| it.1.trim().to_lowercase())
    };
    let (automatic, precedence) =
        (header("auto-submitted"), header("precedence").unwrap_or_default());
    let is_bounce = header("return-path").is_some_and(|it| it == "<>")
        || message.is_content_type("multipart", "report")
        || from.to_lowercase().starts_with("mailer-daemon");
    if Pass::all_in(message.message_id().unwrap_or_default()).next().is_some() {
        Origin::Ourselves
    } else if is_bounce
        || automatic.as_ref().is_some_and(|it| it.starts_with("auto-replied"))
        || precedence == "auto_reply"
        || header("x-autoreply").or(header("x-autorespond")).is_some()
    {
        Origin::AutoReply
    } else if automatic.is_some_and(|it| !it.starts_with("no"))
        || ["bulk", "junk", "list"].contains(&&*precedence)
    {
        Origin::Bulk
    } else {
        Origin::Person
    }
}

fn text(message: &Message) -> (String, Option<String>) {
    let clean = |text: &str| Pass::removed_from(&text.replace("\r\n", "\n").replace('\0', ""));
    let (mut parts, mut history) = (Vec::new(), None);
    for part in message.text_bodies() {
        match &part.body {
            PartType::Text(text) => parts.push(clean(text)),
            PartType::Html(html) => {
                let marks = [
                    "<div class=\"gmail_quote",
                    "<div id=\"divRplyFwdMsg",
                    "<blockquote type=\"cite",
                ];
                let cut = marks.iter().filter_map(|it| html.find(it)).min().unwrap_or(html.len());
                // The converter breaks lines only at `br` and `p`.
                let plain = |html: &str| clean(&html_to_text(&html.replace("</div>", "<br>")));
                parts.push(plain(&html[..cut]));
                history = history.or(Some(plain(&html[cut..])));
            }
            _ => {}
        }
    }
    (parts.join("\n"), history)
}

fn files(message: &Message) -> Vec<Upload> {
    let files = message.attachments().map(|part| {
        let name =
            part.attachment_name().unwrap_or(if part.is_message() { "mail.eml" } else { "file" });
        let content = match std::str::from_utf8(part.contents()) {
            Ok(text) if part.is_message() || part.is_text() => {
                Pass::removed_from(text).into_bytes()
            }
            _ => part.contents().to_vec(),
        };
        Upload { name: name.to_owned(), content }
    });
    files.collect()
}
