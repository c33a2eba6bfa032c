//! Reads an amount's unit from a heading ("GPU hours", "kSU") or from after a number ("50k").

use purser_domain::Resource;

use crate::text::{is_among, words};

/// Each part is `None` where the text is silent about it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unit {
    pub resource: Option<Resource>,
    /// 60 for hours, 1 for minutes.
    pub minutes: Option<i64>,
    /// 3 for thousands, 6 for millions.
    pub power_of_ten: Option<i32>,
}

const HOURS: &str = "h|hr|hrs|hour|hours|stunden|std|heures|horas|uren";
/// Words for the centre's billing unit, which people use for any resource.
const NEUTRAL: &str = "su|sus|service|unit|units|core|cores|credit|credits|billing";

impl Unit {
    /// Reads a unit, or gives `None` unless every word is understood.
    pub fn parse(text: &str) -> Option<Self> {
        if text.contains(['$', '€', '£', '¥', '/', '+', '?', '<', '>']) {
            return None;
        }
        let words = words(text);
        let mut meaningful = words.iter().filter(|word| !is_among(word, "in|of|x")).peekable();
        meaningful.peek()?;
        let unit =
            meaningful.try_fold(Self::default(), |all, word| all.and(Self::of_word(word)?))?;
        // GiB without a time is a capacity, and a lone "m" is minutes or millions.
        let is_capacity = unit.minutes.is_none() && words.iter().any(|word| word == "gib");
        let is_lone_m = text.trim_matches(|c: char| !c.is_alphanumeric()) == "m";
        (!is_capacity && !is_lone_m).then_some(unit)
    }

    /// Understands words that are run together, such as `gpuh` and `ksu`.
    pub fn of_word(word: &str) -> Option<Self> {
        const LONGEST: usize = 24;
        if word.len() > LONGEST {
            return None;
        }
        Self::of_simple_word(word).or_else(|| {
            (1..word.len()).find_map(|middle| {
                let (first, rest) = word.split_at_checked(middle)?;
                let first = Self::of_simple_word(first).filter(|unit| unit.minutes.is_none())?;
                // Multipliers come first: "sum" is not a million SUs.
                first.and(Self::of_word(rest).filter(|unit| unit.power_of_ten.is_none())?)
            })
        })
    }

    fn of_simple_word(word: &str) -> Option<Self> {
        let mut unit = Self::default();
        match word {
            "cpu" | "cpus" => unit.resource = Some(Resource::Cpu),
            "gpu" | "gpus" => unit.resource = Some(Resource::Gpu),
            "storage" | "disk" | "gib" => unit.resource = Some(Resource::Storage),
            "min" | "mins" | "minute" | "minutes" | "minuten" => unit.minutes = Some(1),
            "k" | "kilo" | "thousand" | "thousands" | "000" | "1000" => unit.power_of_ten = Some(3),
            "m" | "mio" | "million" | "millions" => unit.power_of_ten = Some(6),
            _ if is_among(word, HOURS) => unit.minutes = Some(60),
            _ if is_among(word, NEUTRAL) => {}
            _ => return None,
        }
        Some(unit)
    }

    /// Combines two units, or gives `None` if they disagree.
    pub fn and(self, other: Self) -> Option<Self> {
        fn agreed<T: PartialEq>(one: Option<T>, other: Option<T>) -> Option<Option<T>> {
            (one.is_none() || other.is_none() || one == other).then_some(one.or(other))
        }
        Some(Self {
            resource: agreed(self.resource, other.resource)?,
            minutes: agreed(self.minutes, other.minutes)?,
            power_of_ten: agreed(self.power_of_ten, other.power_of_ten)?,
        })
    }

    pub fn is_bare(self) -> bool {
        self.minutes.is_none() && self.power_of_ten.is_none()
    }

    /// Whether this is anything but plain hours.
    pub fn rescales(self) -> bool {
        self.minutes == Some(1) || self.power_of_ten.is_some()
    }
}
