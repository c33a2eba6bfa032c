//! Parses a job's dependencies, such as `afterok:12:13_4(unfulfilled),singleton?afterany:14+5`.

use crate::script::values::split_number;

pub struct Condition<'a> {
    /// Such as `afterok` or `singleton`.
    pub kind: &'a str,
    /// Each job's id, with its word as written: `13` and `13_4(unfulfilled)`.
    pub jobs: Vec<(i64, &'a str)>,
}

/// The conditions of each alternative. A job starts once all conditions of one of them hold.
pub fn alternatives(list: &str) -> impl Iterator<Item = impl Iterator<Item = Condition<'_>>> {
    list.split('?').map(|alternative| alternative.split(',').map(condition))
}

/// Every job that the list names.
pub fn job_ids(list: &str) -> impl Iterator<Item = i64> {
    alternatives(list).flatten().flat_map(|condition| condition.jobs).map(|(id, _)| id)
}

fn condition(text: &str) -> Condition<'_> {
    let first = text.split([':', '(']).next().unwrap_or_default();
    // Slurm reads a bare id as `afterany`.
    let kind = if first.starts_with(|c: char| c.is_ascii_digit()) { "afterany" } else { first };
    let jobs = text.split(':').filter_map(|word| Some((split_number(word).0.parse().ok()?, word)));
    Condition { kind, jobs: jobs.collect() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_what_sbatch_takes_and_what_squeue_prints() {
        let list = "afterok:12:13_4(unfulfilled),singleton(unfulfilled),7?after:14+5";
        let first = super::alternatives(list).next().unwrap();
        assert_eq!(Vec::from_iter(first.map(|c| c.kind)), ["afterok", "singleton", "afterany"]);
        assert_eq!(Vec::from_iter(super::job_ids(list)), [12, 13, 7, 14]);
    }
}
