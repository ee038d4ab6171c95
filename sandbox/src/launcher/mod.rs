//! The process that builds one sandbox and then keeps it. All of it is synchronous.

mod broker;
mod doors;
mod inquiry;
mod keeper;
mod landlock;
mod limits;
mod mounts;
mod namespaces;
mod program;
mod quarters;
mod seccomp;
mod tree;

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::fd::{AsFd, OwnedFd};
use std::process::ExitCode;

use ganger_protocol::value::Tier;
use nix::sys::prctl;
use nix::sys::signal::SigSet;
use nix::unistd::{ForkResult, chdir, dup2_stdin};

use crate::blueprint::{AnyPath, Blueprint, LAUNCH, Order, Report, Role};
use crate::channel::Channel;
use crate::error::During;
use crate::folders::remove_tree;
use crate::sys::{self, OneThread};
use crate::{SetupError, Step};
use broker::Broker;
use doors::Doors;
use keeper::Keeper;
use limits::Watch;
use program::Start;
use quarters::Quarters;

/// Call this first in `main`, before any thread starts. If it returns a status, this process was a
/// sandbox's launcher and must now exit with it. `worker` is what [`Program::Worker`] runs.
///
/// [`Program::Worker`]: crate::Program::Worker
pub fn launcher(worker: fn() -> ExitCode) -> Option<ExitCode> {
    std::env::args_os().nth(1).filter(|first| first == LAUNCH)?;
    let alone = OneThread::at_start();
    match fork_on_request(&alone) {
        Ok(Some((Role::Launcher(tier), supervisor))) => {
            if let Err(error) = launch(alone, tier, &supervisor, worker) {
                let _ = supervisor.send(&Report::Failed(error), &[]);
            }
        }
        Ok(Some((Role::Janitor, supervisor))) => delete_on_request(&supervisor),
        Ok(None) | Err(_) => {}
    }
    Some(ExitCode::SUCCESS)
}

/// Returns in each child with its channel to the supervisor, and in the parent, with none, once the
/// supervisor has gone.
fn fork_on_request(alone: &OneThread) -> io::Result<Option<(Role, Channel)>> {
    // Ctrl-C reaches the supervisor's whole group, and a keeper has to outlive it to clean up.
    SigSet::all().thread_block()?;
    let requests = take_channel(alone)?;
    while let Some((role, mut fds)) = requests.receive()? {
        let supervisor = Channel(fds.pop().ok_or(io::ErrorKind::InvalidData)?);
        match alone.fork().during(Step::Launch) {
            Ok(ForkResult::Child) => return Ok(Some((role, supervisor))),
            Ok(ForkResult::Parent { .. }) => {}
            Err(error) => drop(supervisor.send(&Report::Failed(error), &[])),
        }
        while let Ok(Some(_)) = sys::reap() {}
    }
    Ok(None)
}

/// What cannot be deleted now goes when its run is pruned.
fn delete_on_request(supervisor: &Channel) {
    let _ = prctl::set_name(c"sandbox-janitor");
    sys::give_way();
    while let Ok(Some((folder, _))) = supervisor.receive::<AnyPath>() {
        let _ = remove_tree(&folder);
    }
}

/// The channel arrives as standard input. Whatever else the supervisor had inherited is closed.
fn take_channel(alone: &OneThread) -> io::Result<Channel> {
    alone.close_other_descriptors()?;
    let channel = Channel(io::stdin().as_fd().try_clone_to_owned()?);
    dup2_stdin(io::stdout())?;
    Ok(channel)
}

fn launch(
    alone: OneThread,
    tier: Tier,
    supervisor: &Channel,
    worker: fn() -> ExitCode,
) -> Result<(), SetupError> {
    let born = |process: OwnedFd| supervisor.send(&Report::Born, &[process.as_fd()]);
    born(sys::own_process().during(Step::Launch)?).during(Step::Launch)?;
    // If the machine runs out of memory, a sandbox goes before the user's own programs.
    let _ = fs::write("/proc/self/oom_score_adj", "500");
    match tier {
        Tier::Namespaces => namespaces::enter(&alone).during(Step::Namespaces)?,
        Tier::Landlock | Tier::Off => prctl::set_child_subreaper(true).during(Step::Launch)?,
    }
    let (mut blueprint, streams, channels) = receive_order(supervisor).during(Step::Launch)?;
    let mut doors = Doors::new(&blueprint.doors, channels);
    let mut watch = Watch::new(&blueprint, tier).during(Step::Scratch)?;

    let mut quarters = None;
    if tier == Tier::Landlock {
        let made = quarters.insert(Quarters::make(&mut blueprint).during(Step::Scratch)?);
        watch.meter(made.temporary()).during(Step::Scratch)?;
    }
    let waiting = Start { tier, blueprint: &blueprint, streams, worker }.fork(alone)?;
    if tier == Tier::Namespaces {
        mounts::build(&blueprint, &mut doors)?;
        namespaces::join_network(waiting.network()?).during(Step::Namespaces)?;
        doors.listen_on_ports()?;
    }
    chdir(&*blueprint.cwd).during_at(Step::Enter, &blueprint.cwd)?;
    harden(tier).during(Step::Launch)?;
    let (program, listener) = waiting.release()?;
    let _ = supervisor.send(&Report::Started, &[]);

    let temporary = quarters.as_ref().map_or("/tmp".as_ref(), Quarters::temporary);
    let broker = listener.map(|it| Broker::new(it, tier, &blueprint, program, &doors, temporary));
    let exit = Keeper { tier, supervisor, program, doors: &doors, watch }.keep(broker);
    let _ = supervisor.send(&Report::Ended(exit), &[]);
    // Deleting comes after the report, which nothing need wait for.
    drop(quarters);
    Ok(())
}

fn receive_order(supervisor: &Channel) -> io::Result<(Blueprint, [OwnedFd; 3], Vec<OwnedFd>)> {
    let Some((Order::Start, fds)) = supervisor.receive()? else {
        return Err(io::ErrorKind::UnexpectedEof.into());
    };
    let mut fds = fds.into_iter();
    let mut next = || fds.next().ok_or(io::ErrorKind::InvalidData);
    let (mut file, streams) = (File::from(next()?), [next()?, next()?, next()?]);
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok((postcard::from_bytes(&bytes).map_err(io::Error::other)?, streams, fds.collect()))
}

/// The keeper acts for the program, so it has no more privilege; and it cannot be looked into.
fn harden(tier: Tier) -> nix::Result<()> {
    // `killall ganger` should end the supervisor, and leave this process to end the rest.
    prctl::set_name(c"sandbox-keeper")?;
    if tier != Tier::Off {
        prctl::set_no_new_privs()?;
        sys::drop_capabilities()?;
    }
    prctl::set_dumpable(false)
}
