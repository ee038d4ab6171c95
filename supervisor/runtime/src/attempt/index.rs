//! The shared code index. A confined indexer writes it from the user's own files, and workers can
//! only read it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ganger_protocol::event::Kind;
use ganger_protocol::link::{End, FromWorker, ToWorker};
use ganger_protocol::verdict::StopReason;
use ganger_sandbox::{
    Mount, Program, Sandbox, Spec, Stdio, View, make_private_folder, remove_tree,
};
use tokio::time::{sleep, timeout};

use super::Attempt;
use super::cell::Pipes;
use super::link::Link;
use crate::{Context, Error, Runtime};

/// The indexer stops by itself well before this, and keeps what it has.
const PATIENCE: Duration = Duration::from_mins(5);
const LOCK_POLL: Duration = Duration::from_millis(25);
const MAX_OUTPUT: u64 = 1 << 20;
const FILE: &str = "index.db";

struct SharedIndex<'a> {
    project: &'a Path,
    folder: PathBuf,
    sandbox: &'a Sandbox,
}

impl Runtime {
    /// Brings the project's code index up to date, and says what that took.
    pub async fn index(&self, context: &Context) -> Result<String, Error> {
        let sandbox = self.sandbox(context.settings.overlaid(&context.flags).sandbox()).await?;
        SharedIndex::of(self, &context.project, &sandbox).update().await.map_err(Error::Index)
    }

    /// What `search_code` would find in the project, in its `auto` mode and without a model.
    pub async fn search(&self, context: &Context, query: &str) -> Result<String, Error> {
        self.index(context).await?;
        let sandbox = self.sandbox(context.settings.overlaid(&context.flags).sandbox()).await?;
        let index = SharedIndex::of(self, &context.project, &sandbox);
        index.search(query).await.map_err(Error::Index)
    }
}

impl Attempt<'_> {
    /// Lets a view read the index, once there is one.
    pub(super) fn with_index(&self, mut view: View) -> View {
        view.readable.extend(self.shared_index().ready().ok());
        view
    }

    /// If the indexer fails, the worker indexes all by itself.
    pub(super) async fn index(&self) -> ToWorker {
        let index = self.shared_index();
        if let Err(error) = index.update().await {
            self.reporter.emit(Kind::Notice { text: Error::Index(error).to_string() });
        }
        let shared = index.ready().unwrap_or_default().join(FILE);
        ToWorker::Indexed { shared, can_embed: self.settings.embedding_model.is_some() }
    }

    pub(super) async fn embed(&self, texts: &[String]) -> ToWorker {
        let models = self.site.resolver.embedder().unwrap_or_default();
        let vectors = match self.session(&models) {
            Some(session) => session.embed(texts).await.map_err(|fault| fault.message),
            None => Err("no embedding-model is set".into()),
        };
        if let Err(why) = &vectors {
            self.reporter
                .emit(Kind::Notice { text: format!("searching without embeddings: {why}") });
        }
        ToWorker::Embedded { vectors }
    }

    fn shared_index(&self) -> SharedIndex<'_> {
        SharedIndex::of(&self.site.runtime, self.site.project(), &self.site.sandbox)
    }
}

impl<'a> SharedIndex<'a> {
    fn of(runtime: &Runtime, project: &'a Path, sandbox: &'a Sandbox) -> Self {
        Self { project, folder: runtime.store.project(project).index(), sandbox }
    }

    /// The folder of the finished index.
    fn ready(&self) -> io::Result<PathBuf> {
        self.make("ready")
    }

    async fn update(&self) -> io::Result<String> {
        let (shared, _lock) = (self.ready()?.join(FILE), self.begin().await?);
        let drafts = self.make("work/draft")?;
        let (draft, mut view) = (drafts.join(FILE), self.view()?);
        view.mounts.push(Mount::Bind { at: drafts.clone(), source: drafts });
        let order = ToWorker::Index { shared: shared.clone(), draft: draft.clone() };
        let summary = self.run(view, &order).await?;
        if draft.symlink_metadata().is_ok_and(|draft| draft.is_file()) {
            fs::rename(draft, shared)?;
        }
        Ok(summary)
    }

    async fn search(&self, query: &str) -> io::Result<String> {
        let (shared, _lock) = (self.ready()?.join(FILE), self.begin().await?);
        self.run(self.view()?, &ToWorker::Search { shared, query: query.into() }).await
    }

    /// Waits until no other indexer is at work, in any process, and clears up after the last.
    async fn begin(&self) -> io::Result<File> {
        let lock = File::create(self.folder.join("lock"))?;
        let take = async {
            loop {
                match lock.try_lock() {
                    Err(TryLockError::WouldBlock) => sleep(LOCK_POLL).await,
                    taken => return taken,
                }
            }
        };
        timeout(PATIENCE, take).await??;
        remove_tree(&self.folder.join("work"))?;
        Ok(lock)
    }

    /// The project itself, read-only, with the ignore rules of the folders above it.
    fn view(&self) -> io::Result<View> {
        let rules = self.project.ancestors().skip(1).map(|folder| folder.join(".gitignore"));
        let rules = rules.filter(|file| file.symlink_metadata().is_ok_and(|file| file.is_file()));
        Ok(View {
            cwd: self.project.into(),
            readable: rules.chain([self.project.into(), self.ready()?]).collect(),
            scratch: self.make("work/scratch")?,
            ..View::default()
        })
    }

    async fn run(&self, view: View, order: &ToWorker) -> io::Result<String> {
        let spec = Spec { stdio: Stdio::Link, ..Spec::new(Program::Worker, view) };
        let mut confined = self.sandbox.spawn(spec).await.map_err(io::Error::other)?;
        let mut link = Link::new(Pipes::of(&mut confined), MAX_OUTPUT);
        link.send(order);
        let answer = timeout(PATIENCE, link.receive()).await;
        confined.stop(Duration::ZERO).await;
        match answer? {
            Some(FromWorker::End(End { stop_reason: StopReason::Stop, text, .. })) => Ok(text),
            Some(FromWorker::End(End { error_message: Some(why), .. })) => {
                Err(io::Error::other(why))
            }
            _ => Err(io::Error::other(format!("the indexer crashed: {}", link.log))),
        }
    }

    fn make(&self, name: &str) -> io::Result<PathBuf> {
        let folder = self.folder.join(name);
        make_private_folder(&folder)?;
        folder.canonicalize()
    }
}
