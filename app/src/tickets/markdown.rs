//! Renders users' Markdown as sanitized HTML, which runs no script and loads nothing.

use std::sync::LazyLock;

use leptos::prelude::*;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeStream, html};

/// The deepest nesting allowed. Sanitizing takes time that is quadratic in the depth.
const MAX_DEPTH: usize = 40;
const MAX_CELLS: usize = 10_000;
/// The bytes of HTML allowed on top of the text. Sanitizing takes a hundred times as much memory.
const MARKUP_OF_A_TEXT: usize = 256 * 1024;
const MARKUP_OF_A_PAGE: usize = 1024 * 1024;

static CLEANER: LazyLock<ammonia::Builder> = LazyLock::new(|| {
    let mut cleaner = ammonia::Builder::default();
    cleaner
        .rm_tags(["img"])
        .url_schemes(["http", "https", "mailto"].into())
        .link_rel(Some("noopener noreferrer nofollow"));
    cleaner
});

/// Renders the texts of one page. What would take too much markup is shown as plain text.
pub struct Renderer {
    room: usize,
}

impl Default for Renderer {
    fn default() -> Self {
        Self { room: MARKUP_OF_A_PAGE }
    }
}

impl Renderer {
    pub fn markdown(&mut self, text: &str) -> AnyView {
        match self.html(text, parsed) {
            Some(html) => view! { <div class="prose" inner_html=html></div> }.into_any(),
            None => view! { <div class="prose"><pre>{text.to_owned()}</pre></div> }.into_any(),
        }
    }

    /// A mail's text as it is, with its web addresses as links.
    pub fn mailed(&mut self, text: &str) -> AnyView {
        match self.html(text, |text| Some(linked(text))) {
            Some(html) => view! { <p class="mailed" inner_html=html></p> }.into_any(),
            None => view! { <p class="mailed">{text.to_owned()}</p> }.into_any(),
        }
    }

    fn html(&mut self, text: &str, read: fn(&str) -> Option<Vec<Event<'_>>>) -> Option<String> {
        let allowed = Some(self.room.min(MARKUP_OF_A_TEXT)).filter(|bytes| *bytes > 0)?;
        let (text, mut raw) = (text.replace("\r\n", "\n").replace('\r', "\n"), String::new());
        html::push_html(&mut raw, read(&text)?.into_iter());
        let markup = raw.len().saturating_sub(text.len());
        self.room -= markup.min(allowed);
        (markup <= allowed).then(|| CLEANER.clean(&raw).to_string())
    }
}

/// An upper bound on table cells. It is checked first, as the parser pads all short rows up front.
fn cells_in(text: &str) -> usize {
    let (mut cells, mut columns) = (0, 0);
    for line in text.lines() {
        if line.trim_matches([' ', '\t']).is_empty() {
            columns = 0;
        } else if line.contains('|') && line.contains('-') && !line.contains(char::is_alphanumeric)
        {
            columns = columns.max(line.split('|').filter(|cell| cell.contains('-')).count());
        }
        cells += columns;
    }
    cells
}

fn linked(mut text: &str) -> Vec<Event<'static>> {
    let (mut events, words) = (Vec::new(), |text: &str| Event::Text(text.to_owned().into()));
    let is_start = |rest: &str| rest.starts_with("https://") || rest.starts_with("http://");
    while let Some(start) =
        text.match_indices("http").map(|found| found.0).find(|at| is_start(&text[*at..]))
    {
        let mut rest = text[start..].split(|c: char| c.is_whitespace() || "<>\"'()[]".contains(c));
        let address = rest.next().unwrap_or_default().trim_end_matches(['.', ',', ';', '!', '?']);
        let (link_type, dest_url) = (LinkType::Autolink, address.to_owned().into());
        let link = Tag::Link { link_type, dest_url, title: "".into(), id: "".into() };
        events.extend([
            words(&text[..start]),
            Event::Start(link),
            words(address),
            Event::End(TagEnd::Link),
        ]);
        text = &text[start + address.len()..];
    }
    events.push(words(text));
    events
}

