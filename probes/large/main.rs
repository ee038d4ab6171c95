//! Times each feature on a small and a large input, through each interface that offers it.
//!
//! ```text
//! cargo bench --bench large -- [--small] [CASE…]
//! ```
//!
//! The cases are those of [`CASES`]. `--small` gives them the small input twice, to see that they
//! work. `GANGER` names another binary to time than the one that cargo has built.

#![expect(clippy::print_stdout, clippy::print_stderr, reason = "a probe reports to its terminal")]

mod change;
mod file;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/server/client.rs"]
mod http_client;
mod interface;
#[path = "../../tests/server/mcp_client.rs"]
mod mcp_client;
#[expect(dead_code, reason = "the probe `speed` uses the rest")]
#[path = "../speed/measure.rs"]
mod measure;
mod output;
mod repository;
mod sheet;
mod state;

use std::env;
use std::process::ExitCode;

use ganger_testkit::Project;

use crate::sheet::Sheet;

type Case = fn(&Sheet, usize);

/// Each with what its two sizes count.
const CASES: [(&str, Case, [usize; 2], &str); 7] = [
    ("repository", repository::of_real_files, [100, 30_000], "real files"),
    ("file", file::of_megabytes, [1, 100], "MB in one file"),
    ("rewrite", file::rewritten, [10_000, 1_000_000], "lines that all change"),
    ("output", output::of_megabytes, [1, 1000], "MB of output"),
    ("change", change::of_files, [200, 20_000], "changed files"),
    ("runs", state::of_runs, [10, 1000], "stored runs"),
    ("skills", state::of_skills_and_facts, [10, 1000], "skills, and as many facts"),
];

fn main() -> ExitCode {
    let args = Vec::from_iter(env::args().skip(1).filter(|arg| arg != "--bench"));
    if let [role, binary] = &args[..]
        && role == interface::EMBEDDING
    {
        interface::embed(binary);
        return ExitCode::SUCCESS;
    }
    let given = |word: &str| args.iter().any(|arg| arg == word);
    let names = CASES.map(|(name, ..)| name);
    if let Some(unknown) = args.iter().find(|arg| !names.contains(&&***arg) && *arg != "--small") {
        eprintln!("unknown `{unknown}`; give --small or cases: {}", names.join(", "));
        return ExitCode::from(2);
    }
    let all = !names.iter().any(|name| given(name));
    for (_, case, [small, large], unit) in CASES.into_iter().filter(|it| all || given(it.0)) {
        let sizes = [small, if given("--small") { small } else { large }];
        let sheets = sizes.map(|size| {
            let sheet = Sheet::new(new_project());
            case(&sheet, size);
            sheet.finish()
        });
        println!("\nSmall is {} and large is {} {unit}.\n", sizes[0], sizes[1]);
        sheet::print(sheets);
    }
    ExitCode::SUCCESS
}

fn new_project() -> Project {
    let project = Project::new(&env::var("GANGER").unwrap_or(env!("CARGO_BIN_EXE_ganger").into()));
    project.home.append(".gitconfig", "[gc]\nauto = 0\n[maintenance]\nauto = false\n");
    project
}
