//! Why a submission failed, a job waits or a job died.
