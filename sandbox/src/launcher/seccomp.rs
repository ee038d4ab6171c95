//! The system calls that a confined program may not make, and those that the broker decides.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::OwnedFd;

use ganger_protocol::value::Tier;
use libc::{
    BPF_ABS, BPF_JA, BPF_JGT, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, ENOSYS, SECCOMP_RET_ALLOW,
    SECCOMP_RET_ERRNO, SECCOMP_RET_TRAP, SECCOMP_RET_USER_NOTIF,
};
use nix::errno::Errno;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

use super::broker;
use crate::blueprint::Blueprint;
use crate::sys;

/// `mseal`, the newest call that these lists were checked against. Anything above it, which
/// includes the whole x32 ABI, looks as it would on an older kernel.
const NEWEST_CALL: u32 = 462;
/// `F_SETOWN_EX`, `FIOSETOWN` and `SIOCSPGRP` aim a file's signals at a process named in memory.
const SET_OWNER_EX: u64 = 15;
const OWNER_IOCTLS: [u64; 2] = [0x8901, 0x8902];
const FS_IOC_FSSETXATTR: u64 = 0x401c_5820;

/// A system call, or only those uses of it whose arguments pass some tests.
#[derive(Debug, Clone)]
pub(super) struct Pattern {
    call: i64,
    tests: Vec<(u8, SeccompCmpOp, u64)>,
}

pub(super) fn call(call: i64) -> Pattern {
    Pattern { call, tests: Vec::new() }
}

pub(super) fn calls(numbers: &[i64]) -> Vec<Pattern> {
    numbers.iter().copied().map(call).collect()
}

impl Pattern {
    pub(super) fn with(self, argument: u8, value: u64) -> Self {
        self.test(argument, SeccompCmpOp::Eq, value)
    }

    pub(super) fn without(self, argument: u8, value: u64) -> Self {
        self.test(argument, SeccompCmpOp::Ne, value)
    }

    pub(super) fn with_bits(self, argument: u8, mask: u64, value: u64) -> Self {
        self.test(argument, SeccompCmpOp::MaskedEq(mask), value)
    }

    pub(super) fn with_flag(self, argument: u8, flag: i32) -> Self {
        self.with_bits(argument, flag as u64, flag as u64)
    }

    fn test(mut self, argument: u8, comparison: SeccompCmpOp, value: u64) -> Self {
        self.tests.push((argument, comparison, value));
        self
    }
}

/// Returns the listener at which brokered calls arrive, if there is one.
pub(super) fn install(tier: Tier, blueprint: &Blueprint) -> io::Result<Option<OwnedFd>> {
    let mut groups = refusals(tier, blueprint);
    groups.push((SECCOMP_RET_USER_NOTIF, broker::patterns(tier, blueprint)));
    let filter = compile(&groups).map_err(io::Error::other)?;
    // Before Linux 5.16 a filter also slows the program down, unless told not to.
    let plain = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    let listening = plain | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // So that a signal cannot make the broker do one thing twice. Needs Linux 5.19.
    let installed = match sys::install_filter(
        &filter,
        listening | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
    ) {
        Err(Errno::EINVAL) => sys::install_filter(&filter, listening),
        installed => installed,
    };
    // A process can have only one listener above it, and WSL2 has taken that. With namespaces the
    // broker is only a convenience.
    if tier == Tier::Namespaces && matches!(installed, Err(Errno::EBUSY)) {
        groups.pop();
        return Ok(sys::install_filter(&compile(&groups).map_err(io::Error::other)?, plain)?);
    }
    Ok(installed?)
}

