//! Git LFS keeps a file's content beside git's objects, under its SHA-256. A commit only points there.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::naming::hex;
use crate::disk;
use crate::folder::Folder;
use crate::handles::Id;
use crate::node::{Blob, Entry, parents};
use crate::store::Store;

pub(super) const OBJECTS: &str = "lfs/objects";

/// Copies into the git folder `common` those of its `entries` that are new and are what their
/// names say.
pub(super) fn fetch(store: &Store, entries: &[(&Path, &Entry)], common: &Path) -> io::Result<()> {
    for (path, entry) in entries.iter().filter(|(path, _)| path.starts_with(OBJECTS)) {
        let Some(blob) = entry.after.blob() else { continue };
        let folder = Folder::open(common)?;
        if folder.has(path) || place(&name_of(store, blob)?) != *path {
            continue;
        }
        for missing in Vec::from_iter(parents(path).filter(|it| !folder.has(it))).iter().rev() {
            folder.make_dir(missing, 0o777)?;
        }
        let draft = path.with_file_name(format!(".ganger-{}", Id::new()));
        let copy = folder.create(&draft, 0o644)?;
        disk::copy(&store.open(blob)?, &copy)
            .and_then(|()| copy.sync_data())
            .and_then(|()| folder.rename(&draft, path))
            .inspect_err(|_| drop(folder.unlink(&draft)))?;
    }
    Ok(())
}

/// What a commit holds in place of this content.
pub(super) fn pointer(store: &Store, blob: Blob) -> io::Result<String> {
    let (name, size) = (name_of(store, blob)?, blob.size);
    Ok(format!("version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize {size}\n"))
}

fn name_of(store: &Store, blob: Blob) -> io::Result<String> {
    let (mut file, mut hash, mut buffer) = (store.open(blob)?, Sha256::new(), vec![0; 64 << 10]);
    while let count @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..count]);
    }
    Ok(hex(hash))
}

fn place(name: &str) -> PathBuf {
    [OBJECTS, &name[..2], &name[2..4], name].iter().collect()
}
