//! Converts an HTML-only mail to plain text, keeping its lines, quotes and links.

use std::cell::RefCell;

use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{
    BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer,
};

/// The HTML budget of one mail. A tag's attributes take quadratic time, so more is read crudely.
pub const MAX_BYTES: usize = 256 * 1024;
const MAX_QUOTE_MARKS: usize = 8;

/// `room` is what is left of [`MAX_BYTES`].
pub fn to_text(html: &str, room: &mut usize) -> String {
    if html.len() > *room {
        return mail_parser::decoders::html::html_to_text(&html.replace("</div>", "<br>"));
    }
    *room -= html.len();
    let (tokenizer, input) =
        (Tokenizer::new(Sink::default(), Default::default()), BufferQueue::default());
    input.push_back(html.into());
    _ = tokenizer.feed(&input);
    tokenizer.end();
    tokenizer.sink.0.take().text
}

#[derive(Default)]
struct Sink(RefCell<Writer>);

impl TokenSink for Sink {
    type Handle = ();

    fn process_token(&self, token: Token, _: u64) -> TokenSinkResult<()> {
        let writer = &mut *self.0.borrow_mut();
        match token {
            Token::CharacterTokens(text) if !writer.is_hidden => writer.write(&text),
            Token::TagToken(tag) => {
                writer.handle_tag(&tag);
                if writer.is_hidden {
                    return TokenSinkResult::RawData(RawKind::Rawtext);
                }
            }
            Token::EOFToken => writer.end_block(),
            _ => {}
        }
        TokenSinkResult::Continue
    }
}

#[derive(Default)]
struct Writer {
    text: String,
    line: String,
    quotes: usize,
    link: Option<String>,
    keeps_spaces: bool,
    is_hidden: bool,
}

impl Writer {
    fn write(&mut self, text: &str) {
        for letter in text.chars() {
            match letter {
                '\n' if self.keeps_spaces => self.end_line(),
                _ if self.keeps_spaces || !letter.is_ascii_whitespace() => self.line.push(letter),
                _ if self.line.is_empty() || self.line.ends_with(' ') => {}
                _ => self.line.push(' '),
            }
        }
    }

    fn end_line(&mut self) {
        let line = "> ".repeat(self.quotes.min(MAX_QUOTE_MARKS)) + &std::mem::take(&mut self.line);
        self.text.extend([line.trim_end(), "\n"]);
    }

    fn end_block(&mut self) {
        if !self.line.is_empty() {
            self.end_line();
        }
    }

    fn handle_tag(&mut self, tag: &Tag) {
        let (name, opens) = (&*tag.name, tag.kind == TagKind::StartTag);
        let blocks =
            ["div", "p", "pre", "blockquote", "ul", "ol", "li", "tr", "hr", "h1", "h2", "h3"];
        if blocks.contains(&name) {
            self.end_block();
        }
        match (name, opens) {
            ("br", _) => self.end_line(),
            ("hr", true) => {
                self.write(&"_".repeat(32));
                self.end_line();
            }
            ("li", true) => self.write("- "),
            ("td" | "th", false) => self.write(" "),
            ("pre", _) => self.keeps_spaces = opens,
            ("style" | "script" | "title", _) => self.is_hidden = opens && !tag.self_closing,
            ("blockquote", true) => self.quotes += 1,
            ("blockquote", false) => self.quotes = self.quotes.saturating_sub(1),
            ("a", true) => {
                let target = tag.attrs.iter().find(|attribute| &*attribute.name.local == "href");
                self.link =
                    target.map(|href| href.value.to_string()).filter(|url| url.starts_with("http"));
            }
            ("a", false) => {
                let is_shown = |url: &String| {
                    self.line.trim_end_matches([' ', '/']).ends_with(url.trim_end_matches('/'))
                };
                if let Some(link) = self.link.take().filter(|url| !is_shown(url)) {
                    self.write(&format!(" <{link}>"));
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_code_links_and_quotes_survive() {
        let html = "<head><title>T</title><style>a > b { x: '<p>' }</style></head>\
            a &lt;\n b<br class=\"\">c<div><br></div><pre>if x:\n  y</pre><ul><li>One<li>Two</ul>\
            <a href='https://a.test/log'>Log</a> <a href='https://a.test/'>https://a.test</a>\
            <table><tr><td>1</td><td>2</td></tr></table><blockquote type=cite>Old</blockquote>";
        let text = "a < b\nc\n\nif x:\n  y\n- One\n- Two\nLog <https://a.test/log> https://a.test\n1 2\n> Old\n";
        let mut room = html.len() + 9;
        assert_eq!((&*to_text(html, &mut room), room), (text, 9));
    }
}
