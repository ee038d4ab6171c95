//! The variables that a confined program gets.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use ganger_protocol::value::Tier;
use nix::unistd::geteuid;

use super::{Policy, catalog, editable};
use crate::{Mount, Spec};

/// With nobody at a terminal, an editor, a pager or a prompt would wait for ever.
const UNATTENDED: &[(&str, &str)] = &[
    ("EDITOR", "true"),
    ("GIT_EDITOR", "true"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
];

impl Policy {
    /// In the landlock tier the launcher adds `HOME` and `TMPDIR`, once it has made them.
    pub(crate) fn environment(
        &self,
        tier: Tier,
        spec: &Spec,
        terminal: bool,
    ) -> Vec<(OsString, OsString)> {
        let mut variables = BTreeMap::<&str, OsString>::new();
        variables.insert("PATH", "/usr/local/bin:/usr/bin:/bin".into());
        for (name, value) in self.host.env.iter().filter(|(name, _)| is_passed_on(name)) {
            let value = match tier {
                Tier::Namespaces => value.into(),
                Tier::Landlock | Tier::Off => in_copies(value, &spec.view.mounts),
            };
            variables.insert(name, value);
        }
        if tier != Tier::Namespaces {
            variables.extend(self.python_path(&spec.view.mounts).map(|it| ("PYTHONPATH", it)));
        }
        for cache in self.baseline().caches_for(tier, spec) {
            variables.extend(cache.variable.map(|name| (name, (&cache.path).into())));
        }
        if tier != Tier::Landlock {
            variables.insert("HOME", (&self.home).into());
            variables.insert("TMPDIR", "/tmp".into());
        }
        if tier == Tier::Landlock && self.baseline().redacts_cargo {
            // Cargo looks for settings in each folder above the copy, the real home among them, and
            // gives up at one that it cannot read. This is its only way to end that search sooner.
            let above_copy = spec.view.mounts.iter().find_map(|mount| match mount {
                Mount::Bind { source, .. } if spec.view.cwd.starts_with(source) => source.parent(),
                _ => None,
            });
            variables.extend(above_copy.map(|folder| ("__CARGO_TEST_ROOT", folder.into())));
        }
        variables.insert("PWD", (&spec.view.cwd).into());
        if !terminal {
            variables.extend(UNATTENDED.iter().map(|&(name, value)| (name, value.into())));
        }
        if tier != Tier::Off && geteuid().is_root() {
            // As root, tar restores owners and fails if it cannot. In here it cannot.
            variables.insert("TAR_OPTIONS", "--no-same-owner".into());
        }
        variables.extend(spec.env.iter().map(|(name, value)| (name.as_str(), value.into())));
        variables.into_iter().map(|(name, value)| (name.into(), value)).collect()
    }

    /// The user's `PYTHONPATH`, and then the copies of the folders that an editable install names.
    /// `None` if there is no such install, or if it is in the project and so names the copy itself.
    fn python_path(&self, mounts: &[Mount]) -> Option<OsString> {
        let environment = editable::environment(self.host.env.get("PATH")?)
            .filter(|environment| copy_of(environment, mounts).is_none())?;
        let roots = editable::import_roots(&environment);
        let copies = Vec::from_iter(roots.iter().filter_map(|root| copy_of(root, mounts)));
        copies.first()?;
        let own = self.host.env.get("PYTHONPATH").map(|value| in_copies(value, mounts));
        env::join_paths(own.iter().flat_map(env::split_paths).chain(copies)).ok()
    }
}

fn is_passed_on(name: &str) -> bool {
    name.starts_with("LC_")
        || catalog::PLAIN_VARIABLES.contains(&name)
        || catalog::PATH_VARIABLES.contains(&name)
}

/// Points the paths in a variable at the project's copy, so that an activated virtualenv or
/// `node_modules/.bin` is the view's own.
fn in_copies(value: &str, mounts: &[Mount]) -> OsString {
    let moved = |path: PathBuf| copy_of(&path, mounts).unwrap_or(path);
    env::join_paths(env::split_paths(value).map(moved)).unwrap_or_else(|_| value.into())
}

fn copy_of(path: &Path, mounts: &[Mount]) -> Option<PathBuf> {
    mounts.iter().find_map(|mount| match mount {
        Mount::Bind { at, source } => {
            Some(source.iter().chain(path.strip_prefix(at).ok()?).collect())
        }
        Mount::Overlay { .. } => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_into_the_project_follow_it_to_its_copy() {
        let mounts = [Mount::Bind { at: "/work/app".into(), source: "/copies/1".into() }];
        assert_eq!(
            in_copies("/work/app/.venv/bin:/work/apple::/work/app", &mounts),
            "/copies/1/.venv/bin:/work/apple::/copies/1"
        );
        assert_eq!(in_copies("-C opt-level=1", &mounts), "-C opt-level=1");
    }
}
