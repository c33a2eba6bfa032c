//! Parses job ids, states and durations.

use purser_domain::JobState;
use purser_domain::tres::whole_number;

#[derive(Clone, Copy, PartialEq)]
pub enum JobId {
    Plain(i64),
    /// An array task or a component, whose number is not its raw id.
    Part,
    /// Unstarted array tasks; how many is unknown if `sacct` shortened the list.
    Range(Option<u64>),
    Step,
}

pub fn job_id(text: &str) -> Option<JobId> {
    let (number, rest) = split_digits(text);
    let number = whole_number(number).filter(|id| *id <= i64::from(u32::MAX))?;
    if let Some(tasks) = rest.strip_prefix("_[") {
        return task_range(tasks).map(JobId::Range);
    }
    let (id, rest) = match rest.strip_prefix(['_', '+']).map(split_digits) {
        Some((index, rest)) => (whole_number(index).map(|_| JobId::Part)?, rest),
        None => (JobId::Plain(number), rest),
    };
    let Some(step) = rest.strip_prefix('.') else { return rest.is_empty().then_some(id) };
    let is_step = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'_';
    (!step.is_empty() && step.bytes().all(is_step)).then_some(JobId::Step)
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// Counts the tasks of `1,4-20:2%3]`.
fn task_range(text: &str) -> Option<Option<u64>> {
    if !text.bytes().all(|byte| byte.is_ascii_digit() || b",-:%.+]".contains(&byte)) {
        return None;
    }
    if text.contains("...") || text.ends_with('+') {
        return Some(None);
    }
    let list = text.strip_suffix(']')?.split('%').next()?;
    let total = list.split(',').try_fold(0_u64, |total, part| {
        let (span, step) = part.split_once(':').unwrap_or((part, "1"));
        let (first, last) = span.split_once('-').unwrap_or((span, span));
        let length = u64::try_from(whole_number(last)? - whole_number(first)?).ok()?;
        total.checked_add(length.checked_div(whole_number(step)?.unsigned_abs())? + 1)
    });
    total.map(Some)
}

/// Every name and code, with passing states mapped to the state that accounts for them.
const STATES: &[(&str, &str, JobState)] = &[
    ("COMPLETED", "CD", JobState::Completed),
    ("CANCELLED", "CA", JobState::Cancelled),
    ("FAILED", "F", JobState::Failed),
    ("TIMEOUT", "TO", JobState::Timeout),
    ("RUNNING", "R", JobState::Running),
    ("PENDING", "PD", JobState::Pending),
    ("OUT_OF_MEMORY", "OOM", JobState::OutOfMemory),
    ("NODE_FAIL", "NF", JobState::NodeFail),
    ("BOOT_FAIL", "BF", JobState::BootFail),
    ("PREEMPTED", "PR", JobState::Preempted),
    ("DEADLINE", "DL", JobState::Deadline),
    ("REQUEUED", "RQ", JobState::Requeued),
    ("RESIZING", "RS", JobState::Resizing),
    ("REVOKED", "RV", JobState::Revoked),
    ("SUSPENDED", "S", JobState::Suspended),
    ("STOPPED", "ST", JobState::Suspended),
    ("COMPLETING", "CG", JobState::Running),
    ("CONFIGURING", "CF", JobState::Running),
    ("SIGNALING", "SI", JobState::Running),
    ("STAGE_OUT", "SO", JobState::Running),
    ("REQUEUE_FED", "RF", JobState::Requeued),
    ("REQUEUE_HOLD", "RH", JobState::Requeued),
    // Requeued to start again at once. It has no code of its own.
    ("EXPEDITING", "PD", JobState::Requeued),
    ("SPECIAL_EXIT", "SE", JobState::Requeued),
    ("RESV_DEL_HOLD", "RD", JobState::Pending),
];

pub fn state(text: &str) -> Option<JobState> {
    let uncut = text.strip_suffix('+');
    let whole = uncut.unwrap_or(text);
    let (word, by) = whole.split_once(' ').unwrap_or((whole, ""));
    let is_canceller = |who: &str| !who.is_empty() && !who.contains([' ', ',', '\n']);
    if !(by.strip_prefix("by ").is_some_and(is_canceller) || "by ".starts_with(by)) {
        return None;
    }
    let mut matching = STATES.iter().filter(|(name, code, _)| match uncut {
        Some(_) => name.starts_with(word),
        None => name.eq_ignore_ascii_case(word) || *code == word,
    });
    let state = matching.next()?.2;
    (uncut.is_none() || matching.all(|other| other.2 == state)).then_some(state)
}

pub fn is_spelled_out_state(text: &str) -> bool {
    text.len() > "OOM".len() && state(text).is_some()
}

/// A word that stands where a number has no value.
pub fn is_placeholder(text: &str) -> bool {
    ["UNLIMITED", "Partition_Limit", "INVALID", "INFINITE", "NOT_SET", "Unknown", "None", "N/A"]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(text))
}

/// `[days-][hours:]minutes:seconds[.fraction]` or `days-hours[:minutes]`, in whole seconds.
pub fn seconds(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    whole_number(fraction)?;
    // Only as `sacct` prints it, since this also tells which column a value belongs to.
    let is_sixtieths = |part: &str| part.len() == 2 && part < "60";
    let is_printed = whole.contains([':', '-'])
        && whole.split('-').all(|part| !part.is_empty())
        && whole.split(':').skip(1).all(is_sixtieths);
    purser_domain::duration::slurm_seconds(whole).filter(|_| is_printed)
}
