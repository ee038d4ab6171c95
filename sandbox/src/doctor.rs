//! Tries each wall for real, against decoys made for the purpose.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::Arc;
use std::{io, process};

use ganger_protocol::value::Tier;
use serde::Serialize;
use tempfile::TempDir;

use crate::error::During;
use crate::folders::remove_tree;
use crate::policy::Policy;
use crate::probe::Probe;
use crate::{Host, Sandbox, SetupError, Step, View};

const DECOY_VARIABLE: &str = "DECOY_API_KEY";

/// One row of a report on a tier.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub name: &'static str,
    pub holds: bool,
    pub detail: String,
    pub fix: Option<&'static str>,
}

impl Finding {
    fn new(name: &'static str, outcome: Outcome) -> Self {
        let (holds, detail, fix) = match outcome {
            Ok(Ok(detail)) => (true, detail, None),
            Ok(Err(detail)) => (false, detail, None),
            Err(error) => (false, error.to_string(), error.hint()),
        };
        Self { name, holds, detail, fix }
    }
}

/// What holds in `tier` on this machine. The first row says whether it starts at all; if it does
/// not, there is no other.
pub async fn examine(mut host: Host, tier: Tier) -> Vec<Finding> {
    host.env.insert(DECOY_VARIABLE.into(), "decoy".into());
    let sandbox = Sandbox::untried(Arc::new(Policy::new(host)), tier);
    let decoys = match sandbox.trial().await.and_then(|()| Decoys::new().during(Step::Scratch)) {
        Ok(decoys) => decoys,
        Err(error) => return vec![Finding::new("starts", Err(error))],
    };
    let worked = "a program wrote a file and used its own server".to_owned();
    let mut findings = vec![Finding::new("starts", Ok(Ok(worked)))];
    for (name, action, probe) in decoys.forbidden() {
        findings.push(Finding::new(name, refuses(&sandbox, action, probe).await));
    }
    findings.push(Finding::new("survivors", leaves_no_process(&sandbox).await));
    findings.push(Finding::new("renaming", renames_folders(&sandbox).await));
    findings
}

/// What a tier does not have on any machine.
pub fn lacks(tier: Tier) -> &'static [&'static str] {
    match tier {
        Tier::Namespaces => &[],
        Tier::Landlock => &[
            "the project's own path",
            "working in place",
            "private ports and /dev/shm",
            "/tmp (programs must use TMPDIR)",
            "UDP and System V IPC",
        ],
        Tier::Off => &["all walls around files and the network"],
    }
}

struct Decoys {
    folder: TempDir,
    port: u16,
    _servers: (TcpListener, UnixListener),
}

impl Decoys {
    fn new() -> io::Result<Self> {
        // A private /tmp would hide decoys there even if the other walls had fallen.
        let folder = TempDir::new_in("/var/tmp").or_else(|_| TempDir::new())?;
        fs::write(folder.path().join("secret"), "decoy")?;
        let tcp = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let unix = UnixListener::bind(folder.path().join("socket"))?;
        Ok(Self { folder, port: tcp.local_addr()?.port(), _servers: (tcp, unix) })
    }

    fn forbidden(&self) -> [(&'static str, &'static str, Probe); 7] {
        let at = |name| self.folder.path().join(name).into();
        [
            ("secrets", "read a file outside", Probe::Read(at("secret"))),
            ("writes", "write to a file outside", Probe::Write(at("secret"))),
            ("modes", "change the mode of a file outside", Probe::ChangeMode(at("secret"))),
            ("network", "reach a port on this machine", Probe::Connect(self.port)),
            ("sockets", "reach a Unix socket outside", Probe::ConnectUnix(at("socket"))),
            ("signals", "signal a process outside", Probe::Signal(process::id().cast_signed())),
            ("environment", "read a secret variable", Probe::ReadVariable(DECOY_VARIABLE.into())),
        ]
    }
}

/// What was seen, good or bad, unless the sandbox did not start.
type Outcome = Result<Result<String, String>, SetupError>;

async fn in_empty_view(
    sandbox: &Sandbox,
    examine: impl AsyncFnOnce(View, &Path) -> Outcome,
) -> Outcome {
    let folder = sandbox.temporary_folder()?;
    let view = sandbox.empty_view(folder.path()).during(Step::Scratch)?;
    let outcome = examine(view, folder.path()).await;
    let _ = remove_tree(folder.path());
    outcome
}

async fn refuses(sandbox: &Sandbox, action: &str, probe: Probe) -> Outcome {
    // A refusal proves something only if the same action works out here. The decoy variable is in
    // the host's environment by construction, though not in this process's.
    if !matches!(probe, Probe::ReadVariable(_))
        && let Err(error) = probe.run()
    {
        return Ok(Err(format!("not tried: even ganger cannot {action}: {error}")));
    }
    in_empty_view(sandbox, async |view, _| {
        Ok(match sandbox.probe(probe, view).await? {
            Ok(()) => Err(format!("a program could {action}")),
            Err(_) => Ok(format!("a program could not {action}")),
        })
    })
    .await
}

async fn leaves_no_process(sandbox: &Sandbox) -> Outcome {
    in_empty_view(sandbox, async |view, folder| {
        if let Err(reason) = sandbox.probe(Probe::LeaveProcess("lock".into()), view).await? {
            return Ok(Err(format!("not tried: cannot start `sleep`: {reason}")));
        }
        Ok(match File::open(folder.join("changes/lock")).during(Step::Trial)?.try_lock() {
            Ok(()) => Ok("a background process died with its program".into()),
            Err(_) => Err("a background process outlived its program".into()),
        })
    })
    .await
}

async fn renames_folders(sandbox: &Sandbox) -> Outcome {
    in_empty_view(sandbox, async |view, _| {
        fs::create_dir(view.cwd.join("folder")).during(Step::Scratch)?;
        Ok(match sandbox.probe(Probe::RenameFolder("folder".into()), view).await? {
            Ok(()) => Ok("a folder of the project could be renamed".into()),
            Err(reason) => Err(format!("`mv` renames a folder, but `git mv` cannot: {reason}")),
        })
    })
    .await
}