fn parsed(text: &str) -> Option<Vec<Event<'_>>> {
    // Each cell that was really typed takes a character, so any more are padding.
    if cells_in(text) > MAX_CELLS.min(text.len()) {
        return None;
    }
    // For each open tag, whether it is code or a link.
    let (mut events, mut open) = (Vec::new(), Vec::new());
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    for event in TextMergeStream::new(Parser::new_ext(text, options)) {
        match &event {
            Event::Start(_) if open.len() == MAX_DEPTH => return None,
            Event::Start(tag) => {
                open.push(matches!(tag, Tag::CodeBlock(_) | Tag::Link { .. } | Tag::Image { .. }))
            }
            Event::End(_) => _ = open.pop(),
            _ => {}
        }
        match event {
            Event::Text(text) if !open.contains(&true) => events.extend(linked(&text)),
            // HTML such as `<jobid>` stays text, and line breaks stay, since people paste logs.
            Event::Html(text) => events.extend([Event::Text(text), Event::HardBreak]),
            Event::InlineHtml(text) => events.push(Event::Text(text)),
            Event::SoftBreak => events.push(Event::HardBreak),
            Event::Start(Tag::HtmlBlock) => events.push(Event::Start(Tag::Paragraph)),
            Event::End(TagEnd::HtmlBlock) => events.push(Event::End(TagEnd::Paragraph)),
            // Headings become bold text, so that they do not change the page's outline.
            Event::Start(Tag::Heading { .. }) => {
                events.extend([Tag::Paragraph, Tag::Strong].map(Event::Start))
            }
            Event::End(TagEnd::Heading(_)) => {
                events.extend([TagEnd::Strong, TagEnd::Paragraph].map(Event::End))
            }
            // Images become links, so that nothing loads from elsewhere.
            Event::Start(Tag::Image { link_type, dest_url, title, id }) => {
                events.push(Event::Start(Tag::Link { link_type, dest_url, title, id }));
            }
            Event::End(TagEnd::Image) => events.push(Event::End(TagEnd::Link)),
            other => events.push(other),
        }
    }
    Some(events)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn to_html(text: &str) -> Option<String> {
        Renderer::default().html(text, parsed)
    }

    fn table(columns: usize, row: &str, rows: usize) -> String {
        format!("{}|\n{}|\n{}\n", "|a".repeat(columns), "|-".repeat(columns), row.repeat(rows))
    }

    #[test]
    fn a_table_with_too_many_cells_is_not_parsed() {
        assert_eq!(to_html(&table(3, "|a|b|c|\n", 2000)).unwrap().matches("<td>").count(), 6000);
        assert_eq!(to_html(&table(3, "x\n", 2)).unwrap().matches("<td>").count(), 6);
        let quoted =
            String::from_iter(table(90, "x\n", 90).lines().map(|line| format!("> {line}\n")));
        for text in [
            table(1000, "x\n", 22_000),
            table(362, "x\n", 720).repeat(17),
            table(90, "x\r", 90),
            quoted,
        ] {
            assert_eq!(to_html(&text), None, "{}", text.len());
        }
    }

    #[test]
    fn the_markup_of_a_text_and_of_a_page_is_bounded() {
        let repeated = format!("[a]: https://a.test/{}\n\n{}", "&".repeat(300), "[a] ".repeat(300));
        assert_eq!(to_html(&repeated), None);
        let (mut page, list) = (Renderer::default(), "- *a*\n".repeat(8000));
        let rendered = (0..40).filter_map(|_| page.html(&list, parsed));
        assert!(
            (1..2 * MARKUP_OF_A_PAGE).contains(&rendered.map(|html| html.len()).sum::<usize>())
        );
    }

    #[test]
    fn code_is_kept_and_nothing_runs_or_loads() {
        let html = to_html("```sh\nsrun <a>\n```\n\n<script>x</script>\n\n[a](javascript:x) ![b](https://e.test/i) <i>").unwrap();
        assert!(html.contains("<pre><code>srun &lt;a&gt;\n</code></pre>"), "{html}");
        assert!(
            html.contains("&lt;script&gt;x")
                && html.contains("&lt;i&gt;")
                && html.contains("href=\"https://e.test/i\""),
            "{html}"
        );
        assert!(!html.contains("javascript") && !html.contains("<img"), "{html}");
        assert_eq!(to_html(&">".repeat(1000)), None);
    }

    #[test]
    fn a_bare_address_is_a_link_except_in_code() {
        let html = to_html("See https://a.test/b_c?d&e.\n\n    curl https://a.test").unwrap();
        assert_eq!(html.matches("<a ").count(), 1, "{html}");
        assert!(html.contains("href=\"https://a.test/b_c?d&amp;e\""), "{html}");
    }
}
