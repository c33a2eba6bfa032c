#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Job {
    pub id: u64,
    pub submit: i64,
    pub processors: u32,
    /// The time asked for, which is all that the scheduler knows.
    pub limit: i64,
    /// The time the job would take if its limit did not stop it.
    pub runtime: i64,
}

impl Job {
    /// How long the job occupies its processors.
    pub fn duration(&self) -> i64 {
        self.runtime.min(self.limit).max(0)
    }

    pub(crate) fn queue_order(&self) -> (i64, u64) {
        (self.submit, self.id)
    }

    pub(crate) fn check_fits(&self, available: u32) -> Result<(), CannotRun> {
        if self.processors > available {
            return Err(CannotRun { id: self.id, needed: self.processors, available });
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "Job {id} can never run: it needs {needed} processors and the machine has {available}. \
     Make the job smaller or the machine larger."
)]
pub struct CannotRun {
    pub id: u64,
    pub needed: u32,
    pub available: u32,
}
