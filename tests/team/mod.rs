//! A run from goal to verdict.

mod bad_input;
mod cancelling;
mod example;
mod journal;
mod link;
mod planning;
mod retries;
mod review;
mod scheduling;
mod verdict_table;
