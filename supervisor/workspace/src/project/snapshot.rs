//! The project as it was when a view opened. It is the base of a merge for the few files that both
//! the user and the attempt then changed.
//!
//! It is taken on a thread of its own, and not at all if the view closes at once. Git already has
//! the files that match its index, so only the others are copied, into one pack. The list beside
//! the pack has records like those of `git ls-files -v -s -z`; a later record for a path wins:
//!
//! - `H MODE OBJECT STAGE\tPATH`: git has it
//! - `P MODE OFFSET SIZE\tPATH`: the pack has it
//! - anything else: it existed, with content unknown

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::FileType;

use super::{Project, bytes_path};
use crate::disk::{self, Time};
use crate::folder::Meta;
use crate::git;
use crate::handles::Id;
use crate::node::Node;
use crate::store::Store;

const DELAY: Duration = Duration::from_millis(25);
/// A larger file is not copied on the mere chance that it will change.
pub(crate) const LARGEST_COPY: u64 = 16 << 20;
const PACK_LIMIT: u64 = 256 << 20;

#[derive(Debug)]
pub(crate) struct Snapshot {
    pub id: Id,
    project: Arc<Project>,
    /// The pack. The list lies beside it.
    path: PathBuf,
    since: Time,
    begun: Instant,
    took: OnceLock<Duration>,
    listed: OnceLock<HashMap<PathBuf, String>>,
    deleted: AtomicBool,
}

impl Snapshot {
    pub(crate) fn begin(project: &Arc<Project>, folder: &Path, since: Time) -> Arc<Self> {
        let snapshot = Arc::new(Self::new(project, folder, Id::new(), since));
        let wanted = Arc::downgrade(&snapshot);
        // Without the thread it is taken when first needed, and knows less.
        let _ = thread::Builder::new().spawn(move || {
            thread::sleep(DELAY);
            wanted.upgrade().inspect(|snapshot| snapshot.finish());
        });
        snapshot
    }

    /// The one that another process took, as far as it got.
    pub(crate) fn reopen(project: &Arc<Project>, folder: &Path, id: Id) -> Self {
        let snapshot = Self::new(project, folder, id, Time::now());
        snapshot.took.get_or_init(Duration::default);
        snapshot
    }

    fn new(project: &Arc<Project>, folder: &Path, id: Id, since: Time) -> Self {
        let (project, path) = (project.clone(), folder.join(id.to_string()));
        let (took, listed, deleted) = Default::default();
        Self { id, project, path, since, begun: Instant::now(), took, listed, deleted }
    }

    /// Whether a new view should have a new one. They take a small share of the time at most.
    pub(crate) fn is_stale(&self) -> bool {
        self.took
            .get()
            .is_some_and(|took| self.begun.elapsed() > *took * 30 + Duration::from_secs(1))
    }

    /// Deletes its files. This is not `Drop`, since they have to outlast a run that is killed.
    pub(crate) fn delete(&self) {
        self.deleted.store(true, Ordering::Relaxed);
        let _ = fs::remove_file(self.path.with_extension("list"));
        let _ = fs::remove_file(&self.path);
    }

    pub(crate) fn finish(&self) {
        self.took.get_or_init(|| {
            // With no snapshot, the files that need one conflict, and nothing is lost.
            let _ = self.write();
            self.begun.elapsed()
        });
    }

    /// What `path` held. `now` describes what the user has there by now.
    pub(crate) fn version(
        &self,
        store: &Store,
        path: &Path,
        now: Option<&Meta>,
    ) -> io::Result<Node> {
        self.finish();
        let listed = self.listed.get_or_init(|| self.read_list());
        let Some(record) = listed.get(path) else {
            let complete =
                listed.contains_key(Path::new("")) && self.project.in_git(path).is_none();
            return Ok(if complete || now.is_none() { Node::Absent } else { Node::Unknown });
        };
        let number = |text: &str, radix| u64::from_str_radix(text, radix).map_err(io::Error::other);
        match record.split(' ').collect::<Vec<_>>()[..] {
            ["P", mode, offset, size] => {
                let mut bytes = vec![0; number(size, 10)? as usize];
                File::open(&self.path)?.read_exact_at(&mut bytes, number(offset, 10)?)?;
                store.write(&bytes, number(mode, 8)? as u32)
            }
            ["H", mode @ ("100644" | "100755"), object, "0"] => {
                // Git knows one bit of the mode. The rest has hardly changed.
                let mode = number(mode, 8)? as u32 & 0o777;
                let mode =
                    now.map(|it| it.mode).filter(|it| (it ^ mode) & 0o100 == 0).unwrap_or(mode);
                let show = self.project.git.command(["cat-file", "--filters", "--path"]);
                let bytes = show.args([path]).args([object]).output();
                bytes.map_or(Ok(Node::Unknown), |bytes| store.write(&bytes, mode))
            }
            _ => Ok(Node::Unknown),
        }
    }

