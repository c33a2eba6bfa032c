//! From a message, a script or a job to its cause and fix. No I/O and no clock.
