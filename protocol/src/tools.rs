//! The tools of the native worker: their names, arguments and descriptions.
