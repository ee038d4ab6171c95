//! Deleting old runs.
