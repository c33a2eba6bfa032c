//! Parses times, limits and switches as Slurm prints them.

use purser_domain::duration::parse_limit;
use purser_domain::tres;

use crate::settings::{Limits, Seconds};

/// Whether a value is Slurm's way of saying that a feature is off.
pub(super) fn is_off(value: &str) -> bool {
    let value = value.to_ascii_lowercase();
    let word = value.split_whitespace().next().unwrap_or_default();
    word.bytes().all(|byte| b"0:-".contains(&byte))
        || ["(null)", "n/a", "no", "none", "off", "unlimited"].contains(&word)
        || word.ends_with("/none")
        || word.ends_with("/default")
}

/// A bare number is minutes.
pub(super) fn time(value: &str) -> Option<Seconds> {
    if is_off(value) {
        return Some(Seconds(0));
    }
    let minutes = value.parse::<u32>().ok().map(i64::from).or_else(|| parse_limit(value))?;
    Some(Seconds(60 * minutes))
}

/// Parses a list such as `cpu=32,mem=16G,gres/gpu=2`. `others` gets the names that `Limits` lacks.
pub(super) fn limits(list: &str, others: &mut Vec<String>) -> Limits {
    let mut limits = Limits::default();
    for (name, value) in tres::entries(list).flatten() {
        let count = tres::nearest_count(value).map(i64::unsigned_abs);
        match name {
            "cpu" => limits.processors = count,
            "node" => limits.nodes = count,
            "gres/gpu" => limits.gpus = count,
            "mem" => limits.memory_mib = tres::mebibytes(value).map(i64::unsigned_abs),
            _ => others.push(name.to_owned()),
        }
    }
    limits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_have_suffixes() {
        let mut others = Vec::new();
        let limits = limits("cpu=2K,mem=1.5G,billing=4", &mut others);
        assert_eq!((limits.processors, limits.memory_mib), (Some(2048), Some(1536)));
        assert_eq!(others, ["billing"]);
    }
}
