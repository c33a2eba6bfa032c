//! Values as Slurm prints them.

use purser_domain::duration::parse_limit;

use crate::settings::{Limits, Seconds};

/// No real list is longer, and a mistyped range must not fill the memory.
const MAX_HOSTS: usize = 1_000_000;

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

/// From a list such as `cpu=32,mem=16G,gres/gpu=2`. `others` gets what has no place in `Limits`.
pub(super) fn limits(list: &str, others: &mut Vec<String>) -> Limits {
    let mut limits = Limits::default();
    for (name, value) in list.split(',').filter_map(|entry| entry.split_once('=')) {
        let (limit, bare_power) = match name {
            "cpu" => (&mut limits.processors, 0),
            "node" => (&mut limits.nodes, 0),
            "gres/gpu" => (&mut limits.gpus, 0),
            "mem" => (&mut limits.memory_mib, 2),
            _ => {
                others.push(name.to_owned());
                continue;
            }
        };
        let suffix = "KMGTP".chars().position(|unit| value.ends_with(unit));
        let number = value[..value.len() - usize::from(suffix.is_some())].parse::<f64>().ok();
        let power = suffix.map_or(0, |index| index as i32 + 1 - bare_power);
        *limit = number.map(|it| (it * 1024_f64.powi(power)) as u64);
    }
    limits
}

/// The names in a list such as `gpu01,cpu[01-04,09]`.
pub(super) fn hosts(list: &str) -> Vec<String> {
    let (mut all, mut names) = (Vec::new(), vec![String::new()]);
    let mut rest = list;
    loop {
        let (plain, after) = rest.split_at(rest.find([',', '[']).unwrap_or(rest.len()));
        names.iter_mut().for_each(|name| name.push_str(plain));
        if let Some((ranges, after)) = after.strip_prefix('[').and_then(|it| it.split_once(']')) {
            let each =
                names.iter().flat_map(|name| numbers(ranges).map(move |it| format!("{name}{it}")));
            (names, rest) = (each.take(MAX_HOSTS - all.len().min(MAX_HOSTS)).collect(), after);
            continue;
        }
        all.append(&mut names);
        let Some(after) = after.strip_prefix(',') else { return all };
        (names, rest) = (vec![String::new()], after);
    }
}

fn numbers(ranges: &str) -> impl Iterator<Item = String> + '_ {
    let ranges = ranges.split(',').filter_map(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some((first.len().min(20), first.parse::<u64>().ok()?..=last.parse().ok()?))
    });
    ranges.flat_map(|(width, range)| range.map(move |number| format!("{number:0width$}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn host_lists_are_spelled_out() {
        assert_eq!(hosts("gpu1,cpu[08-10,12]"), ["gpu1", "cpu08", "cpu09", "cpu10", "cpu12"]);
        assert_eq!(hosts("r[1-2]n[3-4]x"), ["r1n3x", "r1n4x", "r2n3x", "r2n4x"]);
    }

    #[test]
    fn limits_have_suffixes() {
        let mut others = Vec::new();
        let limits = limits("cpu=2K,mem=1.5G,billing=4", &mut others);
        assert_eq!((limits.processors, limits.memory_mib), (Some(2048), Some(1536)));
        assert_eq!(others, ["billing"]);
    }
}
