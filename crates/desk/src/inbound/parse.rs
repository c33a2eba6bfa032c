//! Parses a raw mail. Nothing in it is trusted.

use mail_parser::parsers::fields::thread::thread_name;
use mail_parser::{Message, MessageParser};
use purser_domain::ticket::{MAX_BODY_CHARS, MAX_FILE_BYTES, MAX_FILES, MAX_SUBJECT_CHARS};
use purser_platform::upload::Upload;
use purser_platform::{Error, Result};
use sha2::{Digest, Sha256};

use super::origin::{self, Origin};
use super::quotes::Known;
use super::{flat, forwards, quotes, text};
use crate::one_line;
use crate::reply_tokens::ReplyToken;

const MAX_REFERENCES: usize = 50;
const MAX_COPIES: usize = 20;
/// Quotes and forwards are looked for line by line, and only this far.
const MAX_SCANNED_BYTES: usize = 1 << 20;
/// How many enclosed mails are tried as the forwarded one.
const MAX_ENCLOSED: usize = 3;

/// What a forwarder has added.
pub struct Cover {
    pub sender: String,
    pub text: String,
    pub files: Vec<Upload>,
}

pub struct Mail {
    /// Its Message-ID, or else a hash.
    pub id: String,
    pub sender: String,
    pub copies: Vec<String>,
    pub subject: String,
    pub origin: Origin,
    /// The reply tokens found in the mail, those of the reply address first.
    pub tokens: Vec<ReplyToken>,
    pub references: Vec<String>,
    pub files: Vec<Upload>,
    text: String,
    /// The text beyond [`MAX_SCANNED_BYTES`].
    overflow: String,
    /// The first enclosed mail, with its index among the files.
    enclosed: Option<(usize, Box<Mail>)>,
}

impl Mail {
    /// `recipient` is the envelope's, where the mail server tells it.
    pub fn parse(raw: &[u8], recipient: Option<&str>) -> Result<Self> {
        let unreadable =
            || Error::invalid("", "Send a whole mail with its headers, and an address in From");
        let raw = raw.strip_prefix("\u{feff}".as_bytes()).unwrap_or(raw);
        let raw = flat::flattened(raw)?;
        let message = MessageParser::default().parse(&raw).ok_or_else(unreadable)?;
        let mut mail =
            Self::read(&message, recipient.unwrap_or_default()).ok_or_else(unreadable)?;
        let parts = text::attachments(&message).into_iter().enumerate();
        let mut enclosed = parts.filter(|part| flat::is_enclosed(part.1)).take(MAX_ENCLOSED);
        mail.enclosed = enclosed.find_map(|(place, part)| {
            let raw = flat::flattened(part.contents()).ok()?;
            Some((place, Box::new(Self::read(&MessageParser::default().parse(&raw)?, "")?)))
        });
        Ok(mail)
    }

    fn read(message: &Message, recipient: &str) -> Option<Self> {
        let is_id = |id: &&str| {
            id.len() <= 500
                && id.bytes().all(|byte| byte.is_ascii_graphic() && !b"<>".contains(&byte))
        };
        let hash = || hex::encode(Sha256::digest(message.raw_message()));
        let ids = [message.in_reply_to(), message.references()]
            .map(|header| header.as_text_list().unwrap_or_default());
        let references =
            ids.into_iter().flat_map(|list| list.iter().rev()).map(|id| &**id).filter(is_id);
        let references: Vec<String> = references.take(MAX_REFERENCES).map(str::to_owned).collect();
        let addressed = ["to", "cc", "delivered-to", "x-original-to", "envelope-to"];
        let addressed =
            message.headers_raw().filter(|header| addressed.contains(&&*header.0.to_lowercase()));
        // A bounce names the letter only in the headers that it repeats.
        let returned = if origin::is_bounce(message) { message.raw_message() } else { &[] };
        let returned = String::from_utf8_lossy(returned);
        let marked = [recipient].into_iter().chain(addressed.map(|header| header.1));
        let marked = marked.chain(references.iter().map(String::as_str)).chain([&*returned]);
        let tokens = Vec::from_iter(marked.flat_map(ReplyToken::all_in).take(MAX_REFERENCES));

        let (sender, origin) = (origin::sender(message), origin::of(message, !tokens.is_empty()));
        let is_address = |text: &str| text.len() <= 254 && text.parse::<lettre::Address>().is_ok();
        if sender.len() > 254 || (origin != Origin::AutoReply && !is_address(&sender)) {
            return None;
        }
        let copies = origin::addresses(message.cc()).into_iter();
        let copies = copies.filter(|copy| is_address(copy) && *copy != sender).take(MAX_COPIES);
        let mut text = text::of(message);
        let overflow = text.split_off(text.floor_char_boundary(MAX_SCANNED_BYTES));
        Some(Self {
            id: message.message_id().filter(is_id).map_or_else(hash, str::to_owned),
            copies: copies.map(|copy| ReplyToken::removed_from(&copy)).collect(),
            sender,
            subject: one_line(message.subject().unwrap_or_default()),
            origin,
            tokens,
            references,
            files: text::files(message),
            text,
            overflow,
            enclosed: None,
        })
    }

