//! `create_project`: the least that builds and passes a test, with nothing to download.

use std::fs;
use std::path::Path;

use ganger_protocol::tools::{CreateProject, ProjectKind};

use super::project::Project;
use super::{Outcome, fail, files};

/// `NAME` stands for the project's name, in paths too.
struct Template {
    files: &'static [(&'static str, &'static str)],
    test: &'static str,
}

pub(super) fn create_project(project: &Project, args: CreateProject) -> Outcome {
    let folder = args.path.as_deref().unwrap_or("");
    let name = package_name(&project.locate(folder)?.path);
    let Template { files, test } = template(args.kind);
    let path_of = |path: &str| Path::new(folder).join(path.replace("NAME", &name));
    let paths: Vec<_> = files.iter().map(|file| path_of(file.0).display().to_string()).collect();
    let places = paths.iter().map(|path| project.locate(path)).collect::<Result<Vec<_>, _>>()?;

    let (taken, free): (Vec<_>, _) = places.iter().zip(files).partition(|it| it.0.path.exists());
    if let Some((place, _)) = taken.iter().find(|(_, (path, _))| *path != ".gitignore") {
        return fail(format!("{} exists already, so nothing was created.", place.name));
    }
    for (done, (place, (_, content))) in free.iter().enumerate() {
        if let Err(why) = files::create(place, content.replace("NAME", &name).as_bytes(), 0o666) {
            free[..done].iter().try_for_each(|(place, _)| fs::remove_file(&place.path))?;
            return fail(format!("Nothing was created. {}", why.into_text()));
        }
    }
    let created = Vec::from_iter(free.iter().map(|(place, _)| place.name)).join(", ");
    Ok(format!("Created {created}. `{test}` runs its tests."))
}

/// The folder's name, in a form that every kind of package may have.
fn package_name(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = Vec::from_iter(words).join("_");
    // Python's tests are a package of that name, beside the project's own.
    let is_usable = name.starts_with(|c: char| c.is_ascii_alphabetic()) && name != "tests";
    if is_usable { name } else { format!("app{name}") }
}

fn template(kind: ProjectKind) -> Template {
    match kind {
        ProjectKind::Rust => RUST,
        ProjectKind::Python => PYTHON,
        ProjectKind::Node => NODE,
        ProjectKind::Go => GO,
    }
}

const RUST: Template = Template {
    test: "cargo test",
    files: &[
        (".gitignore", "/target\n"),
        ("Cargo.toml", "[package]\nname = \"NAME\"\nversion = \"0.1.0\"\nedition = \"2024\"\n"),
        (
            "src/main.rs",
            r#"fn greeting(name: &str) -> String {
    format!("Hello, {name}!")
}

fn main() {
    println!("{}", greeting("world"));
}

#[test]
fn greets_by_name() {
    assert_eq!(greeting("Ada"), "Hello, Ada!");
}
"#,
        ),
    ],
};

const PYTHON: Template = Template {
    test: "python3 -m unittest",
    files: &[
        (".gitignore", "__pycache__/\n.venv/\n"),
        ("pyproject.toml", "[project]\nname = \"NAME\"\nversion = \"0.1.0\"\n"),
        ("NAME/__init__.py", "def greeting(name: str) -> str:\n    return f\"Hello, {name}!\"\n"),
        ("tests/__init__.py", ""),
        (
            "tests/test_greeting.py",
            r#"import unittest

from NAME import greeting


class GreetingTest(unittest.TestCase):
    def test_greets_by_name(self) -> None:
        self.assertEqual(greeting("Ada"), "Hello, Ada!")
"#,
        ),
    ],
};

const NODE: Template = Template {
    test: "npm test",
    files: &[
        (".gitignore", "node_modules/\n"),
        (
            "package.json",
            r#"{
  "name": "NAME",
  "version": "0.1.0",
  "private": true,
  "type": "module",
  "scripts": { "test": "node --test" }
}
"#,
        ),
        ("src/index.js", "export function greeting(name) {\n  return `Hello, ${name}!`;\n}\n"),
        (
            "test/index.test.js",
            r#"import assert from "node:assert/strict";
import { test } from "node:test";
import { greeting } from "../src/index.js";

test("greets by name", () => {
  assert.equal(greeting("Ada"), "Hello, Ada!");
});
"#,
        ),
    ],
};

const GO: Template = Template {
    test: "go test ./...",
    files: &[
        ("go.mod", "module NAME\n\ngo 1.21\n"),
        (
            "main.go",
            r#"package main

import "fmt"

func greeting(name string) string {
	return "Hello, " + name + "!"
}

func main() {
	fmt.Println(greeting("world"))
}
"#,
        ),
        (
            "main_test.go",
            r#"package main

import "testing"

func TestGreetsByName(t *testing.T) {
	if got := greeting("Ada"); got != "Hello, Ada!" {
		t.Errorf("got %q", got)
	}
}
"#,
        ),
    ],
};
