//! A value that changes in steps.

use std::ops::Range;

/// Each step lasts until the next. The first has no beginning, and the last has no end.
#[derive(Clone, Debug)]
pub(super) struct Timeline<T> {
    steps: Vec<(i64, T)>,
}

impl<T: Clone + PartialEq> Timeline<T> {
    pub fn new(value: T) -> Self {
        Self { steps: vec![(i64::MIN, value)] }
    }

    pub fn reset(&mut self, value: T) {
        self.steps.clear();
        self.steps.push((i64::MIN, value));
    }

    /// Appends a step, which must be later than all others.
    pub fn push(&mut self, time: i64, value: T) {
        self.steps.push((time, value));
    }

    fn index(&self, time: i64) -> usize {
        // Most questions are about the present, which is at the front.
        match self.steps.get(1) {
            Some(second) if second.0 <= time => {
                self.steps.partition_point(|step| step.0 <= time) - 1
            }
            _ => 0,
        }
    }

    /// The step that holds at `time`, and all later ones.
    pub fn from(&self, time: i64) -> &[(i64, T)] {
        &self.steps[self.index(time)..]
    }

    pub fn during(&self, start: i64, end: i64) -> impl Iterator<Item = &T> {
        self.from(start).iter().take_while(move |step| step.0 < end).map(|step| &step.1)
    }

    pub fn change(&mut self, Range { start, end }: Range<i64>, change: impl Fn(&mut T)) {
        if start >= end {
            return;
        }
        let (first, after) = (self.split(start), self.split(end));
        self.steps[first..after].iter_mut().for_each(|step| change(&mut step.1));
        for index in [after, first] {
            if index > 0 && self.steps[index].1 == self.steps[index - 1].1 {
                self.steps.remove(index);
            }
        }
    }

    pub fn forget_before(&mut self, time: i64) {
        self.steps.drain(..self.index(time));
        self.steps[0].0 = i64::MIN;
    }

    /// The index of a step that begins at `time`.
    fn split(&mut self, time: i64) -> usize {
        let index = self.index(time);
        if self.steps[index].0 == time {
            return index;
        }
        self.steps.insert(index + 1, (time, self.steps[index].1.clone()));
        index + 1
    }
}
