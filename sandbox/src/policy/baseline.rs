//! What every sandbox on this machine sees: the system and the toolchains, less their secrets.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs};

use ganger_protocol::value::Tier;
use nix::unistd::{AccessFlags, access, geteuid};

use super::catalog::{self, Cache};
use super::map::Map;
use super::real;
use crate::blueprint::{AnyPath, Kind, Storage};
use crate::memo::Memo;
use crate::{Host, Spec};

/// How long a search of `/etc` is trusted, if nothing directly in it changes.
const ETC_SEARCH_SECONDS: u64 = 600;

#[derive(Debug)]
pub(super) struct Baseline {
    pub map: Map,
    pub private: Vec<PathBuf>,
    /// Whether cargo's settings are shown without their secrets.
    pub redacts_cargo: bool,
    caches: Vec<FoundCache>,
}

#[derive(Debug)]
pub(super) struct FoundCache {
    pub path: PathBuf,
    pub storage: Storage,
    pub variable: Option<&'static str>,
    works_read_only: bool,
}

impl Baseline {
    pub(super) fn survey(host: &Host, home: &Path) -> Self {
        let mut map = Map::default();
        add_system(&mut map);
        add_private_folders(&mut map, host, home);
        add_secrets(&mut map, host, home);
        let redacts_cargo = add_cargo_settings(&mut map, host, home);
        add_toolchains(&mut map, host, home);
        let found = |cache: &Cache| {
            let path = map.resolve(&location(cache, host, home)).ok()?;
            // Build caches grow large, and live in `.cache`. The others hold only downloads.
            let storage =
                if cache.usual.starts_with(".cache") { Storage::Disk } else { Storage::Memory };
            let (variable, works_read_only) = (cache.variable, cache.works_read_only);
            (!home.starts_with(&path)).then_some(FoundCache {
                path,
                storage,
                variable,
                works_read_only,
            })
        };
        let caches = catalog::CACHES.iter().filter_map(found).collect();
        let private: Vec<_> = host.private.iter().map(|path| real(path)).collect();
        for folder in &private {
            map.remove_within(folder);
            map.set(folder, Kind::Hidden);
        }
        Self { map, private, redacts_cargo, caches }
    }

    /// Without an overlay a cache is either the user's and read-only, or private and empty. A
    /// program that can download is better served by the second.
    pub(super) fn caches_for(&self, tier: Tier, spec: &Spec) -> impl Iterator<Item = &FoundCache> {
        let online = spec.online;
        let usable =
            move |cache: &&FoundCache| tier != Tier::Landlock || (cache.works_read_only && !online);
        self.caches.iter().filter(usable)
    }
}

fn location(cache: &Cache, host: &Host, home: &Path) -> PathBuf {
    let moved = cache.variable.and_then(|name| host.env.get(name)).map(PathBuf::from);
    moved.filter(|path| path.is_absolute()).unwrap_or_else(|| home.join(cache.usual))
}

fn add_system(map: &mut Map) {
    for path in catalog::SYSTEM {
        map.show(Path::new(path));
    }
    for device in catalog::DEVICES.iter().filter(|device| Path::new(device).exists()) {
        map.set(device, Kind::Device { source: device.into() });
    }
    for (link, target) in catalog::DEVICE_LINKS {
        map.set(link, Kind::Link(target.into()));
    }
    map.set("/dev/pts", Kind::Terminals);
    map.set("/proc", Kind::Proc);
}

fn add_private_folders(map: &mut Map, host: &Host, home: &Path) {
    if host.home != home {
        map.offer(&host.home, Kind::Link(home.into()));
    }
    if home.parent().is_some() {
        map.set(home, Kind::Private(Storage::Memory));
    }
    map.set(home.join(".cache"), Kind::Private(Storage::Disk));
    map.set("/tmp", Kind::Private(Storage::Disk));
    map.set("/var/tmp", Kind::Private(Storage::Memory));
    map.set("/dev/shm", Kind::Private(Storage::Memory));
}

