//! Readers for Slurm's text formats. They do no I/O beyond the reader they are given.

mod error;
mod lines;
pub mod sacct;
pub mod sacctmgr;
pub mod swf;
mod table;
mod tres;

pub use error::{BadLine, Cause, FileError};
