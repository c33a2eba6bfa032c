//! Tells from a mail's headers whether a person, a mailing list or a program sent it.

use mail_parser::{Address, HeaderForm, Message, MimeHeaders};

use crate::one_line;
use crate::reply_tokens::ReplyToken;

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Person,
    /// A person, through a mailing list.
    List,
    /// A program. Its mail may be a question, but must get no automatic answer.
    Program,
    /// An out-of-office reply or a bounce.
    AutoReply,
    /// One of the portal's own letters.
    Ourselves,
}

fn header(message: &Message, name: &str) -> Option<String> {
    let found = message.headers_raw().find(|header| header.0.eq_ignore_ascii_case(name));
    found.map(|header| header.1.trim().to_lowercase())
}

pub fn addresses(list: Option<&Address>) -> Vec<String> {
    let all = list.into_iter().flat_map(|list| list.iter());
    all.filter_map(|entry| Some(one_line(entry.address()?).to_lowercase())).collect()
}

/// Finds the writer's address. A mailing list puts its own in From to satisfy DMARC, and an answer
/// must not go to all its members. The writer that it names is as unverified as a From.
pub fn sender(message: &Message) -> String {
    let from = addresses(message.from()).into_iter().next().unwrap_or_default();
    let list = header(message, "list-post").unwrap_or_default();
    if !list.contains(&format!("<mailto:{from}>")) {
        return from;
    }
    let original = message.headers().iter().map(|header| header.name());
    let original = original.filter(|name| name.eq_ignore_ascii_case("x-original-from")).take(1);
    let original = original.flat_map(|name| message.header_as(name, HeaderForm::Addresses));
    let mut named = original.flat_map(|header| addresses(header.as_address()));
    let others = [addresses(message.reply_to()), addresses(message.cc())].concat();
    named.next().or(others.into_iter().find(|other| *other != from)).unwrap_or(from)
}

pub fn is_bounce(message: &Message) -> bool {
    header(message, "return-path").is_some_and(|path| path == "<>")
        || message.is_content_type("multipart", "report")
        || sender(message).starts_with("mailer-daemon")
}

pub fn of(message: &Message, answers_us: bool) -> Origin {
    let has = |name| header(message, name).is_some();
    let automatic = header(message, "auto-submitted").filter(|kind| !kind.starts_with("no"));
    let precedence = header(message, "precedence").unwrap_or_default();
    // Exchange calls its out-of-office replies auto-generated, as any program's mail is.
    let says_so =
        automatic.as_ref().is_some_and(|kind| answers_us || kind.starts_with("auto-replied"));
    if ReplyToken::all_in(message.message_id().unwrap_or_default()).next().is_some() {
        Origin::Ourselves
    } else if says_so
        || is_bounce(message)
        || precedence == "auto_reply"
        || has("x-autoreply")
        || has("x-autorespond")
    {
        Origin::AutoReply
    } else if automatic.is_none() && (precedence == "list" || has("list-post")) {
        Origin::List
    } else if automatic.is_some() || ["bulk", "junk"].contains(&&*precedence) {
        Origin::Program
    } else {
        Origin::Person
    }
}
