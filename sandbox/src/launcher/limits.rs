//! Watches memory, processes and disk by sampling, since cgroups are rarely the user's to make.

use std::collections::{HashMap, HashSet};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

use ganger_protocol::value::Tier;
use nix::fcntl::AtFlags;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::stat::{fstat, fstatat};
use nix::sys::statvfs::{Statvfs, fstatvfs, statvfs};
use nix::sys::time::TimeSpec;
use nix::time::{ClockId, clock_gettime};
use sysinfo::{MemoryRefreshKind, System};

use super::tree;
use crate::blueprint::Blueprint;
use crate::folders::{DEEPEST, handle, names_in, subfolder};
use crate::{Limit, Limits};

/// Looks come this often while the figures move, and thin out while they do not.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(800);
/// A pause is at least this many times the work of the look before it.
const PAUSE_PER_WORK: u32 = 50;
/// The unit of `st_blocks` and `ru_oublock`.
const BLOCK: u64 = 512;

pub(super) struct Watch {
    limits: Limits,
    /// Files in a private `/dev/shm` or home take memory that no process shows.
    has_memory_files: bool,
    disk: Disk,
    last_seen: (u64, u64, u64),
    pause: Duration,
    next_look: Instant,
}

impl Watch {
    pub(super) fn new(blueprint: &Blueprint, tier: Tier) -> io::Result<Self> {
        let mut watch = Self {
            limits: blueprint.limits,
            has_memory_files: tier == Tier::Namespaces,
            disk: Disk::new()?,
            last_seen: (0, 0, 0),
            pause: SHORTEST_PAUSE,
            next_look: Instant::now() + SHORTEST_PAUSE,
        };
        for folder in blueprint.metered.iter().chain([&blueprint.scratch]) {
            watch.meter(folder)?;
        }
        Ok(watch)
    }

    pub(super) fn meter(&mut self, folder: &Path) -> io::Result<()> {
        let folder = handle(folder)?;
        let used = used(&fstatvfs(&folder)?);
        self.disk.folders.push((folder, used));
        Ok(())
    }

    pub(super) fn next_look(&self) -> Instant {
        self.next_look
    }

    /// Does nothing before it is due.
    pub(super) fn look(&mut self) -> Option<Limit> {
        if Instant::now() < self.next_look {
            return None;
        }
        let began = thread_time();
        let processes = tree::all();
        if processes.len() as u64 > self.limits.processes {
            return Some(Limit::Processes(self.limits.processes));
        }
        let allowed = *self.limits.memory.get_or_insert_with(|| machine_memory() / 4 * 3);
        let memory = self.memory(&processes, resident);
        if memory > allowed && self.memory(&processes, proportional) > allowed {
            return Some(Limit::Memory(allowed));
        }
        let passed = self.look_at_disk(&processes);

        let seen = (processes.len() as u64, memory >> 20, self.disk.growth >> 20);
        let moved = std::mem::replace(&mut self.last_seen, seen) != seen;
        self.pause = if moved { SHORTEST_PAUSE } else { LONGEST_PAUSE.min(self.pause * 2) };
        let work = thread_time().saturating_sub(began);
        self.next_look =
            Instant::now() + self.pause.max(work * PAUSE_PER_WORK).min(LONGEST_PAUSE.max(work));
        passed
    }

    /// Files outlast their program, so this limit is checked once more at the end.
    pub(super) fn last_look(&mut self) -> Option<Limit> {
        self.look_at_disk(&[])
    }

    fn look_at_disk(&mut self, processes: &[i32]) -> Option<Limit> {
        self.disk.exceeds(self.limits.disk, processes).then_some(Limit::Disk(self.limits.disk))
    }

    fn memory(&self, processes: &[i32], kibibytes: fn(i32) -> Option<u64>) -> u64 {
        let files = self.has_memory_files.then(|| statvfs("/").ok()).flatten();
        processes.iter().filter_map(|&pid| kibibytes(pid)).sum::<u64>() * 1024
            + files.as_ref().map_or(0, used)
    }
}

