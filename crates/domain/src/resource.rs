text_enum! {
    /// What an allocation is an amount of.
    pub enum Resource {
        Cpu = "cpu",
        Gpu = "gpu",
        Storage = "storage",
    }
}

impl Resource {
    pub fn label(self) -> &'static str {
        match self {
            Self::Cpu => "CPU",
            Self::Gpu => "GPU",
            Self::Storage => "Storage",
        }
    }

    /// What is multiplied by time to make an amount.
    pub fn measure(self) -> &'static str {
        if self == Self::Storage { "GiB" } else { self.label() }
    }
}
