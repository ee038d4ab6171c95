//! From a worker's name to what is run for it, and what the sandbox must let in.
//!
//! This reads a few small files and starts nothing.

mod inherit;
mod program;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use ganger_protocol::agent::{
    Access, Agent, AgentKind, EVERY_WIRE, Gateway, Inherited, KNOWN, Known, Login,
};
use ganger_protocol::config::{Inherit, Tables, WorkerConfig, WorkerProtocol};
use ganger_protocol::value::Wire;

pub const NATIVE: &str = "native";

/// Where workers are looked for.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub tables: &'a Tables,
    /// The user's whole environment.
    pub env: &'a BTreeMap<String, String>,
    pub home: &'a Path,
    /// Canonical. Relative paths in a command start here.
    pub project: &'a Path,
}

#[derive(Debug, Clone)]
pub struct Worker {
    pub name: String,
    pub program: Program,
    /// The worker's own `PROVIDER/ID`, in place of the task's.
    pub model: Option<String>,
    /// Files and folders outside the project that it must be able to read and execute.
    pub readable: Vec<PathBuf>,
    /// The hosts that its login needs.
    pub hosts: Vec<String>,
    /// To be shown before it first runs.
    pub notice: Option<String>,
}

#[derive(Debug, Clone)]
pub enum Program {
    /// ganger's worker, with its own loop.
    Native,
    /// A command of the user's that speaks the link.
    Own(Vec<String>),
    /// ganger's worker, with [`Adapter::agent`] in its assignment.
    Adapter(Box<Adapter>),
}

#[derive(Debug, Clone)]
pub struct Adapter {
    pub(crate) kind: AgentKind,
    pub(crate) command: Vec<String>,
    /// The files and folders of its program and of that program's runtime.
    pub(crate) installation: Vec<PathBuf>,
    wires: &'static [Wire],
    login: Option<Login>,
    inherited: Inherited,
}

impl Adapter {
    /// The gateway must speak one of these for it. `None` if it has a login and needs no gateway.
    pub fn wires(&self) -> Option<&'static [Wire]> {
        self.login.is_none().then_some(self.wires)
    }

    /// `None` if it needs a gateway and is given none. `confined` says that the sandbox is on.
    pub fn agent(&self, gateway: Option<Gateway>, confined: bool) -> Option<Box<Agent>> {
        let Self { kind, command, login, inherited, .. } = self.clone();
        let access = login.map(Access::Login).or(gateway.map(Access::Gateway))?;
        Some(Box::new(Agent { kind, command, access, confined, inherited, compile_cache: None }))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the worker `{name}` cannot be used: {why}")]
pub struct Unusable {
    pub name: String,
    /// The cause and the fix.
    pub why: String,
}

impl Search<'_> {
    pub fn find(&self, name: &str) -> Result<Worker, Unusable> {
        self.describe(name).map_err(|why| Unusable { name: name.to_owned(), why })
    }

    /// Each known or configured worker but the native one.
    pub fn all(&self) -> Vec<Result<Worker, Unusable>> {
        self.names()
            .into_iter()
            .filter(|&name| name != NATIVE)
            .map(|name| self.find(name))
            .collect()
    }

    fn names(&self) -> BTreeSet<&str> {
        let configured = self.tables.workers.keys().map(String::as_str);
        KNOWN.iter().map(|known| known.name).chain(configured).chain([NATIVE]).collect()
    }

    fn describe(&self, name: &str) -> Result<Worker, String> {
        if !self.names().contains(name) {
            let names = Vec::from_iter(self.names()).join(", ");
            return Err(format!("there is none of that name; choose from {names}"));
        }
        let config = self.tables.workers.get(name).cloned().unwrap_or_default();
        let known = known_agent(name, &config);
        let mut worker = Worker {
            name: name.to_owned(),
            program: Program::Native,
            model: config.model.clone(),
            readable: Vec::new(),
            hosts: Vec::new(),
            notice: None,
        };
        if known.is_none() && !config.inherit.is_empty() {
            return Err("ganger knows no set-up of it to inherit; use allow-read".into());
        }
        let command = match (known, &config.command[..]) {
            (Some(known), []) => vec![known.name.to_owned()],
            (None, []) if name == NATIVE && config.protocol.is_none() => return Ok(worker),
            (None, []) => return Err(format!("[workers.{name}] needs a `command`")),
            (_, command) => command.to_vec(),
        };
        let mut command =
            self.locate(&command, &mut worker.readable).map_err(|why| match known {
                Some(known) => format!("{why}; install it with `{}`", known.install),
                None => format!("{why}; correct the `command` of [workers.{name}]"),
            })?;
        if known.is_none() && config.protocol != Some(WorkerProtocol::Acp) {
            return Ok(Worker { program: Program::Own(command), ..worker });
        }
        let (kind, wires) = known.map_or((AgentKind::Acp, EVERY_WIRE), |it| (it.kind, it.wires));
        if kind == AgentKind::Codex
            && let Some(program) = program::codex_itself(&command[0])
        {
            command[0] = program;
        }
        let (installation, inherited) = (worker.readable.clone(), Inherited::default());
        let mut adapter = Adapter { kind, command, installation, wires, login: None, inherited };
        if let Some(known) = known {
            adapter.inherited = self.inherited(known, &config.inherit, &mut worker.readable)?;
            if config.inherit.contains(&Inherit::Login) {
                adapter.login = Some(self.login(known, &mut worker)?);
            }
        }
        Ok(Worker { program: Program::Adapter(Box::new(adapter)), ..worker })
    }
}

/// Goes by the protocol. Many agents speak ACP, so there the worker's or program's name decides.
fn known_agent(name: &str, config: &WorkerConfig) -> Option<&'static Known> {
    let program = Path::new(config.command.first().map_or(name, String::as_str));
    KNOWN.iter().find(|known| match config.protocol {
        None => known.name == name,
        Some(WorkerProtocol::Acp) => {
            known.protocol == WorkerProtocol::Acp
                && (known.name == name || program.ends_with(known.name))
        }
        Some(protocol) => known.protocol == protocol,
    })
}
