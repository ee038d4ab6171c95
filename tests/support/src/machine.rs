//! What the machine under the tests has to offer.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::{env, fs};

use nix::unistd::{self, Pid};

use crate::project::Project;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tier {
    Namespaces,
    Landlock,
}

impl Tier {
    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Landlock => "landlock",
        }
    }

    /// The tier to which `TEST_TIER` holds the tests.
    pub(crate) fn forced() -> Option<Self> {
        let name = env::var("TEST_TIER").ok()?;
        let tier = [Self::Namespaces, Self::Landlock].into_iter().find(|tier| tier.name() == name);
        Some(tier.expect("TEST_TIER is `namespaces` or `landlock`"))
    }

    /// The tiers that the binary does not refuse for this user, best first.
    pub(crate) fn available(binary: &str, user: User) -> &'static [Self] {
        static FOUND: [OnceLock<Vec<Tier>>; 2] = [const { OnceLock::new() }; 2];
        FOUND[user as usize].get_or_init(|| {
            let project = Project::new(binary).as_user(user);
            let mut tiers =
                Self::forced().map_or(vec![Self::Namespaces, Self::Landlock], |tier| vec![tier]);
            tiers.retain(|tier| project.exec("true", &["--sandbox", tier.name()]).status() != 2);
            assert!(!tiers.is_empty(), "no sandbox starts on this machine");
            tiers
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum User {
    /// Whoever started the tests.
    Current,
    /// Someone without privileges: `nobody` if root started the tests, or else the same user.
    Plain,
}

impl User {
    /// Both, where they differ.
    pub fn available() -> &'static [Self] {
        if unistd::geteuid().is_root() { &[Self::Current, Self::Plain] } else { &[Self::Current] }
    }

    /// The user and group to change to, if a change is needed.
    pub(crate) fn ids(self) -> Option<(u32, u32)> {
        (self == Self::Plain && unistd::geteuid().is_root()).then(|| {
            let nobody = unistd::User::from_name("nobody").unwrap().expect("a user named nobody");
            (nobody.uid.as_raw(), nobody.gid.as_raw())
        })
    }
}

/// Where a program is on the `PATH` with which the tests were started.
pub fn find_program(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(name)).find(|path| path.is_file())
}

/// The live processes whose command line holds `marker`, with that line.
pub(crate) fn processes(marker: &str) -> Vec<(Pid, String)> {
    let describe = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
        let line = fs::read(entry.path().join("cmdline")).ok()?;
        let line = String::from_utf8_lossy(&line).replace('\0', " ");
        line.contains(marker).then(|| (pid, line.trim_end().to_owned()))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(describe).collect()
}
