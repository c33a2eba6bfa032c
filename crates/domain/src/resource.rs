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

    pub fn hours_unit(self) -> &'static str {
        match self {
            Self::Cpu => "CPU hours",
            Self::Gpu => "GPU hours",
            Self::Storage => "GiB hours",
        }
    }
}
