//! The foreign agents that ganger knows.
