//! How far the sandbox is opened for a task.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ganger_connect::{Allowed, certificates};
use ganger_protocol::settings::Settings;
use ganger_sandbox::Limits;

use crate::Error;

#[derive(Clone, PartialEq)]
pub(crate) struct Walls {
    pub(crate) net: Allowed,
    pub(crate) read: Vec<PathBuf>,
    pub(crate) write: Vec<PathBuf>,
    pub(crate) env: Vec<(String, String)>,
    pub(crate) limits: Limits,
    pub(crate) max_output: u64,
}

impl Walls {
    pub(super) fn new(
        settings: &Settings,
        env: &BTreeMap<String, String>,
        dotenv: &BTreeMap<String, String>,
    ) -> Result<Self, Error> {
        let passed = settings.env().0.into_iter().filter_map(|name| {
            let value = env.get(&name).or_else(|| dotenv.get(&name))?.clone();
            Some((name, value))
        });
        if let Some((name, _)) = settings.env().0.iter().find_map(|name| name.split_once('=')) {
            return Err(Error::ValueInEnv(name.to_owned()));
        }
        if let Some(missing) = settings.allow_write().into_iter().find(|path| !path.exists()) {
            return Err(Error::NothingToWrite(missing));
        }
        let mut walls = Self {
            net: Allowed::parse(&settings.allow_net().0)?,
            read: settings.allow_read(),
            write: settings.allow_write(),
            env: passed.collect(),
            limits: Limits::from(settings),
            max_output: settings.max_output().0,
        };
        if walls.net.has_hosts() {
            for (variable, path) in certificates(env) {
                walls.env.push((variable.to_owned(), path.display().to_string()));
                walls.read.push(path.to_owned());
            }
        }
        Ok(walls)
    }
}
