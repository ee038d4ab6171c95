//! Keeps signals and resource limits inside, where there is no PID namespace to do it.

use std::io;

use nix::errno::Errno;
use nix::unistd::{Pid, getpgid};

use super::call::{Call, DONE, Reply};
use crate::launcher::seccomp::{Pattern, call, calls};
use crate::launcher::tree;
use crate::sys;

pub(super) fn patterns(landlock_scopes_signals: bool) -> Vec<Pattern> {
    use libc::{SYS_kill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo, SYS_tgkill, SYS_tkill};
    // A limit on processor time kills as surely as a signal.
    let mut patterns = vec![call(libc::SYS_prlimit64).without(0, 0)];
    if !landlock_scopes_signals {
        patterns.extend(calls(&[
            SYS_kill,
            SYS_tkill,
            SYS_tgkill,
            SYS_rt_sigqueueinfo,
            SYS_rt_tgsigqueueinfo,
        ]));
        patterns.push(call(libc::SYS_fcntl).with(1, libc::F_SETOWN as u64).without(2, 0));
    }
    patterns
}

/// The target is a plain number, which cannot change once it has been checked.
pub(super) fn decide(call: &Call) -> io::Result<Reply> {
    let target = call.int(if call.number == libc::SYS_fcntl { 2 } else { 0 });
    if target <= 0 && call.number == libc::SYS_kill {
        return signal_many(call, target);
    }
    match tree::contains(target) {
        Some(true) => Ok(Reply::Proceed),
        Some(false) => Err(Errno::EPERM.into()),
        None => Err(Errno::ESRCH.into()),
    }
}

/// A group may have members outside, so those inside are signalled one by one.
fn signal_many(call: &Call, target: i32) -> io::Result<Reply> {
    let group_of = |pid| getpgid(Some(Pid::from_raw(pid))).map(Pid::as_raw);
    let mut members = tree::all();
    if target == -1 {
        let caller = tree::status_field(call.thread, "Tgid:");
        members.retain(|&pid| Some(pid as u64) != caller);
    } else {
        let group = if target == 0 { group_of(call.thread)? } else { target.saturating_neg() };
        members.retain(|&pid| group_of(pid) == Ok(group));
    }
    let sent = members.into_iter().map(|pid| sys::send_signal(pid, call.int(1)));
    sent.fold(Err(Errno::ESRCH), Result::or)?;
    Ok(DONE)
}
