//! A batch scheduler simulator. It does no I/O and reads no clock: times are seconds on any scale,
//! and the same input always gives the same schedule.
//!
//! `simulator` is the event loop, and `state` what it changes. `scheduler` decides when a pass runs
//! and what it starts, `priority` orders the queue, and `resources` knows where a job fits.

mod arrivals;
pub mod esp;
mod events;
mod gates;
mod job;
mod limits;
mod live;
pub mod machine;
mod names;
mod policy;
mod priority;
mod queue;
pub mod recorded;
mod replay;
mod resources;
mod runs;
mod scheduler;
pub mod settings;
mod simulator;
pub mod site;
mod state;
mod summary;
mod timings;

pub use events::{Event, Stint};
pub use job::{Array, CannotRun, Conditions, Dependency, Job, Obstacle, Request};
pub use machine::Machine;
pub use names::{Names, Numbering};
pub use policy::Policy;
pub use replay::{Schedule, replay};
pub use resources::Fence;
pub use settings::Settings;
pub use simulator::Simulator;
pub use summary::{Summary, occupancy};
pub use timings::Timings;
