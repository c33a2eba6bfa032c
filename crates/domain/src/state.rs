//! Slurm's job states.

text_enum! {
    /// The first word of `sacct`'s State column. Where two reports of one ending disagree, the
    /// state that is listed later counts.
    pub enum JobState {
        Pending = "PENDING",
        Running = "RUNNING",
        Suspended = "SUSPENDED",
        Resizing = "RESIZING",
        Completed = "COMPLETED",
        Requeued = "REQUEUED",
        Revoked = "REVOKED",
        Preempted = "PREEMPTED",
        Deadline = "DEADLINE",
        Cancelled = "CANCELLED",
        Failed = "FAILED",
        OutOfMemory = "OUT_OF_MEMORY",
        Timeout = "TIMEOUT",
        BootFail = "BOOT_FAIL",
        NodeFail = "NODE_FAIL",
    }
}

impl JobState {
    /// Whether a row in this state has stopped accruing time.
    pub fn is_closed(self) -> bool {
        !matches!(self, Self::Pending | Self::Running | Self::Suspended)
    }

    /// The machine failed, not the job, so the run costs nothing.
    pub fn is_machine_failure(self) -> bool {
        matches!(self, Self::NodeFail | Self::BootFail)
    }
}
