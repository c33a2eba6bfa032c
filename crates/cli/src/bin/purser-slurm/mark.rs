//! The end of the `AdminComment` by which the agent knows a job that the prolog held. Users cannot
//! write that field.

use std::fmt;

const OPENING: &str = "[waits for credit: billing=";
const NO_REQUEUE: &str = ", no-requeue";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    /// Of the start that was refused. A job that waits shows only what it asked for, which can be
    /// far less.
    pub billing: i64,
    /// Holding a job takes `Requeue=1`, so the owner's choice is put back on release.
    pub may_requeue: bool,
}

impl Mark {
    pub fn find(admin_comment: &str) -> Option<Self> {
        let inside = admin_comment.rsplit_once(OPENING)?.1.strip_suffix(']')?;
        let billing = inside.strip_suffix(NO_REQUEUE);
        Some(Self {
            billing: billing.unwrap_or(inside).parse().ok()?,
            may_requeue: billing.is_none(),
        })
    }

    pub fn requeue_setting(self) -> &'static str {
        if self.may_requeue { "Requeue=1" } else { "Requeue=0" }
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{OPENING}{}{}]", self.billing, if self.may_requeue { "" } else { NO_REQUEUE })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_is_read_back_from_the_end_of_a_comment() {
        for may_requeue in [true, false] {
            let mark = Mark { billing: 64, may_requeue };
            assert_eq!(Mark::find(&format!("Too little: 1 < 2 {mark}")), Some(mark));
            assert_eq!(Mark::find(&format!("{mark} and held for another reason")), None);
        }
    }
}
