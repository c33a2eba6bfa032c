//! Counts waits by the second, so that millions of them take little room.

use super::waits::Waits;

/// A day and a half. Few jobs wait longer.
const COUNTED_SECONDS: usize = 1 << 17;

#[derive(Default)]
pub(super) struct Tally {
    /// How many waited 0 seconds, 1 second, and so on, up to the longest that has come.
    counts: Vec<u32>,
    /// The waits of `COUNTED_SECONDS` and more, one by one.
    long: Vec<u32>,
}

impl Tally {
    /// Counts waits that are packed as in `daily_waits`.
    pub fn of(packed: &[u8]) -> Self {
        let mut tally = Self::default();
        packed.as_chunks().0.iter().for_each(|bytes| tally.add(u32::from_be_bytes(*bytes), 1));
        tally
    }

    fn add(&mut self, seconds: u32, jobs: u32) {
        let index = seconds as usize;
        if index >= COUNTED_SECONDS {
            return self.long.extend(std::iter::repeat_n(seconds, jobs as usize));
        } else if index >= self.counts.len() {
            self.counts.resize(index + 1, 0);
        }
        self.counts[index] += jobs;
    }

    /// Each wait and its jobs, from the shortest. A wait may come several times, or have no job.
    fn in_order(&mut self) -> impl Iterator<Item = (u32, u32)> + Clone {
        self.long.sort_unstable();
        (0..).zip(self.counts.iter().copied()).chain(self.long.iter().map(|wait| (*wait, 1)))
    }

    /// Encodes the waits for `WaitCounts::steps`.
    pub fn steps(&mut self) -> Vec<(u32, u32)> {
        let mut before = 0;
        let waits = self.in_order().filter(|pair| pair.1 > 0);
        waits.map(|(wait, jobs)| (wait - std::mem::replace(&mut before, wait), jobs)).collect()
    }

    pub fn add_steps(&mut self, steps: &[(u32, u32)]) {
        let mut wait = 0;
        for (step, jobs) in steps {
            wait += step;
            self.add(wait, *jobs);
        }
    }

    pub fn include(&mut self, other: &Self) {
        self.counts.resize(self.counts.len().max(other.counts.len()), 0);
        self.counts.iter_mut().zip(&other.counts).for_each(|(own, other)| *own += other);
        self.long.extend(&other.long);
    }

    pub fn waits(&mut self) -> Option<Waits> {
        let in_order = self.in_order().map(|(wait, jobs)| (i64::from(wait), i64::from(jobs)));
        let (jobs, total) =
            in_order.clone().fold((0, 0), |sum, (wait, jobs)| (sum.0 + jobs, sum.1 + wait * jobs));
        let mut so_far = in_order
            .scan(0, |so_far, (wait, jobs)| {
                *so_far += jobs;
                Some((wait, *so_far))
            })
            .peekable();
        let mut percentile = |percent: i64| {
            while so_far.next_if(|pair| pair.1 * 100 < jobs * percent).is_some() {}
            so_far.peek().map(|pair| pair.0)
        };
        Some(Waits {
            jobs,
            median_seconds: percentile(50)?,
            p90_seconds: percentile(90)?,
            longest_seconds: percentile(100)?,
            mean_seconds: (total + jobs / 2) / jobs,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counted_and_long_waits_give_the_figures_of_a_sorted_list() {
        for jobs in [1_usize, 2, 10, 11, 1001] {
            let mut seconds: Vec<i64> =
                (1..=jobs as i64).map(|job| job.pow(3) * 7919 % 200_003).collect();
            let [mut tally, mut other] = <[Tally; 2]>::default();
            for (index, wait) in seconds.iter().enumerate() {
                if index % 2 == 0 { &mut tally } else { &mut other }.add(*wait as u32, 1);
            }
            tally.include(&other);
            seconds.sort_unstable();
            let percentile = |percent: usize| seconds[(jobs * percent).div_ceil(100) - 1];
            let expected = Waits {
                jobs: jobs as i64,
                median_seconds: percentile(50),
                p90_seconds: percentile(90),
                mean_seconds: (seconds.iter().sum::<i64>() as f64 / jobs as f64).round() as i64,
                longest_seconds: percentile(100),
            };
            assert_eq!(tally.waits(), Some(expected));

            let mut unpacked = Tally::default();
            unpacked.add_steps(&tally.steps());
            assert_eq!(unpacked.waits(), Some(expected));
        }
        assert_eq!(Tally::default().waits(), None);
    }
}
