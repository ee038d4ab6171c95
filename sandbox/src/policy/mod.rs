//! Decides what a sandbox may see. It reads the machine, and changes nothing.

mod baseline;
mod catalog;
mod editable;
mod environment;
mod git;
mod map;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ganger_protocol::value::Tier;

use crate::blueprint::{Kind, Place};
use crate::error::During;
use crate::{Address, Host, Mount, SetupError, Spec, Step, View};
use baseline::Baseline;
use git::GitSettings;
use map::Map;

#[derive(Debug)]
pub(crate) struct Policy {
    pub host: Host,
    /// The home folder's real path.
    pub home: PathBuf,
    baseline: OnceLock<Baseline>,
    git: GitSettings,
}

impl Policy {
    pub(crate) fn new(host: Host) -> Self {
        let home = real(&host.home);
        Self { host, home, baseline: OnceLock::new(), git: GitSettings::default() }
    }

    fn baseline(&self) -> &Baseline {
        self.baseline.get_or_init(|| Baseline::survey(&self.host, &self.home))
    }

    /// Each step overrides those before it.
    pub(crate) fn places(
        &self,
        tier: Tier,
        spec: &Spec,
        terminal: bool,
    ) -> Result<Vec<Place>, SetupError> {
        if tier != Tier::Namespaces {
            check_needs_no_mounts(tier, &spec.view).during(Step::Launch)?;
            for path in &spec.allow_write {
                check_is_not_copied(tier, path, &spec.view).during_at(Step::Allow, path)?;
            }
        }
        if tier == Tier::Off {
            return Ok(Vec::new());
        }
        let mut map = self.baseline().map.clone();
        for cache in self.baseline().caches_for(tier, spec) {
            map.set(&cache.path, Kind::Cache(cache.storage));
        }
        self.git.add_to(&mut map, &self.host, &self.home, project(&spec.view));
        if terminal && let Ok(source) = nix::unistd::ttyname(io::stdin()) {
            map.set("/dev/console", Kind::Device { source: source.into() });
        }
        surround(&mut map, &spec.view);
        let private = &self.baseline().private;
        let may_open =
            |path: &&PathBuf| !private.iter().any(|folder| real(path).starts_with(folder));
        for path in spec.allow_read.iter().filter(may_open) {
            map.allow_read(path);
        }
        for path in spec.allow_write.iter().filter(may_open) {
            map.allow_write(path).during_at(Step::Allow, path)?;
        }

        mount(&mut map, tier, &spec.view);
        for door in &spec.doors {
            if let Address::Unix(path) = &door.0.address {
                map.set(path, Kind::Door);
            }
        }
        Ok(map.into_places())
    }
}

/// The path without links, or as it is if nothing is there yet.
fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Where the program starts, in the user's own tree.
fn project(view: &View) -> &Path {
    let copied = view.mounts.iter().find_map(|mount| match mount {
        Mount::Bind { at, source } if view.cwd.starts_with(source) => Some(at),
        _ => None,
    });
    copied.unwrap_or(&view.cwd)
}

fn check_needs_no_mounts(tier: Tier, view: &View) -> io::Result<()> {
    let overlaid = view.mounts.iter().any(|mount| matches!(mount, Mount::Overlay { .. }));
    if overlaid || (tier == Tier::Landlock && !view.frozen.is_empty()) {
        return Err(io::Error::other(format!("the {tier} tier can only work in a copy")));
    }
    Ok(())
}

/// The program would write to the copy of `path`, and the user would look for that in vain.
fn check_is_not_copied(tier: Tier, path: &Path, view: &View) -> io::Result<()> {
    let path = real(path);
    let holds = |mount: &Mount| matches!(mount, Mount::Bind { at, .. } if path.starts_with(at) && path != *at);
    if view.mounts.iter().any(holds) {
        return Err(io::Error::other(format!(
            "the {tier} tier works in a copy of the project, so allow-write cannot name a part of \
             it; name a folder outside, or drop it and let the files land (for exec, with --apply)"
        )));
    }
    Ok(())
}

/// Adds what lies around the project, and takes out what the view itself will show.
fn surround(map: &mut Map, view: &View) {
    for path in &view.readable {
        map.offer(path, Kind::Read);
    }
    for Mount::Overlay { at, .. } | Mount::Bind { at, .. } in &view.mounts {
        map.remove_shown_within(at);
    }
    for path in &view.hidden {
        map.set(path, Kind::Hidden);
    }
}

fn mount(map: &mut Map, tier: Tier, view: &View) {
    for mount in &view.mounts {
        match mount {
            Mount::Overlay { at, layers, upper, work } => {
                let layers = layers.iter().map(Into::into).collect();
                map.set(at, Kind::Overlay { layers, upper: upper.into(), work: work.into() });
            }
            Mount::Bind { at, source } if tier == Tier::Namespaces => {
                map.set(at, Kind::Write { source: source.into() });
            }
            Mount::Bind { at, source } => {
                map.set(at, Kind::Hidden);
                map.set(source, Kind::Write { source: source.into() });
            }
        }
    }
    for path in &view.frozen {
        map.freeze(path);
    }
    for (path, text) in &view.covered {
        map.set(path, Kind::Text(text.clone()));
    }
}
