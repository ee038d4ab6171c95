//! Chooses a tier, and starts programs in it.

use std::fs;
use std::hash::Hash;
use std::io::{self, IsTerminal};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ganger_protocol::value::{SandboxChoice, Tier};
use nix::unistd::geteuid;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use crate::blueprint::{Blueprint, Entry};
use crate::channel::AsyncChannel;
use crate::door::Doors;
use crate::error::During;
use crate::folders::{make_private_folder, remove_tree};
use crate::memo::Memo;
use crate::nursery::OPEN_FILES;
use crate::policy::Policy;
use crate::probe::Probe;
use crate::{
    Address, Confined, Door, Doorway, Exit, Host, Mount, Program, SetupError, Spec, Stdio, Step,
    View, sys,
};

/// Below this, Landlock lets a program truncate any of the user's files.
const LEAST_LANDLOCK_ALONE: u8 = 3;
const PROBE_PATIENCE: Duration = Duration::from_secs(30);

/// A tier that is known to work on this machine.
#[derive(Debug)]
pub struct Sandbox {
    tier: Tier,
    landlock_abi: u8,
    policy: Arc<Policy>,
    doors: Doors,
    /// The first launcher, which gets ready while the caller prepares a view.
    spare: Mutex<Option<AsyncChannel>>,
    passed_trial: Memo,
}

impl Sandbox {
    /// Tries the tier in full, unless it has already worked since the machine started.
    pub async fn new(host: Host, choice: SandboxChoice) -> Result<Self, SetupError> {
        let policy = Arc::new(Policy::new(host));
        let proven = |tier| Self::untried(policy.clone(), tier).proven();
        match choice {
            SandboxChoice::Off => Ok(Self::untried(policy, Tier::Off)),
            SandboxChoice::Namespaces => proven(Tier::Namespaces).await,
            SandboxChoice::Landlock => proven(Tier::Landlock).await,
            SandboxChoice::Auto => match proven(Tier::Namespaces).await {
                Ok(sandbox) => Ok(sandbox),
                // A full disk, say, is no fault of the tier's.
                Err(error) if matches!(error.step, Step::Scratch | Step::Launch) => Err(error),
                Err(first) => proven(Tier::Landlock)
                    .await
                    .map_err(|second| io::Error::other(format!("{first}; {second}")))
                    .during(Step::Choose),
            },
        }
    }

    pub fn tier(&self) -> Tier {
        self.tier
    }

    /// The [`Door`] goes in a [`Spec`], and its connections come out of the [`Doorway`].
    pub fn door(&self, address: Address) -> io::Result<(Door, Doorway)> {
        self.doors.open(self.tier, address)
    }

    /// Returns once the program is running.
    pub async fn spawn(&self, spec: Spec) -> Result<Confined, SetupError> {
        self.start(Entry::Program(spec.program.clone()), &spec).await.inspect_err(|error| {
            if error.program_status().is_none() {
                self.passed_trial.forget();
            }
        })
    }

    pub(crate) fn untried(policy: Arc<Policy>, tier: Tier) -> Self {
        let host = &policy.host;
        let landlock_abi = sys::landlock_abi().min(host.landlock_abi.unwrap_or(u8::MAX));
        let circumstances = (machine(), geteuid(), host.nursery.binary(), landlock_abi);
        let passed_trial = Memo::new(&host.state, &tier.to_string(), circumstances);
        let (doors, spare) = Default::default();
        Self { tier, landlock_abi, policy, doors, spare, passed_trial }
    }

    /// Only success is remembered, so a machine that was just fixed is used at once.
    async fn proven(self) -> Result<Self, SetupError> {
        if self.passed_trial.recall::<()>().is_none() {
            self.trial().await?;
            self.passed_trial.keep(&());
        }
        *self.spare.lock() = self.launcher().ok();
        Ok(self)
    }

    fn launcher(&self) -> io::Result<AsyncChannel> {
        let spare = self.spare.lock().take();
        spare.map_or_else(|| self.policy.host.nursery.launcher(self.tier), Ok)
    }

