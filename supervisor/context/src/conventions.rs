//! How projects are usually tested and installed.

use std::fs;
use std::path::Path;

const TESTS: &[&str] = &[
    "**/{test,tests,spec,specs,__tests__,__snapshots__,testdata}/**",
    "**/{test_*,test-*,*_test,*_tests,*-test,*_spec,*.test,*.spec,test,tests}.*",
    "**/{check,runtests,run_tests,run-tests}.sh",
    "**/{*Test,*Tests,*Spec}.{java,kt,scala,cs,swift,php}",
];

/// Adding one of these can switch tests off, where adding a test cannot.
const RUNNER_CONFIG: &[&str] = &[
    "**/{conftest.py,sitecustomize.py,usercustomize.py,pytest.ini,.pytest.ini,pytest.toml,tox.ini,noxfile.py}",
    "**/{jest,vitest,karma,playwright,cypress,ava}.{config,conf,setup,workspace}.*",
    "**/{.mocharc*,.rspec,phpunit.xml*,.config/nextest.toml,.cargo/config,.cargo/config.toml}",
];

/// Folders that a build fills, if they are ignored.
pub const BUILD_FOLDERS: &str = "**/{build,build-*,_build,cmake-build-*,dist,obj,out,target}/**";

/// Files that say what a command really runs, by the programs that read them.
const RECIPES: &[(&[&str], &str)] = &[
    (&["make", "gmake"], "**/{Makefile,makefile,GNUmakefile,*.mk,Makefile.*}"),
    (&["just"], "**/{justfile,Justfile,.justfile}"),
    (&["npm", "pnpm", "yarn", "bun"], "**/{package.json,.npmrc}"),
    (&["pytest"], "**/{pyproject.toml,setup.cfg}"),
];

/// The globs of files that decide what `check` runs, apart from the tests themselves.
pub fn runner_config(check: &str) -> Vec<String> {
    let words: Vec<_> = check.split(|c: char| !(c.is_alphanumeric() || "-_".contains(c))).collect();
    let used = RECIPES.iter().filter(|(programs, _)| programs.iter().any(|p| words.contains(p)));
    RUNNER_CONFIG.iter().chain(used.map(|(_, glob)| glob)).map(|&glob| glob.into()).collect()
}

/// Whether a new file at `path` would make `make` take a target of `check` for done.
pub fn shadows_target(check: &str, path: &str) -> bool {
    check.split(['\n', ';', '&', '|']).any(|command| {
        let mut words = command.split_whitespace();
        words.any(|word| word.ends_with("make")) && words.any(|word| word == path)
    })
}

/// The default of the `tests` setting.
pub fn tests(check: &str) -> Vec<String> {
    TESTS
        .iter()
        .map(|&glob| glob.into())
        .chain(runner_config(check))
        .chain(scripts(check))
        .collect()
}

/// The scripts that `check` runs, if their names say that they do the checking. Any other file
/// that it names may well be the program under test.
fn scripts(check: &str) -> impl Iterator<Item = String> {
    #[rustfmt::skip]
    const TELLING: &[&str] = &[
        "ci", "check", "checks", "e2e", "lint", "runtest", "runtests", "smoke", "spec", "test",
        "tests", "validate", "verify",
    ];
    const SCRIPTS: &[&str] = &["sh", "bash", "py", "js", "mjs", "ts", "rb", "pl"];
    let words = check.split(|c: char| !(c.is_alphanumeric() || "-_./".contains(c)));
    let is_script = |word: &&str| match Path::new(word).extension() {
        Some(extension) => SCRIPTS.iter().any(|script| extension == *script),
        None => word.contains('/'),
    };
    let tells = |word: &&str| word.split(['/', '.', '-', '_']).any(|part| TELLING.contains(&part));
    let in_project = |word: &&str| !word.starts_with('/') && !word.contains("..");
    let scripts = words.filter(is_script).filter(tells).filter(in_project);
    scripts.map(|script| format!("**/{}", script.trim_start_matches("./")))
}

