//! The jobs that could start if there were room.

mod by_size;
mod ranked;

pub(crate) use by_size::{BySize, Place};
pub(crate) use ranked::{Entry, Ranked};
