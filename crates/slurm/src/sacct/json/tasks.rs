//! Decodes an array's unstarted tasks, which the JSON gives as a mask of bits.

/// `0x1FFFF2` as `1,4-20`, the way `sacct` writes it in a job's id. `None` if it is no mask.
pub fn list(mask: &str) -> Option<String> {
    let mut runs: Vec<(u64, u64)> = Vec::new();
    for (place, digit) in (0..).zip(mask.strip_prefix("0x")?.chars().rev()) {
        let bits = digit.to_digit(16)?;
        for task in (0..4).filter(|bit| bits >> bit & 1 == 1).map(|bit| place * 4 + bit) {
            match runs.last_mut() {
                Some((_, last)) if *last + 1 == task => *last = task,
                _ => runs.push((task, task)),
            }
        }
    }
    let written = |(first, last): &(u64, u64)| match first == last {
        true => first.to_string(),
        false => format!("{first}-{last}"),
    };
    stepped(&runs).or_else(|| Some(runs.iter().map(written).collect::<Vec<_>>().join(",")))
}

/// More than five single tasks at even distances are written as `0-40:4`.
fn stepped(runs: &[(u64, u64)]) -> Option<String> {
    let [(first, _), (second, _), _, _, _, .., (_, last)] = runs else { return None };
    let step = second - first;
    let is_even =
        (0..).zip(runs).all(|(index, run)| *run == (first + index * step, first + index * step));
    (is_even && last - first > 10).then(|| format!("{first}-{last}:{step}"))
}
