//! The record of what the user has accepted from a project.

use std::fs::{self};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use ganger_sandbox::make_private_folder;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Layers, concerns};
use crate::error::{Error, Result};
use crate::here::Here;

const RECORD: &str = "trusted";

pub(super) fn require(layers: &Layers) -> Result<()> {
    let concerns = concerns::of(layers);
    if concerns.is_empty() {
        return Ok(());
    }
    let standing = match fs::read(file(layers.here, RECORD)) {
        Ok(recorded) if recorded == fingerprint(layers) => return Ok(()),
        Ok(_) => "has changed its settings since you trusted it, and they",
        Err(_) => "is not trusted, and its settings",
    };
    Err(Error::refused(format_args!(
        "this project {standing} would\n  {}\n\
         Read its .ganger/config.toml and .env, then run `ganger trust`, or add --trust this once.",
        concerns.join("\n  ")
    )))
}

pub(super) fn record(layers: &Layers) -> Result<()> {
    write(&file(layers.here, RECORD), fingerprint(layers))
}

pub(super) fn revoke(here: &Here) -> Result<()> {
    remove(&file(here, RECORD))
}

pub(super) fn file(here: &Here, name: &str) -> PathBuf {
    here.runtime.store().project(&here.project).path().join(name)
}

pub(super) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let made = make_private_folder(folder);
    made.and_then(|()| fs::write(path, content)).map_err(Error::at(path.display()))
}

pub(super) fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(Error::at(path.display())),
    }
}

/// Of what the files mean to ganger, so a new comment, key or line of another program keeps it.
fn fingerprint(layers: &Layers) -> Vec<u8> {
    let meaning = json!([layers.project.settings, layers.project.tables, layers.dotenv.settings]);
    Sha256::digest(meaning.to_string()).to_vec()
}
