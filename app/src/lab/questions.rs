//! The five questions that managers bring to the lab. Each is a fold of the experiment's form.

use leptos::prelude::*;

use crate::ui::layout::Tone;
use crate::ui::needs::{self, Need};
use crate::web::rendering;

pub struct Topic {
    key: &'static str,
    question: &'static str,
    example: &'static str,
    /// The form's fields that ask it.
    fields: &'static [&'static str],
}

pub const NODES: Topic = Topic {
    key: "nodes",
    question: "What if we had more nodes, or fewer?",
    example: "A purchase, or a rack that is retired",
    fields: &["nodes"],
};
pub const MAINTENANCE: Topic = Topic {
    key: "maintenance",
    question: "What would a maintenance stop cost?",
    example: "How long jobs would wait before and after it",
    fields: &["maintenance", "maintenance_end", "maintenance_partition", "maintenance_nodes"],
};
pub const RESERVATION: Topic = Topic {
    key: "reservation",
    question: "Who waits if we reserve nodes?",
    example: "For a course, or for an experiment's beam time",
    fields: &["reservations", "reservation_end", "reservation_partition", "reservation_nodes"],
};
pub const LIMITS: Topic = Topic {
    key: "limits",
    question: "Would shorter time limits help?",
    example: "A lower maximum, or users who ask for what they need",
    fields: &["max_time_minutes", "limit_percent"],
};
pub const ORDER: Topic = Topic {
    key: "order",
    question: "What if the queue had other rules?",
    example: "Fair share, or a limit on each user's jobs",
    fields: &["policy", "settings"],
};

impl Topic {
    /// It is open if it was chosen, has a value to start with, or was filled in and sent back.
    pub fn fold(&self, has_a_default: bool, fields: impl IntoAny) -> AnyView {
        let request = rendering();
        let sent = request.returned().into_iter().flat_map(|form| &form.values);
        let is_open = has_a_default
            || request.value("ask") == Some(self.key)
            || sent.into_iter().any(|(name, _)| self.fields.contains(&&**name));
        view! {
            <details class="question" open=is_open>
                <summary>{self.question}</summary>
                <div>{fields.into_any()}</div>
            </details>
        }
        .into_any()
    }
}

pub fn links() -> AnyView {
    needs::list([NODES, MAINTENANCE, RESERVATION, LIMITS, ORDER].map(|topic| Need {
        tone: Tone::Busy,
        what: topic.question.to_owned(),
        detail: topic.example.to_owned(),
        action: "Try it",
        address: format!("/lab/new?ask={}", topic.key),
    }))
}
