text_enum! {
    /// The first five change credit, `Hold` changes held, and the rest change debit.
    pub enum EntryKind {
        Grant = "grant",
        Transfer = "transfer",
        CarryIn = "carry_in",
        CarryOut = "carry_out",
        Expiry = "expiry",
        Hold = "hold",
        Charge = "charge",
        /// What was already spent at the cut-over from an earlier system.
        Opening = "opening",
        Refund = "refund",
    }
}

impl EntryKind {
    pub fn is_credit(self) -> bool {
        self < Self::Hold
    }

    pub fn is_debit(self) -> bool {
        self > Self::Hold
    }
}
