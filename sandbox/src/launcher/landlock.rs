//! Landlock rules: the whole wall around files in one tier, and a second wall in the other.

use std::fs;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use ganger_protocol::value::Tier;
use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
};
use nix::fcntl::{AT_FDCWD, FcntlArg, OFlag, fcntl, openat};
use nix::sys::stat::{Mode, fstat};

use crate::blueprint::{Blueprint, Kind};

pub(super) fn restrict(tier: Tier, blueprint: &Blueprint) -> io::Result<()> {
    // Version 1 forbids every rename between folders, so there the mounts alone are the wall.
    if tier == Tier::Namespaces && blueprint.landlock_abi < 2 {
        return Ok(());
    }
    let enforce = || {
        let mut rules = Rules::new(tier, blueprint)?;
        if tier == Tier::Namespaces {
            rules.follow_mounts(blueprint)
        } else {
            rules.stand_alone(blueprint)
        }?;
        rules.allow_streams();
        rules.ruleset.restrict_self()
    };
    match enforce().map_err(io::Error::other)?.ruleset {
        RulesetStatus::NotEnforced => Err(io::ErrorKind::Unsupported.into()),
        RulesetStatus::FullyEnforced | RulesetStatus::PartiallyEnforced => Ok(()),
    }
}

struct Rules {
    ruleset: RulesetCreated,
    read: BitFlags<AccessFs>,
    write: BitFlags<AccessFs>,
}

impl Rules {
    fn new(tier: Tier, blueprint: &Blueprint) -> Result<Self, RulesetError> {
        let abi = ABI::from(i32::from(blueprint.landlock_abi));
        let mut ruleset = Ruleset::default().handle_access(AccessFs::from_all(abi))?;
        if blueprint.landlock_scopes_signals() {
            ruleset = ruleset.scope(Scope::Signal | Scope::AbstractUnixSocket)?;
        }
        if tier == Tier::Landlock && abi >= ABI::V4 {
            // The broker makes every connection that is allowed.
            ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
        }
        let write = AccessFs::from_all(abi) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
        Ok(Self { ruleset: ruleset.create()?, read: AccessFs::from_read(abi), write })
    }

    /// All that is mounted may be read, and what is mounted for writing may be written.
    fn follow_mounts(&mut self, blueprint: &Blueprint) -> Result<(), RulesetError> {
        self.allow(Path::new("/"), self.read)?;
        self.allow(Path::new("/dev"), self.write)?;
        for place in blueprint.places.iter().filter(|place| !place.path.starts_with("/dev")) {
            use Kind::{Cache, Door, Overlay, Private, Write};
            if matches!(place.kind, Write { .. } | Overlay { .. } | Cache(_) | Private(_) | Door) {
                self.allow(&place.path, self.write)?;
            }
        }
        Ok(())
    }

    fn stand_alone(&mut self, blueprint: &Blueprint) -> Result<(), RulesetError> {
        let concealed =
            blueprint.places.iter().filter(|place| place.nested && place.kind.conceals());
        // A secret that does not exist must not cost its folder the right to new files.
        let secrets: Vec<&Path> =
            concealed.map(|place| &*place.path).filter(|path| path.exists()).collect();
        for place in &blueprint.places {
            match &place.kind {
                Kind::Read | Kind::Cache(_) | Kind::Proc => {
                    self.allow_around(&place.path, self.read, &secrets)?
                }
                Kind::Write { source } => self.allow_around(source, self.write, &secrets)?,
                Kind::Device { source } => self.allow(source, self.write)?,
                _ => {}
            }
        }
        // Not /dev/pts, which has the user's own terminals: the broker opens the program's.
        for multiplexer in ["/dev/ptmx", "/dev/pts/ptmx"] {
            self.allow(Path::new(multiplexer), self.write)?;
        }
        // Semaphores live here and nowhere else. Other programs' names and sockets in it stay shut.
        self.allow(Path::new("/dev/shm"), self.write & !(AccessFs::ReadDir | AccessFs::ResolveUnix))
    }

    /// Landlock can only add rights, so a folder that holds a secret is allowed entry by entry.
    fn allow_around(
        &mut self,
        path: &Path,
        access: BitFlags<AccessFs>,
        secrets: &[&Path],
    ) -> Result<(), RulesetError> {
        let below = |secret: &&Path| secret.starts_with(path) && *secret != path;
        let secrets: Vec<&Path> = secrets.iter().copied().filter(below).collect();
        if secrets.is_empty() {
            return self.allow(path, access);
        }
        self.allow(path, AccessFs::ReadDir.into())?;
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            let path = entry.path();
            if !secrets.contains(&&*path) && entry.file_type().is_ok_and(|kind| !kind.is_symlink())
            {
                self.allow_around(&path, access, &secrets)?;
            }
        }
        Ok(())
    }

    /// `> /dev/stdout` opens the file or terminal behind a stream again, wherever that is.
    fn allow_streams(&mut self) {
        let (input, output, errors) = (io::stdin(), io::stdout(), io::stderr());
        for stream in [input.as_fd(), output.as_fd(), errors.as_fd()] {
            let kind = fstat(stream).map(|stat| stat.st_mode & libc::S_IFMT);
            let access = match fcntl(stream, FcntlArg::F_GETFL).map(|flags| flags & libc::O_ACCMODE)
            {
                Ok(libc::O_RDWR) => self.write,
                Ok(libc::O_WRONLY) => self.write & !self.read,
                _ => self.read,
            };
            if matches!(kind, Ok(libc::S_IFREG | libc::S_IFCHR)) {
                // Landlock has no rules for a file that lives only in memory, and needs none.
                let _ = self.allow_open(stream, access);
            }
        }
    }

    /// Skips what is missing. Rights that only a folder can have are dropped for a file.
    fn allow(&mut self, path: &Path, access: BitFlags<AccessFs>) -> Result<(), RulesetError> {
        let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        openat(AT_FDCWD, path, flags, Mode::empty())
            .map_or(Ok(()), |file| self.allow_open(file.as_fd(), access))
    }

    fn allow_open(
        &mut self,
        file: BorrowedFd,
        access: BitFlags<AccessFs>,
    ) -> Result<(), RulesetError> {
        (&mut self.ruleset).add_rule(PathBeneath::new(file, access)).map(drop)
    }
}
