text_enum! {
    /// A centre-wide role. Being a member or lead belongs to a project instead.
    pub enum Role {
        Manager = "manager",
        Helpdesk = "helpdesk",
        Auditor = "auditor",
        Admin = "admin",
        Scheduler = "scheduler",
    }
}