    pub fn is_forward(&self) -> bool {
        self.enclosed.is_some() || forwards::is_one(&self.subject, &self.text)
    }

    /// Replaces this mail by the one it forwards, attached or inline, and returns the cover note.
    pub fn unwrap_forward(&mut self) -> Option<Cover> {
        if let Some((place, enclosed)) = self.enclosed.take() {
            let Self { sender, text, mut files, .. } = std::mem::replace(self, *enclosed);
            files.remove(place);
            files.retain(|file| file.content.len() <= MAX_FILE_BYTES);
            files.truncate(MAX_FILES);
            return Some(Cover { sender, text, files });
        }
        let inner = forwards::find(&self.text)?;
        self.subject = one_line(inner.subject.as_ref().unwrap_or(&self.subject));
        let sender = std::mem::replace(&mut self.sender, inner.sender);
        (self.text, self.copies) = (inner.text, Vec::new());
        // Mail programs list a forwarded mail in References, just like one that they answer.
        let is_no_letter = |id: &&String| ReplyToken::all_in(id).next().is_none();
        if let Some(original) = self.references.first().filter(is_no_letter).cloned() {
            self.references.retain(|id| *id != original);
            self.id = original;
        }
        Some(Cover { sender, text: inner.cover, files: Vec::new() })
    }

    pub fn title(&self) -> String {
        let title: String =
            ReplyToken::removed_from(&self.subject).chars().take(MAX_SUBJECT_CHARS).collect();
        if title.is_empty() { "(no subject)".to_owned() } else { title }
    }

    /// Hashes the mail so that two copies of one text match, however their lines are broken.
    pub fn fingerprint(&self) -> Vec<u8> {
        let hash = Sha256::new()
            .chain_update(thread_name(&self.subject))
            .chain_update(one_line(&self.text));
        let hash = hash.chain_update(&self.overflow);
        self.files
            .iter()
            .fold(hash, |hash, file| hash.chain_update(&file.content))
            .finalize()
            .to_vec()
    }

    /// Returns the body and the quoted history, cut to the limits. The body says what was cut.
    pub fn fit(&mut self, known: Option<&Known>) -> (String, Option<String>) {
        // What a first mail or a forward quotes is news to the desk: an error, often.
        let refers = !self.references.is_empty() || !self.tokens.is_empty();
        let is_reply = refers && !forwards::is_announced_by(&self.subject);
        let (new, old) =
            if is_reply { quotes::fold(&self.text, known) } else { (&*self.text, None) };
        let shortened = |text: &str| text.chars().take(MAX_BODY_CHARS).collect::<String>();
        let old = old.map(shortened);
        let mut body = shortened(new);
        if body.len() < new.len() {
            let mut whole = [new, if old.is_none() { &self.overflow } else { "" }].concat();
            body += match whole.len() > MAX_FILE_BYTES {
                true => "\n\n[The first 10 MiB of the text are attached.]",
                false => "\n\n[The whole text is attached.]",
            };
            whole.truncate(whole.floor_char_boundary(MAX_FILE_BYTES));
            self.files.insert(0, Upload { name: "mail.txt".to_owned(), content: whole.into() });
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
        (body, old)
    }
}
