//! People's Markdown as HTML that can do nothing but be read.

use std::sync::LazyLock;

use leptos::prelude::*;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, html};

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

fn to_html(text: &str) -> Option<String> {
    let (mut events, mut depth) = (Vec::new(), 0);
    for event in Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Start(_) if depth == MAX_DEPTH => return None,
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
        match event {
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
    let mut raw = String::new();
    html::push_html(&mut raw, events.into_iter());
    Some(CLEANER.clean(&raw).to_string())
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
}
