//! Finding a worker's program, and the files that it needs in order to start.

use std::env::consts::ARCH;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use super::Search;

impl Search<'_> {
    /// The command as it is run in a view. What it needs from outside is added to `readable`.
    pub(super) fn locate(
        &self,
        command: &[String],
        readable: &mut Vec<PathBuf>,
    ) -> Result<Vec<String>, String> {
        let name = &command[0];
        let mut program = self.executable(name).ok_or_else(|| match name.contains('/') {
            true => format!("{name} is not an executable file"),
            false => format!("`{name}` is not on PATH"),
        })?;
        // The project is not trusted, so its links and `#!` lines open nothing outside.
        let mut admit = |file: &Path| {
            if !file.starts_with(self.project) {
                readable.extend(installation(file));
            }
        };
        if !program.starts_with(self.project)
            && let Some(runtime) = runtime_of(&program)
        {
            let missing = || format!("`{name}` runs on `{runtime}`, which was not found");
            admit(&self.executable(&runtime).ok_or_else(missing)?);
            // A script finds its modules from its real place, not from a link to it.
            program = program.canonicalize().unwrap_or(program);
        }
        let files = command[1..].iter().map(|word| {
            Some(self.expand(word)).filter(|path| word.contains('/') && path.is_file())
        });
        let words = command.iter().zip([Some(program)].into_iter().chain(files));
        let words = words.map(|(word, file)| match file {
            Some(file) => {
                admit(&file);
                self.as_seen_in_a_view(&file)
            }
            None => word.clone(),
        });
        let words = words.collect();
        readable.retain(|path| !path.starts_with(self.project) && !self.home.starts_with(path));
        Ok(words)
    }

    fn executable(&self, name: &str) -> Option<PathBuf> {
        let runs = |path: &PathBuf| {
            path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
        };
        if name.contains('/') {
            return Some(self.expand(name)).filter(runs);
        }
        let folders = std::env::split_paths(self.env.get("PATH")?);
        folders.filter(|folder| folder.is_absolute()).map(|folder| folder.join(name)).find(runs)
    }

    /// An absolute path with no `..` in it. Links are left as they are.
    fn expand(&self, word: &str) -> PathBuf {
        let path = word.strip_prefix("~/").map_or(self.project.join(word), |to| self.home.join(to));
        let mut plain = PathBuf::new();
        for part in path.components() {
            match part {
                Component::ParentDir => _ = plain.pop(),
                part => plain.push(part),
            }
        }
        plain
    }

    /// A view need not lie at the project's own path.
    fn as_seen_in_a_view(&self, path: &Path) -> String {
        let relative = path.strip_prefix(self.project).map(|inside| Path::new(".").join(inside));
        relative.as_deref().unwrap_or(path).to_string_lossy().into_owned()
    }
}

/// npm's `codex` starts Node only to find the real program, which is in a package of its own.
pub(super) fn codex_itself(script: &str) -> Option<String> {
    let package = Path::new(script.strip_suffix("bin/codex.js")?);
    let cpu = if ARCH == "aarch64" { "arm64" } else { "x64" };
    let vendor = package.join(format!("node_modules/@openai/codex-linux-{cpu}/vendor"));
    let program = vendor.join(format!("{ARCH}-unknown-linux-musl/bin/codex"));
    (program.is_absolute() && program.is_file()).then(|| program.to_string_lossy().into())
}

/// The program that a script's `#!` line names.
fn runtime_of(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(256).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    let mut words = start.lines().next()?.split_whitespace();
    match words.next()? {
        env if env.ends_with("/env") => {
            words.find(|word| !word.starts_with('-') && !word.contains('='))
        }
        runtime => Some(runtime),
    }
    .map(str::to_owned)
}

/// A file, and the parts of its installation that it loads. Never simply the folder that it is
/// in, which may hold anything.
fn installation(file: &Path) -> Vec<PathBuf> {
    let real = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    let packages = real.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    let virtualenv = prefix_of(file).filter(|prefix| prefix.join("pyvenv.cfg").exists());
    let libraries = prefix_of(&real).map(|prefix| prefix.join("lib")).filter(|lib| lib.is_dir());
    let whole = packages.into_iter().chain(virtualenv).map(Path::to_owned).chain(libraries);
    let mut paths = Vec::from_iter(whole.chain([real.clone(), file.to_owned()]));
    paths.dedup();
    paths
}

fn prefix_of(program: &Path) -> Option<&Path> {
    program.parent().filter(|folder| folder.ends_with("bin"))?.parent()
}
