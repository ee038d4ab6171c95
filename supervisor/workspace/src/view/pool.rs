//! Copies of the project, kept from one view to the next and from one run to the next.
//!
//! A copy is taken while its `owner` link points at a view's folder that exists. So one that a
//! killed run was using stays as it is until that run recovers it, or is pruned.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::copy::Copy;
use crate::disk;
use crate::error::{At, if_found};
use crate::workspace::Workspace;

/// How many copies outlast a run.
const SPARE: usize = 8;

impl Workspace {
    fn pool(&self) -> PathBuf {
        self.options.shared.join("pool")
    }

    pub(super) fn copy(&self, number: usize) -> Copy<'_> {
        Copy::new(self, number, self.pool().join(number.to_string()))
    }

    pub(super) fn claim_copy(&self, view_folder: &Path) -> io::Result<Copy<'_>> {
        let pool = self.pool();
        disk::make_private(&pool)?;
        let _lock = lock(&pool)?;
        let mut number = 0;
        while owner(&pool, number).exists() {
            number += 1;
        }
        let owner = owner(&pool, number);
        if_found(fs::remove_file(&owner))?;
        std::os::unix::fs::symlink(view_folder, &owner).at(&owner)?;
        Ok(self.copy(number))
    }

    pub(super) fn trim_pool(&self) {
        let pool = self.pool();
        let Ok(_lock) = lock(&pool) else { return };
        let names = fs::read_dir(&pool).into_iter().flatten().flatten().map(|it| it.file_name());
        for number in names.filter_map(|name| name.to_str()?.parse().ok()) {
            if number >= SPARE && !owner(&pool, number).exists() {
                let _ = self.copy(number).delete();
                let _ = fs::remove_file(owner(&pool, number));
            }
        }
    }
}

fn owner(pool: &Path, number: usize) -> PathBuf {
    pool.join(format!("{number}.owner"))
}

fn lock(pool: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(pool.join("lock")).and_then(disk::lock).at(pool)
}
