//! Lengths of time, as people read them and as Slurm spells them.

/// Ten years.
pub const MAX_TIME_LIMIT_MINUTES: i64 = 10 * 366 * 24 * 60;

/// The two largest units: `3 d 4 h`, `12 min 5 s`.
pub fn describe(seconds: i64) -> String {
    let parts = [
        (seconds / 86_400, "d"),
        (seconds / 3600 % 24, "h"),
        (seconds / 60 % 60, "min"),
        (seconds % 60, "s"),
    ];
    let largest = parts.iter().skip_while(|(count, _)| *count <= 0).take(2);
    let words: Vec<String> = largest
        .filter(|(count, _)| *count > 0)
        .map(|(count, unit)| format!("{count}\u{a0}{unit}"))
        .collect();
    if words.is_empty() { "0\u{a0}s".to_owned() } else { words.join(" ") }
}

/// The value of `--time`: `1-02:30:00`.
pub fn slurm_limit(minutes: i64) -> String {
    let clock = format!("{:02}:{:02}:00", minutes / 60 % 24, minutes % 60);
    if minutes >= 1440 { format!("{}-{clock}", minutes / 1440) } else { clock }
}

/// Slurm's `M`, `M:S`, `H:M:S` and `D-H[:M[:S]]`, as leniently as `sbatch` reads them.
pub fn slurm_seconds(text: &str) -> Option<i64> {
    let number = |part: &str| {
        let is_digits = part.bytes().all(|byte| byte.is_ascii_digit());
        part.parse::<i32>().ok().filter(|_| is_digits).map(i64::from)
    };
    let (days, clock, units): (_, _, &[i64]) = match text.split_once('-') {
        Some(("", hours)) => return Some(number(hours)? * 3600),
        Some((days, "")) => return Some(number(days)? * 86_400),
        Some((days, clock)) => (number(days)?, clock, &[3600, 60, 1]),
        None if text.matches(':').count() < 2 => (0, text, &[60, 1]),
        None => (0, text, &[3600, 60, 1]),
    };
    let mut parts = clock.split(':').enumerate();
    parts
        .try_fold(days * 86_400, |sum, (index, part)| Some(sum + number(part)? * units.get(index)?))
}

/// Minutes from hours (`4`, `1.5`), or from Slurm's `M:SS`, `H:MM:SS` and `D-H[:MM[:SS]]`.
pub fn parse_limit(text: &str) -> Option<i64> {
    let text = text.trim();
    let minutes = if text.contains([':', '-']) {
        (slurm_seconds(&text.replace(' ', "")).filter(|_| !text.starts_with('-'))? + 59) / 60
    } else {
        crate::Denomination::HOURS.parse(text).ok()?.0
    };
    (1..=MAX_TIME_LIMIT_MINUTES).contains(&minutes).then_some(minutes)
}

/// Reads a time limit from a form. Refuses `1:30`, which is ambiguous beside a label of hours.
pub fn parse_typed_limit(text: &str) -> Result<i64, String> {
    let form = "Enter hours, such as 4 or 1.5, or a Slurm limit such as 1-12:00:00";
    let (text, minutes) = (text.trim(), parse_limit(text).ok_or(form)?);
    match text.matches(':').count() == 1 && !text.contains('-') {
        true => Err(format!(
            "To Slurm, {text} is minutes and seconds. Enter {text}:00 for hours and minutes, or \
             0:{text} for minutes and seconds"
        )),
        false => Ok(minutes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_show_their_two_largest_units() {
        let texts =
            [0, 59, 3600, 3725, 90_000].map(|seconds| describe(seconds).replace('\u{a0}', " "));
        assert_eq!(texts, ["0 s", "59 s", "1 h", "1 h 2 min", "1 d 1 h"]);
    }

    #[test]
    fn two_numbers_in_a_form_are_not_guessed_at() {
        assert!(parse_typed_limit("1:30").unwrap_err().contains("Enter 1:30:00 for hours"));
        assert_eq!(["1:30:00", "0:1:30", "1-2:30"].map(parse_typed_limit), [90, 2, 1590].map(Ok));
    }

    #[test]
    fn limits_are_read_as_hours_or_as_slurm_writes_them() {
        for (text, minutes) in
            [("1.5", 90), ("30:00", 30), ("1-2:30", 1590), ("00:10:01", 11), ("1-12", 2160)]
        {
            assert_eq!(parse_limit(text), Some(minutes), "{text}");
            assert_eq!(parse_limit(&slurm_limit(minutes)), Some(minutes));
        }
        for text in ["", "0", "-4", "1:2:3:4", "soon", "99999-0"] {
            assert_eq!(parse_limit(text), None, "{text}");
        }
    }
}
