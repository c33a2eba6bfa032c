//! The end of the `AdminComment` by which the agent knows a job that the prolog held. Users cannot
//! write that field.

use std::fmt;

use purser_domain::tres::AllocTres;

const OPENING: &str = "[waits for credit: billing=";
/// `job_submit.lua` writes this too.
const LOWERED: &str = "[until credit returns, moved from QOS ";
const NO_REQUEUE: &str = ", no-requeue";
const WCKEY: &str = ", wckey ";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    /// Of the start that was refused. A job that waits shows only what it asked for, which can be
    /// far less.
    pub billing: i64,
    pub tres: Option<AllocTres>,
    /// Holding a job takes `Requeue=1`, so the owner's choice is put back on release.
    pub may_requeue: bool,
    /// It may name the project, and `squeue` is not asked for it.
    pub wckey: Option<String>,
}

impl Mark {
    pub fn find(admin_comment: &str) -> Option<Self> {
        let inside = admin_comment.rsplit_once(OPENING)?.1.strip_suffix(']')?;
        let (inside, wckey) = inside
            .split_once(WCKEY)
            .map_or((inside, None), |halves| (halves.0, Some(halves.1.to_owned())));
        let size = inside.strip_suffix(NO_REQUEUE);
        let (billing, tres) =
            size.unwrap_or(inside).split_once(',').unwrap_or((size.unwrap_or(inside), ""));
        Some(Self {
            billing: billing.parse().ok()?,
            tres: AllocTres::parse(tres),
            may_requeue: size.is_none(),
            wckey,
        })
    }

    pub fn requeue_setting(&self) -> &'static str {
        if self.may_requeue { "Requeue=1" } else { "Requeue=0" }
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tres = self.tres.as_ref().map(|tres| format!(",{}", tres.as_str())).unwrap_or_default();
        write!(
            f,
            "{OPENING}{}{tres}{}{}]",
            self.billing,
            if self.may_requeue { "" } else { NO_REQUEUE },
            self.wckey.as_ref().map(|key| format!("{WCKEY}{key}")).unwrap_or_default()
        )
    }
}

/// The part of the `AdminComment` by which the agent knows a job that a ladder has moved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lowered {
    pub from: String,
    pub to: String,
}

impl Lowered {
    pub fn find(admin_comment: &str) -> Option<Self> {
        let (from, to) =
            admin_comment.split_once(LOWERED)?.1.split_once(']')?.0.split_once(" to ")?;
        Some(Self { from: from.to_owned(), to: to.to_owned() })
    }

    /// A refusal's words stay first, and its mark last.
    pub fn added_to(&self, comment: &str) -> String {
        let (before, after) = comment.split_at(comment.rfind(OPENING).unwrap_or(comment.len()));
        format!("{} {self} {after}", before.trim_end()).trim().to_owned()
    }

    pub fn removed_from(&self, comment: &str) -> String {
        comment.replace(&format!("{self} "), "").replace(&self.to_string(), "").trim().to_owned()
    }

    /// Carries any such part of an old comment over to a new one.
    pub fn kept(old: Option<&str>, new: String) -> String {
        old.and_then(Self::find).map_or(new.clone(), |lowered| lowered.added_to(&new))
    }
}

impl fmt::Display for Lowered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{LOWERED}{} to {}]", self.from, self.to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_is_read_back_from_the_end_of_a_comment() {
        for may_requeue in [true, false] {
            let mark = Mark {
                billing: 64,
                tres: AllocTres::parse("cpu=4,node=1").filter(|_| may_requeue),
                may_requeue,
                wckey: (!may_requeue).then(|| "astro".to_owned()),
            };
            assert_eq!(Mark::find(&format!("Too little: 1 < 2 {mark}")), Some(mark.clone()));
            let (lowered, comment) =
                (Lowered { from: "normal".into(), to: "low".into() }, format!("Too little {mark}"));
            let both = lowered.added_to(&comment);
            assert_eq!(
                (Mark::find(&both), Lowered::find(&both)),
                (Some(mark.clone()), Some(lowered.clone()))
            );
            assert_eq!(lowered.removed_from(&both), comment);
            assert_eq!(Mark::find(&format!("{mark} and held for another reason")), None);
        }
    }
}
