//! The top few users and "others", stacked by day, week, month or year.

use purser_domain::{Minutes, Resource, UserId};
use purser_service::days::Period;
use purser_service::queries::usage::{DayUsage, UserUsage};

use crate::chart::{COLOURS, Chart, OTHERS, Series, Slot, Style};
use crate::web::centre;

/// The users who get a colour of their own, largest first.
#[derive(Clone)]
pub(super) struct Palette(Vec<(UserId, String, &'static str)>);

impl Palette {
    /// A project's biggest spenders have the same colour in every chart and period. Anyone else
    /// who reaches the top borrows one that is not in use.
    pub fn of(ranked: &[UserUsage]) -> Self {
        let top: Vec<_> =
            ranked.iter().filter(|user| user.debit > Minutes::ZERO).take(COLOURS.len()).collect();
        let own = |user: &UserUsage| COLOURS.get(user.project_rank as usize - 1).copied();
        let mut free = COLOURS
            .into_iter()
            .rev()
            .filter(|colour| top.iter().all(|user| own(user) != Some(*colour)));
        let coloured = top.iter().map(|user| {
            (user.id, user.user.clone(), own(user).or_else(|| free.next()).unwrap_or(OTHERS))
        });
        Self(coloured.collect())
    }

    pub fn only(&self, user: &UserUsage) -> Self {
        Self(vec![(user.id, user.user.clone(), self.colour(user.id))])
    }

    pub fn users(&self) -> Vec<UserId> {
        self.0.iter().map(|entry| entry.0).collect()
    }

    pub fn colour(&self, user: UserId) -> &'static str {
        self.0.iter().find(|entry| entry.0 == user).map_or(OTHERS, |entry| entry.2)
    }
}

pub(super) fn chart(
    period: Period,
    resource: Resource,
    palette: &Palette,
    days: &[DayUsage],
    csv: String,
) -> Chart {
    let (step, slots) = Slot::fitting(period);
    let named = palette.0.iter().map(|(_, name, colour)| (Some(name), *colour));
    let series = named.chain([(None, OTHERS)]).filter_map(|(user, colour)| {
        let mut sums = vec![Minutes::ZERO; slots.len()];
        for usage in days.iter().filter(|usage| usage.user.as_ref() == user) {
            if let Some(sum) = sums.get_mut(slots.partition_point(|slot| slot.to < usage.day)) {
                *sum += usage.debit;
            }
        }
        sums.iter().any(|sum| *sum > Minutes::ZERO).then(|| Series {
            name: user.map_or("Others", String::as_str).to_owned(),
            colour,
            style: Style::Bars,
            values: sums.into_iter().map(Some).collect(),
        })
    });
    Chart {
        title: format!("Debits per user and {step}"),
        measure: format!("Per {step}, in {}", centre::label(resource)),
        period,
        series: series.collect(),
        slots,
        csv,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user(id: i32, project_rank: i64) -> UserUsage {
        let (user, debit, held) = (format!("u{id}"), Minutes(100), Minutes::ZERO);
        UserUsage {
            id: UserId(id),
            user,
            full_name: None,
            jobs: 1,
            debit,
            held,
            cap: None,
            project_rank,
        }
    }

    #[test]
    fn a_user_keeps_their_colour_wherever_they_rank_in_a_period() {
        let year = Palette::of(&[user(1, 1), user(2, 2), user(3, 6)]);
        let week = Palette::of(&[user(9, 40), user(3, 6), user(1, 1)]);
        for id in [UserId(1), UserId(3)] {
            assert_eq!(year.colour(id), week.colour(id));
        }
        assert_eq!(week.colour(UserId(9)), "series-5");
    }

    #[test]
    fn a_class_of_two_hundred_has_six_colours_and_others() {
        let class: Vec<_> = (1..=200).map(|id| user(id, id.into())).collect();
        let palette = Palette::of(&class);
        assert_eq!(palette.users().len(), 6);
        assert_eq!(palette.colour(UserId(7)), OTHERS);
    }
}
