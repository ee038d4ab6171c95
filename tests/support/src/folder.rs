//! Files, for tests: any failure is the test's.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::lchown;
use std::path::{Path, PathBuf};

use crate::machine::User;

pub struct Folder {
    pub dir: PathBuf,
    pub(crate) owner: User,
}

impl Folder {
    pub(crate) fn create(dir: PathBuf) -> Self {
        fs::create_dir(&dir).unwrap();
        Self { dir, owner: User::Current }
    }

    /// The absolute path of a file in it, as text for a command line. `""` names the folder.
    pub fn path(&self, name: &str) -> String {
        self.dir.join(name).display().to_string().trim_end_matches('/').into()
    }

    /// Makes the folders on the way too, and returns the file's [path](Self::path).
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let file = self.dir.join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, content).unwrap();
        if let Some((user, group)) = self.owner.ids() {
            for made in file.ancestors().take_while(|path| *path != self.dir) {
                lchown(made, Some(user), Some(group)).unwrap();
            }
        }
        self.path(name)
    }

    pub fn append(&self, name: &str, content: &str) {
        self.write(name, if self.has(name) { self.read(name) } else { String::new() } + content);
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&self.read_bytes(name)).into()
    }

    #[track_caller]
    pub fn read_bytes(&self, name: &str) -> Vec<u8> {
        match fs::read(self.dir.join(name)) {
            Ok(bytes) => bytes,
            Err(error) => panic!("cannot read {name}: {error}"),
        }
    }

    /// Whether anything has this name, even a dangling link.
    pub fn has(&self, name: &str) -> bool {
        self.dir.join(name).symlink_metadata().is_ok()
    }

    /// Each file outside `.git`, with its content; a link shows as `-> TARGET`.
    pub fn tree(&self) -> BTreeMap<String, String> {
        let mut tree = BTreeMap::new();
        self.collect(&self.dir, &mut tree);
        tree
    }

    fn collect(&self, dir: &Path, tree: &mut BTreeMap<String, String>) {
        // An overlay leaves a folder that only root can open.
        for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
            let (path, kind) = (entry.path(), entry.file_type().unwrap());
            let name = path.strip_prefix(&self.dir).unwrap().display().to_string();
            if kind.is_dir() && name != ".git" {
                self.collect(&path, tree);
            } else if kind.is_symlink() {
                tree.insert(name, format!("-> {}", path.read_link().unwrap().display()));
            } else if kind.is_file() {
                match fs::read(path) {
                    // A run that is still going has deleted it since.
                    Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
                    read => drop(tree.insert(name, String::from_utf8_lossy(&read.unwrap()).into())),
                }
            }
        }
    }
}