    pub(crate) async fn trial(&self) -> Result<(), SetupError> {
        if self.tier == Tier::Landlock && self.landlock_abi < LEAST_LANDLOCK_ALONE {
            let found = self.landlock_abi;
            let cause = format!("its ABI is {found} here, and {LEAST_LANDLOCK_ALONE} is needed");
            return Err(io::Error::other(cause)).during(Step::Landlock);
        }
        let folder = self.temporary_folder()?;
        let view = self.empty_view(folder.path()).during(Step::Scratch)?;
        let outcome = self.probe(Probe::Work, view).await;
        let _ = remove_tree(folder.path());
        outcome?.map_err(io::Error::other).during(Step::Trial)
    }

    /// Beside the real views, since not every file system can hold an overlay.
    pub(crate) fn temporary_folder(&self) -> Result<TempDir, SetupError> {
        let state = &self.policy.host.state;
        let folder =
            make_private_folder(state).and_then(|()| TempDir::new_in(state.canonicalize()?));
        folder.during(Step::Scratch)
    }

    /// A view of an empty project, all made in `folder`.
    pub(crate) fn empty_view(&self, folder: &Path) -> io::Result<View> {
        let make = |name| {
            let path = folder.join(name);
            fs::create_dir(&path).map(|()| path)
        };
        let (at, upper, scratch) = (make("project")?, make("changes")?, make("scratch")?);
        let (cwd, mount) = match self.tier {
            Tier::Namespaces => {
                let layers = vec![at.clone()];
                (at.clone(), Mount::Overlay { at, layers, upper, work: make("work")? })
            }
            Tier::Landlock | Tier::Off => (upper.clone(), Mount::Bind { at, source: upper }),
        };
        Ok(View { cwd, mounts: vec![mount], scratch, ..View::default() })
    }

    /// Runs a probe in a sandbox. The inner error says why the probe's action failed.
    pub(crate) async fn probe(
        &self,
        probe: Probe,
        view: View,
    ) -> Result<Result<(), String>, SetupError> {
        let mut confined =
            self.start(Entry::Probe(probe), &Spec::new(Program::Worker, view)).await?;
        let exit = timeout(PROBE_PATIENCE, confined.wait()).await.during(Step::Trial)?;
        let mut reason = String::new();
        if let Some(output) = &mut confined.stdout {
            let read = timeout(PROBE_PATIENCE, output.read_to_string(&mut reason)).await;
            read.during(Step::Trial)?.during(Step::Trial)?;
        }
        match exit {
            Exit::Code(0) => Ok(Ok(())),
            Exit::Code(1) => Ok(Err(reason)),
            _ => Err(io::Error::other(format!("a probe {exit}"))).during(Step::Trial),
        }
    }

    async fn start(&self, entry: Entry, spec: &Spec) -> Result<Confined, SetupError> {
        let launched = Confined::new(self.launcher().during(Step::Launch)?);
        let terminal = spec.stdio == Stdio::Inherited
            && (io::stdin().is_terminal() || io::stdout().is_terminal());
        let metered = spec.view.mounts.iter().map(|mount| match mount {
            Mount::Overlay { upper: folder, .. } | Mount::Bind { source: folder, .. } => folder,
        });
        let blueprint = Blueprint {
            entry,
            cwd: (&spec.view.cwd).into(),
            env: self.policy.environment(self.tier, spec, terminal),
            home: (&self.policy.home).into(),
            places: self.policy.places(self.tier, spec, terminal)?,
            scratch: (&spec.view.scratch).into(),
            metered: metered.map(Into::into).collect(),
            doors: spec.doors.iter().map(|door| door.0.address.clone()).collect(),
            limits: spec.limits,
            open_files: *OPEN_FILES,
            landlock_abi: self.landlock_abi,
            terminal,
        };
        launched.start(&blueprint, spec.stdio, &spec.doors).await
    }
}

/// What a trial's result depends on. Containers share a boot and may share a state folder, but each
/// has a newly made root.
fn machine() -> impl Hash {
    let settings = [
        "kernel/random/boot_id",
        "user/max_user_namespaces",
        "kernel/apparmor_restrict_unprivileged_userns",
    ];
    let root = fs::metadata("/").map(|root| (root.dev(), root.ctime(), root.ctime_nsec()));
    (settings.map(|name| fs::read(Path::new("/proc/sys").join(name)).ok()), root.ok())
}