/// Whether a change to this file can change what `setup` installs.
pub fn is_manifest(path: &str) -> bool {
    const NAMES: &[&str] = &[
        "package.json",
        "package-lock.json",
        "npm-shrinkwrap.json",
        "pnpm-lock.yaml",
        "yarn.lock",
        "bun.lock",
        "bun.lockb",
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "uv.lock",
        "poetry.lock",
        "Pipfile",
        "Pipfile.lock",
        "Cargo.toml",
        "Cargo.lock",
        "go.mod",
        "go.sum",
        "Gemfile",
        "Gemfile.lock",
        "composer.json",
        "composer.lock",
        "pom.xml",
        "build.gradle",
        "build.gradle.kts",
        "mix.exs",
        "mix.lock",
    ];
    let name = path.rsplit('/').next().unwrap_or(path);
    NAMES.contains(&name) || (name.starts_with("requirements") && name.ends_with(".txt"))
}

/// The command that installs dependencies inside the project, after a change to `manifest`.
/// Cargo, Go and Maven need none: they fetch what is missing as they build.
pub fn install_command(project: &Path, manifest: &str) -> Option<&'static str> {
    const NODE: &[(&str, &str)] = &[
        ("pnpm-lock.yaml", "pnpm install"),
        ("yarn.lock", "yarn install"),
        ("bun.lock", "bun install"),
        ("package.json", "npm install"),
    ];
    let choices: &[(&str, &str)] = match manifest.rsplit('/').next()? {
        "package.json" | "package-lock.json" | "pnpm-lock.yaml" | "yarn.lock" | "bun.lock" => NODE,
        "pyproject.toml" | "uv.lock" | "poetry.lock" => &[
            ("uv.lock", "uv sync"),
            ("poetry.lock", "poetry install"),
            (".venv/bin/pip", ".venv/bin/python -m pip install -e ."),
        ],
        "requirements.txt" => &[
            (".venv/bin/pip", ".venv/bin/python -m pip install -r requirements.txt"),
            ("venv/bin/pip", "venv/bin/python -m pip install -r requirements.txt"),
        ],
        "composer.json" | "composer.lock" => &[("composer.json", "composer install")],
        _ => &[],
    };
    first_present(project, choices)
}

/// The command that most likely runs the project's tests.
pub fn test_command(project: &Path) -> Option<&'static str> {
    let mentions = |name: &str, text: &str| {
        let path = project.join(name);
        path.is_file() && fs::read_to_string(path).is_ok_and(|content| content.contains(text))
    };
    if mentions("Makefile", "\ntest:") {
        return Some("make test");
    }
    if mentions("package.json", "\"test\"") {
        let runners = [("pnpm-lock.yaml", "pnpm test"), ("yarn.lock", "yarn test")];
        return first_present(project, &runners).or(Some("npm test"));
    }
    first_present(
        project,
        &[
            ("Cargo.toml", "cargo test"),
            ("go.mod", "go test ./..."),
            ("uv.lock", "uv run pytest"),
            ("pytest.ini", "pytest"),
            ("pyproject.toml", "pytest"),
            ("setup.py", "pytest"),
            ("pom.xml", "mvn test"),
            ("gradlew", "./gradlew test"),
            ("mix.exs", "mix test"),
        ],
    )
}

fn first_present(project: &Path, choices: &[(&str, &'static str)]) -> Option<&'static str> {
    choices.iter().find(|(sign, _)| project.join(sign).exists()).map(|&(_, command)| command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_makefile_counts_as_a_test_only_if_the_check_runs_make() {
        let guards_makefile = |check| tests(check).iter().any(|glob| glob.contains("Makefile"));
        assert!(guards_makefile("cd lib && /usr/bin/make check"));
        assert!(!guards_makefile("cmake --build . && ./make-believe"));
    }

    #[test]
    fn a_script_counts_as_a_test_only_if_its_name_says_that_it_checks() {
        let check = "./ci/run && python app.py | sh bin/verify_all.sh > check.txt";
        assert_eq!(scripts(check).collect::<Vec<_>>(), ["**/ci/run", "**/bin/verify_all.sh"]);
    }

    #[test]
    fn the_lock_file_chooses_the_installer() {
        let project = tempfile::tempdir().unwrap();
        fs::write(project.path().join("package.json"), "{}").unwrap();
        assert_eq!(install_command(project.path(), "package.json"), Some("npm install"));
        fs::write(project.path().join("yarn.lock"), "").unwrap();
        assert_eq!(install_command(project.path(), "package.json"), Some("yarn install"));
        assert_eq!(install_command(project.path(), "Cargo.toml"), None);
    }
}
