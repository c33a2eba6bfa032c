//! Parses lists of trackable resources (TRES), such as `billing=4,cpu=4,gres/gpu:a100=1,mem=8G`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Digits only: `str::parse` would also take a sign.
pub fn whole_number(text: &str) -> Option<i64> {
    if text.is_empty() {
        return None;
    }
    text.bytes().try_fold(0_i64, |number, byte| {
        let digit = byte.is_ascii_digit().then(|| i64::from(byte - b'0'))?;
        number.checked_mul(10)?.checked_add(digit)
    })
}

/// `1.50K` as a numerator and a denominator. Slurm's suffixes are powers of 1024.
fn scaled(text: &str, bare_power: u32) -> Option<(i128, i128)> {
    let suffix = b"KMGTP".iter().position(|unit| text.as_bytes().last() == Some(unit));
    let (number, power) = match suffix {
        Some(index) => (&text[..text.len() - 1], index as u32 + 1),
        None => (text, bare_power),
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    let denominator = 10_i128.pow(Some(fraction.len() as u32).filter(|digits| *digits <= 9)?);
    let numerator =
        i128::from(whole_number(whole)?) * denominator + i128::from(whole_number(fraction)?);
    Some((numerator.checked_mul(1 << (10 * power))?, denominator))
}

/// A count that may have a suffix. `None` if rounding has lost its exact value.
pub fn count(text: &str) -> Option<i64> {
    whole_number(text).or_else(|| {
        let (numerator, denominator) = scaled(text, 0)?;
        (numerator % denominator == 0).then(|| i64::try_from(numerator / denominator).ok())?
    })
}

/// Like `count`, but rounds to the nearest whole number.
pub fn nearest_count(text: &str) -> Option<i64> {
    let (numerator, denominator) = scaled(text, 0)?;
    i64::try_from((numerator + denominator / 2) / denominator).ok()
}

/// An amount of memory, to the nearest MiB. A bare number is in MiB.
pub fn mebibytes(text: &str) -> Option<i64> {
    if let Some(gibibytes) = text.strip_suffix('G').and_then(whole_number) {
        return gibibytes.checked_mul(1024);
    }
    let (numerator, denominator) = scaled(text, 2)?;
    let unit = denominator << 20;
    i64::try_from(numerator.checked_add(unit / 2)? / unit).ok()
}

/// The `name=value` entries; `None` for one of another form.
pub fn entries(list: &str) -> impl Iterator<Item = Option<(&str, &str)>> {
    list.split([',']).filter(|_| !list.is_empty()).map(|entry| {
        let at = entry.bytes().position(|byte| byte == b'=')?;
        let is_name = at > 0 && entry.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'"');
        is_name.then(|| (&entry[..at], &entry[at + 1..]))
    })
}

/// Whether this names a resource that Slurm has built in, or one of the form `type/name`.
pub fn is_standard_entry(entry: &str) -> bool {
    entry.split_once('=').is_some_and(|(name, _)| {
        name.contains('/')
            || ["billing", "cpu", "energy", "mem", "node", "pages", "vmem"].contains(&name)
    })
}

#[derive(Clone, Copy, Default)]
pub struct Tres {
    pub billing: i64,
    pub cpus: i64,
    pub gpus: i64,
    pub nodes: i64,
    pub mem_mib: i64,
}

impl Tres {
    /// `None` if an entry is malformed or given twice.
    pub fn parse(list: &str) -> Option<Self> {
        let [mut billing, mut cpus, mut gpus, mut nodes, mut mem_mib] = [None; 5];
        let mut typed_gpus = 0_i64;
        for entry in entries(list) {
            let (name, value) = entry?;
            let (slot, amount) = match name {
                "billing" => (&mut billing, count(value)?),
                "cpu" => (&mut cpus, count(value)?),
                "gres/gpu" => (&mut gpus, count(value)?),
                "node" => (&mut nodes, count(value)?),
                "mem" => (&mut mem_mib, mebibytes(value)?),
                _ if name.starts_with("gres/gpu:") => {
                    typed_gpus = typed_gpus.checked_add(count(value)?)?;
                    continue;
                }
                _ => {
                    scaled(value, 0).map(drop).or_else(|| value.parse::<u64>().ok().map(drop))?;
                    continue;
                }
            };
            if slot.replace(amount).is_some() {
                return None;
            }
        }
        Some(Self {
            billing: billing.unwrap_or(0),
            cpus: cpus.unwrap_or(0),
            // Typed entries describe the same cards as the untyped one.
            gpus: gpus.unwrap_or(typed_gpus),
            nodes: nodes.unwrap_or(0),
            mem_mib: mem_mib.unwrap_or(0),
        })
    }
}

