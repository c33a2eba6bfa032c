//! Who belongs to a project, and how much each may spend.
