//! A batch scheduler simulator. It does no I/O and reads no clock: times are seconds on any scale,
//! and the same input always gives the same schedule.

mod arrivals;
mod job;
mod machine;
mod policy;
mod queue;
mod replay;
mod simulator;
mod summary;

pub use job::{CannotRun, Job};
pub use policy::{Policy, UnknownPolicy};
pub use replay::replay;
pub use simulator::{Event, Simulator};
pub use summary::Summary;
