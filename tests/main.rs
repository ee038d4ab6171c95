//! End-to-end tests: the real binary in the real sandbox. Only the model is scripted.

mod agents;
mod batch;
mod changes;
mod commands;
mod context;
mod mcp;
mod models;
mod navigation;
mod network;
mod server;
mod team;
mod terminal;
mod threads;
mod tools;
mod verdicts;
mod walls;