/// Quick to read, but counts the pages that forked processes share once for each.
fn resident(pid: i32) -> Option<u64> {
    tree::sum_of_fields(&format!("/proc/{pid}/status"), &["RssAnon:", "RssShmem:", "VmSwap:"])
}

fn proportional(pid: i32) -> Option<u64> {
    let fields = ["Pss_Anon:", "Pss_Shmem:", "SwapPss:"];
    tree::sum_of_fields(&format!("/proc/{pid}/smaps_rollup"), &fields).or_else(|| resident(pid))
}

/// In a container, its share.
fn machine_memory() -> u64 {
    let Ok(mut system) = System::new() else { return u64::MAX };
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    match system.total_memory() {
        0 => u64::MAX,
        total => system.cgroup_limits().map_or(total, |limits| limits.total_memory),
    }
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map_or(Duration::ZERO, Duration::from)
}

fn used(disk: &Statvfs) -> u64 {
    disk.blocks().saturating_sub(disk.blocks_free()) * disk.fragment_size()
}

struct Disk {
    /// Each with how full its file system was at the last look.
    folders: Vec<(OwnedFd, u64)>,
    /// How much those file systems have grown in all, by anyone's doing.
    growth: u64,
    /// A copy of the project is full of older files, which are not the program's.
    since: TimeSpec,
}

impl Disk {
    fn new() -> io::Result<Self> {
        Ok(Self { folders: Vec::new(), growth: 0, since: clock_gettime(ClockId::CLOCK_REALTIME)? })
    }

    /// Walking the files is slow, so it waits until cheaper signs say that the limit may be near.
    fn exceeds(&mut self, limit: u64, processes: &[i32]) -> bool {
        for (folder, before) in &mut self.folders {
            let now = fstatvfs(&*folder).as_ref().map_or(*before, used);
            self.growth += now.saturating_sub(std::mem::replace(before, now));
        }
        let written = getrusage(UsageWho::RUSAGE_CHILDREN)
            .map_or(0, |usage| usage.block_writes() as u64 * BLOCK);
        let mut seen = HashSet::new();
        let sizes = self.folders.iter().map(|(folder, _)| self.size(folder.as_fd(), &mut seen, 0));
        self.growth + written > limit / 2 && sizes.sum::<u64>() + self.nameless(processes) > limit
    }

    /// Files that are open and in no folder, such as those in which test runners catch output.
    fn nameless(&self, processes: &[i32]) -> u64 {
        let stats = self.folders.iter().filter_map(|(folder, _)| fstat(folder).ok());
        let disks = Vec::from_iter(stats.map(|stat| stat.st_dev));
        let open = processes.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")));
        let files = open.flatten().filter_map(|link| fs::metadata(link.ok()?.path()).ok());
        let files = files.filter(|file| file.nlink() == 0 && disks.contains(&file.dev()));
        let sizes = files.map(|file| ((file.dev(), file.ino()), file.blocks() * BLOCK));
        HashMap::<_, _>::from_iter(sizes).into_values().sum()
    }

    fn size(&self, folder: BorrowedFd, seen: &mut HashSet<(u64, u64)>, depth: usize) -> u64 {
        let mut total = 0;
        for name in names_in(folder).unwrap_or_default() {
            let Ok(stat) = fstatat(folder, &*name, AtFlags::AT_SYMLINK_NOFOLLOW) else { continue };
            let is_new = TimeSpec::new(stat.st_ctime, stat.st_ctime_nsec) >= self.since;
            if is_new && seen.insert((stat.st_dev, stat.st_ino)) {
                total += stat.st_blocks as u64 * BLOCK;
            }
            if stat.st_mode & libc::S_IFMT == libc::S_IFDIR && depth < DEEPEST {
                total += subfolder(folder, &*name)
                    .map_or(0, |inner| self.size(inner.as_fd(), seen, depth + 1));
            }
        }
        total
    }
}
