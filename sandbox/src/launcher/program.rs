//! The keeper's child: it shuts the last walls on itself, and becomes the program.

use std::convert::Infallible;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{self, Command, ExitCode};

use ganger_protocol::value::Tier;
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, chdir, dup2_stderr, dup2_stdin, dup2_stdout, setsid};

use super::{harden, landlock, namespaces, seccomp};
use crate::blueprint::{Blueprint, Entry};
use crate::channel::Channel;
use crate::error::During;
use crate::sys::OneThread;
use crate::{Program, SetupError, Step};

/// The kernel's limit counts threads, and is only there to slow a fork bomb until it is noticed.
const THREADS_PER_PROCESS: u64 = 4;
const SPARE_THREADS: u64 = 4096;

pub(super) struct Start<'a> {
    pub tier: Tier,
    pub blueprint: &'a Blueprint,
    pub streams: [OwnedFd; 3],
    pub worker: fn() -> ExitCode,
}

/// The child, while it waits for its files to be in place.
pub(super) struct Waiting {
    pid: Pid,
    channel: Channel,
}

impl Waiting {
    /// The network that the child has made for itself.
    pub(super) fn network(&self) -> Result<OwnedFd, SetupError> {
        self.receive()?.ok_or(io::ErrorKind::UnexpectedEof).during(Step::Launch)
    }

    /// Returns once the program runs, with its seccomp listener if it has one.
    pub(super) fn release(self) -> Result<(Pid, Option<OwnedFd>), SetupError> {
        // A child that has already failed has left its reason.
        let _ = self.channel.send(&true, &[]);
        let mut listener = None;
        while let Some(next) = self.receive()? {
            listener = Some(next);
        }
        Ok((self.pid, listener))
    }

    /// The child's next descriptor. `None` once it has become the program, which closes its end.
    fn receive(&self) -> Result<Option<OwnedFd>, SetupError> {
        match self.channel.receive::<Option<SetupError>>().during(Step::Launch)? {
            Some((Some(error), _)) => {
                let _ = waitpid(self.pid, None);
                Err(error)
            }
            received => Ok(received.and_then(|(_, mut fds)| fds.pop())),
        }
    }
}

impl Start<'_> {
    /// The kernel is slow to make a network and to take in a filter, so the child sees to those
    /// while the keeper mounts.
    pub(super) fn fork(self, alone: OneThread) -> Result<Waiting, SetupError> {
        let (near, far) = Channel::pair().during(Step::Launch)?;
        let ForkResult::Parent { child } = alone.fork().during(Step::Launch)? else {
            drop(near);
            let Err(error) = self.become_program(&alone, &far);
            let _ = far.send(&Some(error), &[]);
            process::exit(1)
        };
        // Out of the supervisor's group, so that a kill of that group leaves the keeper to clean up.
        let _ = setsid();
        Ok(Waiting { pid: child, channel: near })
    }

    fn become_program(
        &self,
        alone: &OneThread,
        keeper: &Channel,
    ) -> Result<Infallible, SetupError> {
        let (tier, cwd) = (self.tier, &self.blueprint.cwd);
        let hand_over = |fd: OwnedFd| keeper.send(&None::<SetupError>, &[fd.as_fd()]);
        if tier == Tier::Namespaces {
            hand_over(namespaces::new_network().during(Step::Namespaces)?).during(Step::Launch)?;
        }
        harden(tier).and_then(|()| self.settle_in()).during(Step::Launch)?;
        alone.set_variables(&self.blueprint.env);
        if tier != Tier::Off
            && let Some(listener) = seccomp::install(tier, self.blueprint).during(Step::Seccomp)?
        {
            hand_over(listener).during(Step::Seccomp)?;
        }
        let released = keeper.receive::<bool>().during(Step::Launch)?;
        released.ok_or(io::ErrorKind::UnexpectedEof).during(Step::Launch)?;
        // The keeper's move to the new root has taken this process along, but for its folder.
        chdir(&**cwd).during_at(Step::Enter, cwd)?;
        if tier != Tier::Off {
            landlock::restrict(tier, self.blueprint).during(Step::Landlock)?;
        }
        // Only now: all descriptors that the user has in transit count against a sender's limit.
        self.limit_resources().during(Step::Launch)?;
        SigSet::empty().thread_set_mask().during(Step::Launch)?;

        let status = match &self.blueprint.entry {
            Entry::Program(Program::Command(words)) => {
                let (program, arguments) =
                    words.split_first().ok_or(io::ErrorKind::InvalidInput).during(Step::Launch)?;
                let error = Command::new(program).args(arguments).exec();
                return Err(error).during(Step::Run(program.display().to_string()));
            }
            Entry::Program(Program::Worker) => {
                alone.close_other_descriptors().during(Step::Launch)?;
                number((self.worker)())
            }
            Entry::Probe(probe) => {
                alone.close_other_descriptors().during(Step::Launch)?;
                probe
                    .run()
                    .map_or_else(|error| write!(io::stdout(), "{error}").map_or(2, |()| 1), |()| 0)
            }
        };
        process::exit(status)
    }

    fn settle_in(&self) -> nix::Result<()> {
        let [input, output, errors] = &self.streams;
        dup2_stdin(input)?;
        dup2_stdout(output)?;
        dup2_stderr(errors)?;
        if !self.blueprint.terminal {
            setsid()?;
        }
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        // A worker stays shut, so that its commands cannot write to its link through /proc.
        prctl::set_dumpable(!matches!(self.blueprint.entry, Entry::Program(Program::Worker)))
    }

    fn limit_resources(&self) -> nix::Result<()> {
        let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, self.blueprint.open_files.min(hard), hard)?;
        // Outside a user namespace, this limit would count the user's other programs too.
        if self.tier == Tier::Namespaces {
            let processes = self.blueprint.limits.processes;
            let threads =
                processes.saturating_mul(THREADS_PER_PROCESS).saturating_add(SPARE_THREADS);
            let (soft, hard) = getrlimit(Resource::RLIMIT_NPROC)?;
            setrlimit(Resource::RLIMIT_NPROC, soft.min(threads), hard.min(threads))?;
        }
        Ok(())
    }
}

/// An `ExitCode` can be compared, but does not give up its number.
fn number(code: ExitCode) -> i32 {
    (0..=u8::MAX).find(|&number| ExitCode::from(number) == code).map_or(1, i32::from)
}
