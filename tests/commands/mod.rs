//! What a user types and sees.

mod doctor;
mod help;
mod history;
mod output;
mod settings;
mod streams;
mod trust;
