//! What Slurm, shells and common programs print, and what it means. To teach the explainer a
//! message, add its words to an entry here, or add an entry.

pub mod limits;
pub mod reasons;
pub mod running;
pub mod submission;

use purser_domain::why::{Cause, Severity};

use crate::clue::{Clue, Weight};

pub struct Entry {
    pub rule: &'static str,
    cause: Cause,
    weight: Weight,
    /// Matched as whole words, whatever the letter case, punctuation and line breaks. `*` is a gap
    /// of a few words.
    pub phrases: &'static [&'static str],
    message: &'static str,
    fix: &'static str,
    /// Other symptoms that follow from this one.
    explains: &'static [Cause],
    never_starts: bool,
    /// The job starts by itself, though its cause is otherwise an error.
    only_waits: bool,
}

const fn entry(
    rule: &'static str,
    cause: Cause,
    weight: Weight,
    phrases: &'static [&'static str],
    message: &'static str,
    fix: &'static str,
) -> Entry {
    Entry {
        rule,
        cause,
        weight,
        phrases,
        message,
        fix,
        explains: &[],
        never_starts: false,
        only_waits: false,
    }
}

impl Entry {
    const fn explaining(self, explains: &'static [Cause]) -> Self {
        Self { explains, ..self }
    }

    const fn never_starts(self) -> Self {
        Self { never_starts: true, ..self }
    }

    const fn only_waits(self) -> Self {
        Self { only_waits: true, ..self }
    }

    pub fn clue(&self) -> Clue {
        let clue = Clue::new(self.cause, self.rule, self.message, self.fix);
        let clue = clue.weight(self.weight).explaining(self.explains);
        let clue = if self.only_waits { clue.severity(Severity::Waiting) } else { clue };
        if self.never_starts { clue.never_starts() } else { clue }
    }
}

pub fn messages() -> impl Iterator<Item = &'static Entry> {
    submission::MESSAGES.iter().chain(running::MESSAGES)
}

/// The clue of a catalogue rule, for a symptom that was recognised without its phrases.
pub fn named(rule: &str) -> Clue {
    let mut all = messages().chain(reasons::REASONS);
    all.find(|entry| entry.rule == rule).expect("a rule of the catalogue").clue()
}
