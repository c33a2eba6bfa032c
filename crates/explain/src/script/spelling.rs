//! Guesses what was meant by a time or size that `sbatch` cannot read.

use purser_domain::amount::parse_thousandths;
use purser_domain::duration::slurm_limit;

use crate::format::memory_value;

/// Rewrites `2h`, `1h30m`, `90.0` or `1:12:00:00` in Slurm's form.
pub fn time_meant(text: &str) -> Option<String> {
    let text = text.trim().to_lowercase();
    if let [days, hours, minutes, seconds] = text.splitn(5, ':').collect::<Vec<_>>()[..] {
        let meant = format!("{days}-{hours}:{minutes}:{seconds}");
        return purser_slurm::script::values::time_limit(&meant).map(|_| meant);
    }
    let (mut rest, mut milliseconds) = (text.as_str(), 0_i64);
    while !rest.is_empty() {
        let (number, unit, after) = quantity(rest)?;
        let seconds = match unit.trim_end_matches('s') {
            "d" | "day" => 86_400,
            "h" | "hr" | "hour" => 3600,
            "m" | "min" | "minute" => 60,
            "" if unit.is_empty() => 60,
            "" | "sec" | "second" => 1,
            _ => return None,
        };
        (rest, milliseconds) = (after, milliseconds.checked_add(number.checked_mul(seconds)?)?);
    }
    (milliseconds > 0).then(|| slurm_limit((milliseconds - 1) / 60_000 + 1))
}

/// Rewrites `1.5G`, `4 GiB` or `16gigs` in Slurm's form.
pub fn memory_meant(text: &str) -> Option<String> {
    let text = text.trim().to_lowercase();
    let (thousandths, unit, _) = quantity(&text).filter(|parts| parts.2.is_empty())?;
    let mib = match unit.chars().next() {
        None if thousandths >= 1_000_000 => 1,
        Some('m') => 1,
        Some('g') => 1 << 10,
        Some('t') => 1 << 20,
        _ => return None,
    };
    Some(memory_value(thousandths.checked_mul(mib)?.checked_add(999)? / 1000))
}

/// A number in thousandths, its unit, and what follows.
fn quantity(text: &str) -> Option<(i64, &str, &str)> {
    let after_number =
        text.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    let number = parse_thousandths(&text[..text.len() - after_number.len()]).ok()?;
    let unit = after_number.trim_start();
    let rest = unit.trim_start_matches(|letter: char| letter.is_ascii_alphabetic());
    Some((number, &unit[..unit.len() - rest.len()], rest.trim_start()))
}
