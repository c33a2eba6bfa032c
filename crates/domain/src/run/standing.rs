//! Whether a run's cost is on an allocation.

text_enum! {
    /// Whether a run's cost is on an allocation, and if not, why.
    pub enum Standing {
        Booked = "booked",
        /// Nobody has confirmed which resource its partition spends.
        Unconfirmed = "unconfirmed",
        /// Its rate needs a TRES that no report of it has given.
        Unpriced = "unpriced",
        /// No allocation covers its start.
        Uncovered = "uncovered",
        /// Its project needs no allocation, and has none.
        Exempt = "exempt",
        /// It is part of the amount that was already spent at the allocation's cut-over.
        BeforeCutover = "before_cutover",
    }
}

impl Standing {
    /// Whether somebody has to act before the usage can be booked.
    pub fn is_waiting(self) -> bool {
        matches!(self, Self::Unconfirmed | Self::Unpriced | Self::Uncovered)
    }
}