/// Each answer and the calls that get it. The first match wins.
fn refusals(tier: Tier, blueprint: &Blueprint) -> Vec<(u32, Vec<Pattern>)> {
    use libc::*;
    let fail = |errno: i32| SECCOMP_RET_ERRNO | errno as u32;
    #[rustfmt::skip]
    let mut forbidden = calls(&[
        SYS_mount, SYS_umount2, SYS_pivot_root, SYS_open_tree, SYS_move_mount, SYS_fsopen,
        SYS_fspick, SYS_mount_setattr, SYS_setns, SYS_open_by_handle_at, SYS_bpf,
        SYS_perf_event_open, SYS_userfaultfd, SYS_keyctl, SYS_add_key, SYS_request_key, SYS_syslog,
    ]);
    // Every other kind of namespace takes a capability, which only this kind could give.
    forbidden
        .extend([SYS_clone, SYS_unshare].map(|number| call(number).with_flag(0, CLONE_NEWUSER)));
    forbidden.extend([TIOCSTI, TIOCLINUX].map(|request| call(SYS_ioctl).with(1, request as _)));
    // A filter cannot see the arguments of these. Programs fall back when they are missing.
    let mut missing = calls(&[SYS_clone3, SYS_io_uring_setup]);
    // Some families, such as vsock, reach out of a network namespace.
    let families = [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK];
    let foreign = |number| {
        families.iter().fold(call(number), |other, &family| other.without(0, family as u64))
    };
    let mut closed = vec![foreign(SYS_socket), foreign(SYS_socketpair)];

    if !blueprint.landlock_scopes_signals() {
        if tier == Tier::Landlock {
            missing.push(call(SYS_pidfd_send_signal));
            forbidden.push(call(SYS_fcntl).with(1, SET_OWNER_EX));
            forbidden.extend(OWNER_IOCTLS.map(|request| call(SYS_ioctl).with(1, request)));
        } else if blueprint.terminal {
            forbidden.push(call(SYS_kill).with(0, 0));
        }
    }
    let mut groups = Vec::new();
    if tier == Tier::Landlock {
        // Without an IPC namespace these would reach the user's other programs.
        #[rustfmt::skip]
        missing.extend(calls(&[
            SYS_shmget, SYS_shmat, SYS_shmctl, SYS_semget, SYS_semop, SYS_semtimedop, SYS_semctl,
            SYS_msgget, SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_mq_open, SYS_mq_unlink,
        ]));
        #[cfg(target_arch = "x86_64")]
        missing.extend(calls(&[SYS_utime, SYS_utimes, SYS_futimesat]));
        closed.push(call(SYS_socket).with(0, AF_NETLINK as u64).without(2, NETLINK_ROUTE as u64));
        groups.push((fail(EOPNOTSUPP), unguarded_by_landlock()));
        // The broker cannot serve a process that hides its memory, so this only seems to work.
        groups.push((fail(0), vec![call(SYS_prctl).with(0, PR_SET_DUMPABLE as u64).with(1, 0)]));
    }
    groups.extend([(fail(EPERM), forbidden), (fail(ENOSYS), missing), (fail(EACCES), closed)]);
    groups
}

/// Ways round Landlock that programs can do without, as on a system that lacks the feature.
fn unguarded_by_landlock() -> Vec<Pattern> {
    use libc::*;
    #[rustfmt::skip]
    let mut patterns = calls(&[
        SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr,
    ]);
    patterns.extend(
        [FS_IOC_SETFLAGS as _, FS_IOC_FSSETXATTR].map(|request| call(SYS_ioctl).with(1, request)),
    );
    // TCP Fast Open connects without `connect`.
    let sends = [(SYS_sendto, 3), (SYS_sendmsg, 2), (SYS_sendmmsg, 3)];
    patterns.extend(sends.map(|(number, flags)| call(number).with_flag(flags, MSG_FASTOPEN)));
    patterns
}

/// seccompiler gives a filter one answer, and cannot notify. So each group is compiled alone, and
/// then rewritten to give its own answer on a match and to go on to the next group otherwise.
fn compile(groups: &[(u32, Vec<Pattern>)]) -> Result<BpfProgram, BackendError> {
    let statement = |code: u32, k| sock_filter { code: code as u16, jt: 0, jf: 0, k };
    let answer = |value| statement(BPF_RET | BPF_K, value);
    let mut filter = Vec::new();
    for (value, patterns) in groups {
        let group = compile_group(patterns)?;
        let after = (0..group.len() as u32).rev();
        filter.extend(group.into_iter().zip(after).map(|(step, after)| match step {
            _ if step == answer(SECCOMP_RET_TRAP) => answer(*value),
            _ if step == answer(SECCOMP_RET_ALLOW) => statement(BPF_JMP | BPF_JA, after),
            _ => step,
        }));
    }
    filter.extend([
        statement(BPF_LD | BPF_W | BPF_ABS, 0),
        sock_filter { jf: 1, ..statement(BPF_JMP | BPF_JGT | BPF_K, NEWEST_CALL) },
        answer(SECCOMP_RET_ERRNO | ENOSYS as u32),
        answer(SECCOMP_RET_ALLOW),
    ]);
    Ok(filter)
}

/// The result also kills a program that makes calls of another architecture.
fn compile_group(patterns: &[Pattern]) -> Result<BpfProgram, BackendError> {
    let mut rules = BTreeMap::<i64, Vec<SeccompRule>>::new();
    for Pattern { call, tests } in patterns {
        let rules = rules.entry(*call).or_default();
        // The kernel ignores the upper half of these arguments, so the filter must too.
        let conditions = tests.iter().map(|(argument, comparison, value)| {
            SeccompCondition::new(*argument, SeccompCmpArgLen::Dword, comparison.clone(), *value)
        });
        if !tests.is_empty() {
            rules.push(SeccompRule::new(conditions.collect::<Result<_, _>>()?)?);
        }
    }
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Trap, architecture)?.try_into()
}
