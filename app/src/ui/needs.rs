//! A list of what needs the reader, each thing with its action.

use leptos::prelude::*;
use purser_domain::amount::grouped;
use purser_service::why::troubles::{Trouble, TroubleKind};

use super::findings::prose;
use super::layout::{Card, Tone};

pub struct Need {
    pub tone: Tone,
    pub what: String,
    /// Text between backticks is code.
    pub detail: String,
    pub action: &'static str,
    pub address: String,
}

impl Need {
    pub fn of_trouble(trouble: &Trouble) -> Self {
        let (jobs, such_as) = match trouble.jobs {
            ..=1 => (format!("Job {}", trouble.job), String::new()),
            jobs => (format!("{} jobs", grouped(jobs)), format!(" · {}", trouble.job)),
        };
        let (tone, fate, action) = match trouble.kind {
            TroubleKind::NeverStarts => (Tone::Bad, "will never start", "Fix it"),
            TroubleKind::Refused if trouble.jobs > 1 => (Tone::Bad, "were refused", "See why"),
            TroubleKind::Refused => (Tone::Bad, "was refused", "See why"),
            TroubleKind::Died => (Tone::Warn, "died", "See why"),
        };
        let name = trouble
            .name
            .as_ref()
            .map(|name| format!(" · {}", name.replace('`', "'")))
            .unwrap_or_default();
        Self {
            tone,
            what: format!("{jobs} {fate}"),
            detail: format!("{}{name}{such_as}", trouble.cause.title()),
            action,
            address: trouble.path.clone(),
        }
    }

    fn view(self) -> AnyView {
        view! {
            <li class=self.tone.class()>
                <a href=self.address>
                    <span><strong>{self.what}</strong><small>{prose(&self.detail)}</small></span>
                    <span class="action">{self.action}</span>
                </a>
            </li>
        }
        .into_any()
    }
}

pub fn list(needs: impl IntoIterator<Item = Need>) -> AnyView {
    view! { <ul class="needs">{needs.into_iter().map(Need::view).collect_view()}</ul> }.into_any()
}

/// All but the `first` few are folded away, so that one long list does not push the others off the screen.
pub fn folded(mut needs: Vec<Need>, first: usize, empty: &'static str) -> AnyView {
    if needs.is_empty() {
        return view! { <p class="empty">{empty}</p> }.into_any();
    }
    let rest = needs.split_off(if needs.len() > first + 1 { first } else { needs.len() });
    let rest = (!rest.is_empty()).then(|| view! { <details><summary>{format!("{} more", rest.len())}</summary>{list(rest)}</details> });
    (list(needs), rest).into_any()
}

pub fn card(title: &'static str, more: AnyView, needs: Vec<Need>, empty: &'static str) -> AnyView {
    let needs = folded(needs, 4, empty);
    view! { <Card title more>{needs}</Card> }.into_any()
}
