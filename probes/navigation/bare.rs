//! The floor for a cold index: reading and parsing the same files on all cores, and nothing else.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, thread};

use tree_sitter::{Language, Parser};

/// The index skips larger files.
const MAX_SIZE: u64 = 1 << 20;

pub(crate) fn parse(files: &[String]) -> Duration {
    let is_small = |path: &&String| {
        fs::symlink_metadata(path).is_ok_and(|it| it.is_file() && it.len() <= MAX_SIZE)
    };
    let files =
        Vec::from_iter(files.iter().filter(is_small).filter_map(|it| Some((it, grammar(it)?))));
    let (started, next) = (Instant::now(), AtomicUsize::new(0));
    let work = || {
        let mut parser = Parser::new();
        while let Some((path, grammar)) = files.get(next.fetch_add(1, Relaxed)) {
            parser.set_language(grammar).unwrap();
            assert!(parser.parse(fs::read(path).unwrap(), None).is_some());
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(work);
        }
    });
    started.elapsed()
}

fn grammar(path: &str) -> Option<Language> {
    Some(Language::new(match Path::new(path).extension()?.to_str()? {
        "rs" => tree_sitter_rust::LANGUAGE,
        "py" | "pyi" => tree_sitter_python::LANGUAGE,
        "js" | "jsx" | "mjs" | "cjs" | "tsx" => tree_sitter_typescript::LANGUAGE_TSX,
        "ts" | "mts" | "cts" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        "go" => tree_sitter_go::LANGUAGE,
        "java" => tree_sitter_java::LANGUAGE,
        "c" => tree_sitter_c::LANGUAGE,
        "h" | "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" => tree_sitter_cpp::LANGUAGE,
        _ => return None,
    }))
}