    fn read_list(&self) -> HashMap<PathBuf, String> {
        let list = fs::read(self.path.with_extension("list")).unwrap_or_default();
        let records = git::records(&list).filter_map(git::split_at_tab);
        records.map(|(about, path)| (path.into(), about.into())).collect()
    }

    fn write(&self) -> io::Result<()> {
        disk::make_private(self.path.parent().unwrap_or(&self.path))?;
        let pack = File::create(&self.path)?;
        let mut packer = Packer {
            project: &self.project,
            since: self.since,
            deleted: &self.deleted,
            pack,
            list: Vec::new(),
        };
        if packer.add_repository().is_none() {
            packer.add("".as_ref());
        }
        // This last record says that a path with none did not exist.
        packer.list.extend(b"end\t\0");
        fs::write(self.path.with_extension("list"), packer.list)
    }
}

struct Packer<'a> {
    project: &'a Project,
    since: Time,
    deleted: &'a AtomicBool,
    pack: File,
    list: Vec<u8>,
}

impl Packer<'_> {
    fn is_too_new(&self, meta: &Meta) -> bool {
        self.since < meta.changed && meta.changed <= Time::now()
    }

    fn was_just_edited(&self, path: &Path) -> bool {
        self.project.stat(path).is_ok_and(|meta| meta.is_some_and(|meta| self.is_too_new(&meta)))
    }

    fn add_repository(&mut self) -> Option<()> {
        let repository = self.project.repository.as_ref()?;
        let index = repository.top.join(&repository.own).join("index");
        self.add(&index);
        if self.project.stat(&index).ok()?.is_some_and(|index| self.is_too_new(&index)) {
            return None;
        }
        let list = self.project.git.command(["ls-files", "-zvsmo", "--exclude-standard"]);
        for record in git::records(&list.output().ok()?) {
            match git::split_at_tab(record).filter(|_| !record.starts_with(b"? ")) {
                Some((about, _)) if about.starts_with("H 1006") || about.starts_with("H 1007") => {
                    self.list.extend(record.iter().chain(b"\0"));
                }
                // It was edited before it could be packed. Git's version, which has been listed, is
                // an older base, but both sides grew from it.
                Some((about, path)) if about.starts_with("C ") && self.was_just_edited(path) => {}
                Some((_, path)) => self.add(path),
                None => self.add(bytes_path(record.get(2..)?).components().as_path()),
            }
        }
        Some(())
    }

    fn add(&mut self, path: &Path) {
        let about = match self.project.stat(path) {
            Ok(Some(meta)) if meta.is_dir() => return self.add_folder(path),
            Ok(Some(meta)) => self.pack(path, &meta).ok().flatten(),
            _ => None,
        };
        let about = about.unwrap_or_else(|| "unknown".into());
        self.list
            .extend([about.as_bytes(), b"\t", path.as_os_str().as_encoded_bytes(), b"\0"].concat());
    }

    fn add_folder(&mut self, dir: &Path) {
        if self.deleted.load(Ordering::Relaxed) {
            return;
        }
        let mut entries = Vec::new();
        let folder = self.project.descend(dir);
        let _ =
            folder.and_then(|it| it.scan(|name, is_dir| entries.push((dir.join(name), is_dir))));
        for (path, is_dir) in entries {
            let is_cache = is_dir && self.project.is_cache(&path);
            if !is_cache && !path.ends_with(".git") && !self.project.ignores(&path, is_dir) {
                self.add(&path);
            }
        }
    }

    fn pack(&mut self, path: &Path, meta: &Meta) -> io::Result<Option<String>> {
        let offset = self.pack.stream_position()?;
        let fits = meta.size <= LARGEST_COPY && offset + meta.size <= PACK_LIMIT;
        if meta.kind != FileType::RegularFile || !fits || super::secrets::is_within_secret(path) {
            return Ok(None);
        }
        let mut file = self.project.file(path)?;
        let mut bytes = Vec::new();
        (&mut file).take(LARGEST_COPY).read_to_end(&mut bytes)?;
        if self.is_too_new(&Meta::of(&file)?) {
            return Ok(None);
        }
        self.pack.write_all(&bytes)?;
        Ok(Some(format!("P {:o} {offset} {}", meta.mode, bytes.len())))
    }
}