fn add_secrets(map: &mut Map, host: &Host, home: &Path) {
    let credentials = catalog::CREDENTIALS.iter().map(|name| home.join(name));
    for path in credentials.chain(system_secrets(host)) {
        map.set(path, Kind::Hidden);
    }
    for path in catalog::SETTINGS.iter().map(|name| home.join(name)) {
        if let Ok(text) = fs::read_to_string(&path) {
            map.set(path, Kind::Text(without_secrets(&text)));
        }
    }
}

/// Cargo reads these at their real paths, so they are left alone if they can be. Returns whether
/// one could not.
fn add_cargo_settings(map: &mut Map, host: &Host, home: &Path) -> bool {
    let cargo = real(&location(&catalog::CARGO, host, home));
    for name in ["credentials", "credentials.toml"] {
        map.set(cargo.join(name), Kind::Hidden);
    }
    let mut redacted = false;
    for config in ["config", "config.toml"].map(|name| cargo.join(name)) {
        match fs::read_to_string(&config) {
            Ok(text) if text.lines().any(holds_secret) => {
                map.set(config, Kind::Text(without_secrets(&text)));
                redacted = true;
            }
            Ok(_) => drop(map.show(&config)),
            Err(_) => {}
        }
    }
    redacted
}

fn add_toolchains(map: &mut Map, host: &Host, home: &Path) {
    let named = catalog::PATH_VARIABLES.iter().filter_map(|&name| host.env.get(name));
    let usual = catalog::TOOLCHAINS.iter().map(|name| home.join(name));
    for path in usual.chain(named.map(PathBuf::from)) {
        map.show(&path);
    }
    for folder in host.env.get("PATH").into_iter().flat_map(env::split_paths) {
        let Some(bin) = map.show(&folder).filter(|folder| folder.ends_with("bin")) else {
            continue;
        };
        let Some(prefix) = bin.parent() else { continue };
        // Beside these two lie the user's own files, and the system is readable already.
        if prefix != home && prefix != home.join(".local") && !prefix.starts_with("/usr") {
            for name in catalog::BESIDE_BIN {
                map.show(&prefix.join(name));
            }
        }
    }
}

fn without_secrets(settings: &str) -> String {
    settings.split_inclusive('\n').filter(|line| !holds_secret(line)).collect()
}

fn holds_secret(line: &str) -> bool {
    let line = line.to_lowercase();
    let key = line.rsplit_once('=').map_or("", |(key, _)| key);
    let mut authorities = line.split("://").skip(1).filter_map(|rest| rest.split('/').next());
    ["token", "auth", "password", "secret", "key"].iter().any(|word| key.contains(word))
        || authorities.any(|authority| authority.contains('@'))
}

/// What in `/etc` this user can read but others cannot: for root, `shadow`, host keys and the like.
fn system_secrets(host: &Host) -> Vec<PathBuf> {
    let changed = fs::metadata("/etc").map(|etc| (etc.ino(), etc.ctime(), etc.ctime_nsec())).ok();
    let period = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
        / ETC_SEARCH_SECONDS;
    let search = || {
        let mut found = Vec::new();
        find_restricted(Path::new("/etc"), &mut found);
        Some(found.into_iter().map(AnyPath::from).collect::<Vec<_>>())
    };
    let found = Memo::new(&host.state, "etc", (geteuid(), changed, period)).recall_or(search);
    found.iter().flatten().map(|path| path.to_path_buf()).collect()
}

fn find_restricted(folder: &Path, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
            continue;
        }
        let (Ok(metadata), path) = (entry.metadata(), entry.path()) else { continue };
        if metadata.mode() & libc::S_IROTH == 0 {
            found.extend(access(&path, AccessFlags::R_OK).is_ok().then_some(path));
        } else if metadata.is_dir() {
            find_restricted(&path, found);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_keep_their_mirror_and_lose_their_passwords() {
        let settings = "registry=https://mirror.example/npm/\r\n\
            //mirror.example/npm/:_authToken=decoy\n\
            _AUTH = ZGVjb3k=\n\
            index-url = https://me:decoy@mirror.example/simple\n\
            @scope:registry=https://mirror.example/@scope/\n";
        assert_eq!(
            without_secrets(settings),
            "registry=https://mirror.example/npm/\r\n@scope:registry=https://mirror.example/@scope/\n"
        );
    }
}
