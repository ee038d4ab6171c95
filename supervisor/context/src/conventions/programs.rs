//! The files that a check runs as its programs. Whoever can rewrite one can make the check pass.

use std::path::Path;

/// Words after which a program is still to come. A version, as in `python3.13`, is left off.
const LAUNCHERS: &str = "! . { -c bash bun bundle command dash deno do elif else env exec if lua \
    nice node npx perl php pipenv poetry pwsh python ruby run sh source then time timeout ts-node \
    tsx uv xvfb-run zsh";

/// With these, an interpreter reads a file and does not run it.
const SYNTAX_CHECKS: &[&str] =
    &["sh -n ", "node --check ", "node -c ", "perl -c ", "php -l ", "ruby -c "];

/// Those whose exit status can decide the check, and those whose names say that they test. One
/// whose output the check goes on to examine is the program under test, and is not among them.
#[derive(Debug, Default)]
pub struct Programs {
    paths: Vec<String>,
    /// Then a path may start in any folder.
    changes_folder: bool,
}

impl Programs {
    pub fn of(check: &str, project: &Path) -> Self {
        let check = simplified(check, project);
        let mut paths = Vec::new();
        for (command, is_captured) in commands(&check) {
            let decides = !is_captured && !is_examined(command, &check);
            let named = named_by(command).into_iter().filter(|path| decides || says_test(path));
            paths.extend(named.map(|path| path.trim_start_matches("../").replace("./", "")));
        }
        let changes_folder = check.split([' ', ';', '\n', '(']).any(|word| word == "cd");
        Self { paths, changes_folder }
    }

    /// `path` is relative to the project.
    pub fn includes(&self, path: &str) -> bool {
        let is_below = |program| self.changes_folder && Path::new(path).ends_with(program);
        self.paths.iter().any(|program| program == path || is_below(program))
    }
}

/// Without quotes, so that what `sh -c` is given reads like the rest, and with one letter for each
/// operator.
fn simplified(check: &str, project: &Path) -> String {
    let project = format!("{}/", project.display());
    let here = [&project, "$PWD/", "${PWD}/", "$(pwd)/"].map(|folder| (folder, "./"));
    let operators = [("\\\n", " "), ("&&", ";"), ("||", ";"), (">&", ">"), ("&>", ">")];
    let replace = |text: String, (from, to)| text.replace(from, to);
    here.into_iter().chain(operators).fold(check.replace(['"', '\''], ""), replace)
}

/// Each simple command, and whether the shell takes its output and forgets its status.
fn commands(check: &str) -> Vec<(&str, bool)> {
    const ENDS: [char; 7] = ['\n', ';', '|', '&', '(', ')', '`'];
    let (mut commands, mut depth, mut is_argument) = (Vec::new(), 0, false);
    for piece in check.split_inclusive(ENDS) {
        let is_piped = piece.ends_with('|') && !check.contains("pipefail");
        if !is_argument {
            let is_captured = depth > 0 || is_piped || piece.ends_with('&');
            commands.push((piece.trim_end_matches(ENDS), is_captured));
        }
        is_argument = depth > 0 && piece.ends_with([')', '`']);
        if is_argument {
            depth -= 1;
        } else if ["$(", "<(", "`"].iter().any(|opening| piece.ends_with(opening)) {
            depth += 1;
        }
    }
    commands
}

/// Whether its output goes to a file that the check then compares or searches.
fn is_examined(command: &str, check: &str) -> bool {
    let file = command.split('>').nth(1).and_then(|rest| rest.split_whitespace().next());
    let examines = |(other, _): &(&str, bool)| {
        let mut words = other.split_whitespace().take_while(|word| !word.contains('>'));
        matches!(words.next(), Some("cmp" | "diff" | "grep")) && words.any(|it| Some(it) == file)
    };
    commands(check).iter().any(examines)
}

/// The program of a simple command. There are two where a word may also be a flag's value.
fn named_by(command: &str) -> Vec<String> {
    let (mut named, mut previous, mut is_launched) = (Vec::new(), "", false);
    if SYNTAX_CHECKS.iter().any(|it| command.contains(it)) {
        return named;
    }
    for word in command.split_whitespace() {
        let is_path = word.contains(['/', '.']);
        if previous == "-m" {
            named.push(word.replace('.', "/") + ".py");
            break;
        } else if is_launcher(word) {
            is_launched = true;
        } else if !is_aside(word) {
            // The shell looks for a bare name on `PATH`.
            named.extend((is_launched || word.contains('/')).then(|| word.to_owned()));
            if is_path || previous == "-c" || !previous.starts_with('-') {
                break;
            }
        }
        previous = word;
    }
    named
}

fn is_launcher(word: &str) -> bool {
    let is_installed = word.starts_with('/') || word.contains("venv/") || word.contains(".bin/");
    let name = word.rsplit('/').next().filter(|_| is_installed).unwrap_or(word);
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    LAUNCHERS.split(' ').any(|launcher| launcher == name || launcher == unversioned)
}

/// A flag, a variable, or an amount such as `timeout` takes.
fn is_aside(word: &str) -> bool {
    let is_amount = word.trim_end_matches(['s', 'm', 'h']).parse::<f64>().is_ok();
    word.starts_with(['-', '<']) || word.contains('=') || is_amount
}

fn says_test(path: &str) -> bool {
    let mut parts = path.split(['/', '.', '-', '_']);
    parts.any(|part| matches!(part, "test" | "tests" | "runtests" | "selftest"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(check: &str, path: &str) -> bool {
        Programs::of(check, Path::new("/shop")).includes(path)
    }

    #[test]
    fn a_file_whose_status_decides_is_a_program_of_the_check() {
        for check in [
            "bin/all.py",
            "make && ./bin/all.py --fast > /dev/null 2>&1",
            "CI=1 timeout -k 5 1.5m .venv/bin/python3.13 -W error bin/all.py",
            "uv run python -m bin.all",
            "bash -c 'set -o pipefail; \"$PWD\"/bin/all.py | tail'",
            "(cd bin && ./all.py)",
            "/shop/bin/all.py > log || { cat log; false; }",
            "test $(cat a) = 1 && if bin/all.py; then true; else false; fi",
        ] {
            assert!(runs(check, "bin/all.py"), "{check}");
        }
        assert!(runs("sh -e gate", "gate") && runs("./test | grep PASS", "test"));
    }

    #[test]
    fn a_file_that_the_check_reads_or_examines_is_not() {
        for check in [
            "grep -q good ./app.py",
            "timeout 5 sh -c 'cat app.py'",
            "python app.py | grep 5",
            "test \"$(./app.py)\" = 5 -a `./app.py` = 5",
            "diff <(./other) ./app.py",
            "./app.py > out && cmp out expected",
            "./app.py & sleep 1; curl localhost",
            "python -m py_compile app.py",
            "bash -n app.py",
            "./lint app.py",
        ] {
            assert!(!runs(check, "app.py"), "{check}");
        }
        assert!(!runs("python app.py", "lib/app.py") && !runs("test -e a", "test"));
    }
}