/// The GPUs in an `AllocGRES` of Slurm before 20.11, such as `gpu:a100:2,mic:1`.
pub fn gpus_in_gres(list: &str) -> i64 {
    let gpus = list.split(',').filter(|entry| entry.split(':').next() == Some("gpu"));
    gpus.map(|entry| {
        let without_indices = entry.split('(').next().unwrap_or(entry);
        without_indices.rsplit(':').next().and_then(count).unwrap_or(1)
    })
    .fold(0, i64::saturating_add)
}

/// A node's `Gres`, such as `gpu:a100:4(S:0,1),nvme:800G`, by name and type.
pub fn generic_resources(list: &str) -> BTreeMap<String, i64> {
    let mut resources = BTreeMap::new();
    let outside_brackets =
        list.split('(').map(|part| part.split_once(')').map_or(part, |halves| halves.1));
    for entry in outside_brackets.collect::<String>().split(',').filter(|entry| !entry.is_empty()) {
        let counted = entry.rsplit_once(':').and_then(|(name, last)| Some((name, count(last)?)));
        let (name, amount) = counted.unwrap_or((entry, 1));
        let total: &mut i64 = resources.entry(name.replace(":no_consume", "")).or_default();
        *total = total.saturating_add(amount);
    }
    resources
}

/// Far more than any job has.
const MAX_LIST_BYTES: usize = 4000;

/// A job's `AllocTRES` without `billing` and `energy`. Memory is in MiB.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
#[serde(transparent)]
pub struct AllocTres(String);

impl AllocTres {
    /// `None` if the list is empty or malformed.
    pub fn parse(list: &str) -> Option<Self> {
        Tres::parse(list).filter(|_| (1..=MAX_LIST_BYTES).contains(&list.len()))?;
        let is_kept =
            |entry: &&str| !entry.starts_with("billing=") && !entry.starts_with("energy=");
        // So that the text and the JSON of one job give the same list.
        let in_mib = |entry| match str::strip_prefix(entry, "mem=").and_then(mebibytes) {
            Some(mib) => Cow::Owned(format!("mem={mib}")),
            None => Cow::Borrowed(entry),
        };
        let mut kept = Vec::from_iter(list.split(',').filter(is_kept).map(in_mib));
        kept.sort_unstable();
        Some(Self(kept.join(",")))
    }

    /// Lists these amounts. Memory is in MiB.
    pub fn of<'a>(amounts: impl IntoIterator<Item = (&'a str, i64)>) -> Self {
        let entries = amounts.into_iter().map(|(name, amount)| format!("{name}={amount}"));
        Self(Vec::from_iter(entries).join(","))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The amount of one resource, if it is listed. Memory is in MiB.
    pub fn get(&self, wanted: &str) -> Option<i64> {
        let listed = entries(&self.0).flatten().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        match (wanted, listed) {
            ("mem", Some((_, value))) => mebibytes(value),
            (_, Some((_, value))) => nearest_count(value),
            ("gres/gpu", None) => {
                Tres::parse(&self.0).map(|tres| tres.gpus).filter(|gpus| *gpus > 0)
            }
            (_, None) => None,
        }
    }

    /// Orders the sizes of a job that was resized.
    pub fn extent(&self) -> [Option<i64>; 2] {
        [self.get("node"), self.get("cpu")]
    }
}
