//! Expands lists of nodes, such as `cpu[01-04,07],gpu1`.

use purser_domain::tres::whole_number;

const MAX_HOSTS: usize = 65_536;
const MAX_PATTERN_BYTES: usize = 4096;
const MAX_NAME_BYTES: usize = 128;

/// `None` if the list is malformed, or names more nodes than any cluster has.
pub fn expand(list: &str) -> Option<Vec<String>> {
    let mut depth = 0;
    let patterns = list.split(|letter| {
        depth += i32::from(letter == '[') - i32::from(letter == ']');
        depth == 0 && (letter == ',' || letter == ' ')
    });
    let mut hosts = Vec::new();
    for pattern in patterns.filter(|pattern| !pattern.is_empty()) {
        hosts.extend(expand_pattern(pattern, MAX_HOSTS.checked_sub(hosts.len())?)?);
    }
    Some(hosts)
}

fn expand_pattern(mut pattern: &str, room: usize) -> Option<Vec<String>> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return None;
    }
    let mut hosts = vec![String::new()];
    while let Some((stem, rest)) = pattern.split_once('[') {
        let (ranges, rest) = rest.split_once(']')?;
        let mut longer = Vec::new();
        for range in ranges.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let width = first.len();
            for number in whole_number(first)?..=whole_number(last)? {
                if longer.len() + hosts.len() > room
                    || hosts.first()?.len() + stem.len() + width > MAX_NAME_BYTES
                {
                    return None;
                }
                longer.extend(hosts.iter().map(|host| format!("{host}{stem}{number:0width$}")));
            }
        }
        (hosts, pattern) = (longer, rest);
    }
    let is_name = !hosts.is_empty() && pattern.len() <= MAX_NAME_BYTES && !pattern.contains(']');
    is_name.then(|| hosts.into_iter().map(|host| host + pattern).collect())
}
