//! Node's compile cache for pi, without which each attempt would compile all of pi again.
//!
//! The cache is code, so no attempt may write it. It comes from a run of `pi --version` that sees no
//! project and no model.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use ganger_protocol::agent::{AgentKind, COMPILE_CACHE};
use ganger_protocol::value::Tier;
use ganger_sandbox::{Mount, Program, Sandbox, Spec, View, make_private_folder, remove_tree};

use crate::agents::Adapter;
use crate::site::Site;

pub(super) struct CompileCache<'a> {
    sandbox: &'a Sandbox,
    adapter: &'a Adapter,
    /// One for each command.
    folder: PathBuf,
    /// In that folder, under a name that changes with the installation.
    ready: PathBuf,
}

impl<'a> CompileCache<'a> {
    /// With no sandbox, pi has the user's own.
    pub(super) fn of(site: &'a Site, adapter: &'a Adapter) -> Option<Self> {
        if adapter.kind != AgentKind::Pi || site.sandbox.tier() == Tier::Off {
            return None;
        }
        let state = site.runtime.host().state.canonicalize().ok()?;
        let folder = state.join("compiled").join(digest(&adapter.command));
        let changed = |path: &PathBuf| path.metadata().map(|it| (it.ctime(), it.ino())).ok();
        let ready = folder.join(digest(Vec::from_iter(adapter.installation.iter().map(changed))));
        Some(Self { sandbox: &site.sandbox, adapter, folder, ready })
    }

    pub(super) fn find(&self) -> Option<PathBuf> {
        Some(self.ready.join(COMPILE_CACHE)).filter(|cache| cache.is_dir())
    }

    /// Does nothing if that has been done, or is being done elsewhere.
    pub(super) async fn fill(&self) -> io::Result<()> {
        if self.ready.exists() {
            return Ok(());
        }
        make_private_folder(self.folder.parent().unwrap_or(&self.folder))?;
        let lock = File::create(self.folder.with_extension("lock"))?;
        lock.try_lock()?;
        // Whoever held the lock may have just finished.
        if self.ready.exists() {
            return Ok(());
        }
        remove_tree(&self.folder)?;
        let (draft, scratch) = (self.folder.join("draft"), self.folder.join("scratch"));
        make_private_folder(&draft).and(make_private_folder(&scratch))?;

        let words = self.adapter.command.iter().map(Into::into).chain(["--version".into()]);
        let mounts = vec![Mount::Bind { at: draft.clone(), source: draft.clone() }];
        let view = View { cwd: draft.clone(), mounts, scratch, ..View::default() };
        let spec = Spec {
            allow_read: self.adapter.installation.clone(),
            env: vec![("TMPDIR".into(), draft.to_string_lossy().into())],
            ..Spec::new(Program::Command(words.collect()), view)
        };
        self.sandbox.spawn(spec).await.map_err(io::Error::other)?.wait().await;
        // The link would be followed outside the sandbox.
        if draft.join(COMPILE_CACHE).is_symlink() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        fs::rename(draft, &self.ready)
    }
}

fn digest(value: impl Hash) -> String {
    format!("{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(value))
}
