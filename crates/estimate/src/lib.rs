//! Estimates when a job will start. No I/O and no clock: times are seconds, and the same input
//! always gives the same estimate.
//!
//! An `Outlook` simulates one pool's queue forward several times, with run times drawn from its
//! `Memory`. `features` sums that up for one job, with the queue and the recent waits. A `Model`
//! turns them into a `Range`, having learned how from other machines and then from the centre's log.
//!
//! `live` does this for a real cluster's snapshot, and `campaign` runs many tasks through it.

mod calibration;
pub mod campaign;
mod chance;
mod distribution;
mod example;
mod features;
mod job;
mod learn;
pub mod live;
mod log;
mod memory;
mod model;
mod network;
mod outlook;
mod prior;
mod profile;
mod range;
mod replay;
mod runtimes;
mod settings;
mod simulation;
mod tallies;

pub use example::Example;
pub use job::{Closed, Job, Queue, Running, key};
pub use learn::{Learner, TRAINING_INTERVAL_SECONDS, backtest, train};
pub use log::{Log, Logged};
pub use memory::Memory;
pub use model::{Model, Trial};
pub use network::Network;
pub use outlook::{Outlook, Subject};
pub use prior::train_prior;
pub use range::Range;
pub use replay::remember;
pub use settings::Settings;
