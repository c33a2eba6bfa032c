//! People's Markdown as HTML that can do nothing but be read.

use std::sync::LazyLock;

use leptos::prelude::*;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeStream, html};

/// Cleaning takes time by the square of the depth.
const MAX_DEPTH: usize = 40;

static CLEANER: LazyLock<ammonia::Builder> = LazyLock::new(|| {
    let mut cleaner = ammonia::Builder::default();
    cleaner
        .rm_tags(["img"])
        .url_schemes(["http", "https", "mailto"].into())
        .link_rel(Some("noopener noreferrer nofollow"));
    cleaner
});

pub fn view(text: &str) -> AnyView {
    match to_html(text) {
        Some(html) => view! { <div class="prose" inner_html=html></div> }.into_any(),
        None => view! { <pre>{text.to_owned()}</pre> }.into_any(),
    }
}

/// A mail's text as it is, with its web addresses as links.
pub fn plain(text: &str) -> AnyView {
    view! { <p class="mailed" inner_html=cleaned(linked(text))></p> }.into_any()
}

fn linked(mut text: &str) -> Vec<Event<'static>> {
    let (mut events, words) = (Vec::new(), |it: &str| Event::Text(it.to_owned().into()));
    let is_start = |rest: &str| rest.starts_with("https://") || rest.starts_with("http://");
    while let Some(start) =
        text.match_indices("http").map(|it| it.0).find(|at| is_start(&text[*at..]))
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

fn cleaned(events: Vec<Event>) -> String {
    let mut raw = String::new();
    html::push_html(&mut raw, events.into_iter());
    CLEANER.clean(&raw).to_string()
}

fn to_html(text: &str) -> Option<String> {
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
            // `<jobid>` is a word of the writer's, and their lines are those of a log as often as not.
            Event::Html(text) => events.extend([Event::Text(text), Event::HardBreak]),
            Event::InlineHtml(text) => events.push(Event::Text(text)),
            Event::SoftBreak => events.push(Event::HardBreak),
            Event::Start(Tag::HtmlBlock) => events.push(Event::Start(Tag::Paragraph)),
            Event::End(TagEnd::HtmlBlock) => events.push(Event::End(TagEnd::Paragraph)),
            // The page's outline is the portal's.
            Event::Start(Tag::Heading { .. }) => {
                events.extend([Tag::Paragraph, Tag::Strong].map(Event::Start))
            }
            Event::End(TagEnd::Heading(_)) => {
                events.extend([TagEnd::Strong, TagEnd::Paragraph].map(Event::End))
            }
            // Nothing loads from elsewhere.
            Event::Start(Tag::Image { link_type, dest_url, title, id }) => {
                events.push(Event::Start(Tag::Link { link_type, dest_url, title, id }));
            }
            Event::End(TagEnd::Image) => events.push(Event::End(TagEnd::Link)),
            other => events.push(other),
        }
    }
    Some(cleaned(events))
}

#[cfg(test)]
mod tests {
    use super::*;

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
