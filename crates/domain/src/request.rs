//! The kinds and states of requests for credit.

text_enum! {
    pub enum RequestKind {
        /// A new project with its first allocations.
        Project = "project",
        Allocation = "allocation",
        Supplement = "supplement",
        Extension = "extension",
        Renewal = "renewal",
        Transfer = "transfer",
        /// Asks for the part of an award that waits for it.
        ProgressReport = "progress_report",
    }
}

impl RequestKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Project => "New project",
            Self::Allocation => "New allocation",
            Self::Supplement => "Supplement",
            Self::Extension => "Extension",
            Self::Renewal => "Renewal",
            Self::Transfer => "Transfer",
            Self::ProgressReport => "Progress report",
        }
    }

    /// Whether it asks for a period, with an amount of each resource.
    pub fn is_award(self) -> bool {
        matches!(self, Self::Project | Self::Allocation | Self::Renewal)
    }

    /// Whether it is about an allocation that exists.
    pub fn names_allocation(self) -> bool {
        !matches!(self, Self::Project | Self::Allocation)
    }
}

text_enum! {
    pub enum RequestState {
        Draft = "draft",
        Submitted = "submitted",
        ChangesRequested = "changes_requested",
        Approved = "approved",
        Declined = "declined",
        Withdrawn = "withdrawn",
    }
}

impl RequestState {
    pub fn label(self) -> &'static str {
        match self {
            Self::Draft => "Draft",
            Self::Submitted => "Submitted",
            Self::ChangesRequested => "Changes requested",
            Self::Approved => "Approved",
            Self::Declined => "Declined",
            Self::Withdrawn => "Withdrawn",
        }
    }

    pub fn is_editable(self) -> bool {
        matches!(self, Self::Draft | Self::ChangesRequested)
    }

    pub fn is_open(self) -> bool {
        self.is_editable() || self == Self::Submitted
    }
}
