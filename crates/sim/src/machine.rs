//! The processors as a scheduler sees them: what is free, and when the rest is promised back.

use std::collections::VecDeque;

#[derive(Clone, Debug)]
pub(crate) struct Machine {
    /// Negative while resumed jobs hold more than there is.
    free: i64,
    /// By deadline, one entry a second.
    returns: VecDeque<Return>,
}

#[derive(Clone, Copy, Debug)]
struct Return {
    deadline: i64,
    processors: i64,
}

/// When a job that does not fit now is sure to, and how many processors it will leave over.
pub(crate) struct Shadow {
    pub time: i64,
    pub extra: i64,
}

impl Machine {
    pub fn new(processors: u32) -> Self {
        Self { free: processors.into(), returns: VecDeque::new() }
    }

    pub fn free(&self) -> i64 {
        self.free
    }

    pub fn fits(&self, processors: u32) -> bool {
        i64::from(processors) <= self.free
    }

    pub fn occupy(&mut self, processors: u32, deadline: i64) {
        self.lend(processors.into(), deadline);
    }

    pub fn release(&mut self, processors: u32, deadline: i64) {
        self.lend(-i64::from(processors), deadline);
    }

    fn lend(&mut self, processors: i64, deadline: i64) {
        self.free -= processors;
        let place = self.returns.binary_search_by_key(&deadline, |it| it.deadline);
        match place {
            Ok(index) if self.returns[index].processors == -processors => {
                self.returns.remove(index);
            }
            Ok(index) => self.returns[index].processors += processors,
            Err(_) if processors == 0 => {}
            Err(index) => self.returns.insert(index, Return { deadline, processors }),
        }
    }

    /// Assumes that every running job lasts to its limit.
    pub fn shadow(&self, needed: u32) -> Option<Shadow> {
        let mut extra = self.free - i64::from(needed);
        self.returns.iter().find_map(|it| {
            extra += it.processors;
            (extra >= 0).then_some(Shadow { time: it.deadline, extra })
        })
    }
}
