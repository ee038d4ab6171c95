//! What workers must not read in the project.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Project;
use crate::disk::read_small;

/// Whether a file of this name holds secrets, unless git tracks it.
pub(super) fn is_secret(dir: &Path, name: &OsStr) -> bool {
    match name.as_encoded_bytes() {
        b".mcp.json" | b".git-credentials" | b".netrc" | b".npmrc" | b".pypirc" => true,
        b"id_rsa" | b"id_ecdsa" | b"id_ed25519" | b".pgpass" => true,
        b"mcp.json" | b"mcp_config.json" => {
            dir.file_name().is_some_and(|tool| tool.as_encoded_bytes().starts_with(b"."))
        }
        name => name.starts_with(b".env"),
    }
}

/// The file in the project that a secret stands for, if it is a link.
pub(super) fn link_target(project: &Project, secret: &Path) -> Option<PathBuf> {
    let link = Some(project.absolute(secret)).filter(|path| path.is_symlink())?;
    let target = link.canonicalize().ok().filter(|target| target.is_file())?;
    Some(target.strip_prefix(&project.root().at).ok()?.to_owned())
}

pub(crate) fn untracked(project: &Project, mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let Some(repository) = project.repository.as_ref().filter(|_| !paths.is_empty()) else {
        return paths;
    };
    if !may_track(project, &repository.top.join(&repository.own), &paths) {
        return paths;
    }
    let tracked = project.tracked_among(&paths.iter().map(AsRef::as_ref).collect::<Vec<_>>());
    paths.retain(|path| !tracked.iter().any(|file| file.starts_with(path)));
    paths
}

/// Spares starting git in the usual case: a small index of a version that spells its paths out,
/// in which none of these appears.
fn may_track(project: &Project, own: &Path, paths: &[PathBuf]) -> bool {
    let index = read_small(project.file(&own.join("index")));
    let size = project.stat(&own.join("index")).ok().flatten().map(|meta| meta.size);
    let spelled_out = size == Some(index.len() as u64) && matches!(index.get(7), Some(2 | 3));
    let has = |part: &[u8]| memchr::memmem::find(&index, part).is_some();
    let is_split = project.descend(own).and_then(|it| it.names()).is_ok_and(|names| {
        names.iter().any(|name| name.as_encoded_bytes().starts_with(b"sharedindex."))
    });
    !spelled_out
        || is_split
        || has(b".gitmodules")
        || paths.iter().any(|path| has(path.as_os_str().as_encoded_bytes()))
}

/// A git config without its credentials, if it has any.
pub(crate) fn without_credentials(config: &[u8]) -> Option<String> {
    const SECRET_KEYS: [&str; 6] = ["extraheader", "helper", "pass", "token", "secret", "apikey"];
    let config = String::from_utf8_lossy(config);
    let mut clean = String::new();
    let mut continues_secret = false;
    for line in config.split_inclusive('\n') {
        let (start, _) = line.split_once('=').unwrap_or_default();
        let key_at = start.rfind(']').map_or(0, |end| end + 1);
        let key = start[key_at..].to_lowercase();
        let is_secret = !key.contains('"') && SECRET_KEYS.iter().any(|word| key.contains(word));
        if is_secret && !continues_secret && key_at > 0 {
            clean += &without_userinfo(&format!("{}\n", &line[..key_at]));
        } else if !is_secret && !continues_secret {
            clean += &without_userinfo(line);
        }
        continues_secret = (is_secret || continues_secret) && line.trim_end().ends_with('\\');
    }
    (clean != config).then_some(clean)
}

/// A token can stand in a URL as the password or as the user, except in ssh's `git@host`.
fn without_userinfo(line: &str) -> String {
    let Some((scheme, rest)) = line.split_once("://") else { return line.into() };
    let authority = rest.split(['/', ' ', '"']).next().unwrap_or(rest);
    let host = match authority.rfind('@') {
        Some(at) if !scheme.ends_with("ssh") || authority[..at].contains(':') => &rest[at + 1..],
        _ => rest,
    };
    format!("{scheme}://{}", without_userinfo(host))
}

/// Whether `path`, or a folder above it, is secret by its name.
pub fn is_within_secret(path: &Path) -> bool {
    path.ancestors()
        .filter_map(|it| it.parent().zip(it.file_name()))
        .any(|(dir, name)| is_secret(dir, name))
}
