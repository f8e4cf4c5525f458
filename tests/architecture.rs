//! The modules of `src/` use each other only as the table in `docs/development/architecture.md` allows,
//! and no files use each other in a cycle.

#[path = "architecture/imports.rs"]
mod imports;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

const MANUAL: &str = include_str!("../docs/development/architecture.md");
/// The crate's root, and what unit tests share. Neither has a row.
const UNLISTED: [&str; 2] = ["main", "testing"];
/// What a module's unit tests may use beyond its row: the decoders, to write pods and nodes as
/// JSON, and the crypto provider.
const IN_TESTS: [(&str, &str); 3] = [
    ("policy", "cluster"),
    ("scrape", "certs"),
    ("setup", "certs"),
];

#[test]
fn modules_use_only_what_their_row_allows() {
    let (rows, mut faults) = (rows(), Vec::new());
    let mut modules = BTreeSet::new();
    for path in entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")) {
        let module = path.file_stem().unwrap().to_str().unwrap();
        let Some((&module, may_use)) = rows.get_key_value(module) else {
            assert!(UNLISTED.contains(&module), "{module} has no row");
            continue;
        };
        modules.insert(module);
        for file in sources(path) {
            let source = fs::read_to_string(&file).unwrap();
            let outside_tests = named_modules(without_tests(&file, &source));
            for used in named_modules(&source) {
                let is_allowed = used == module
                    || UNLISTED.contains(&used)
                    || may_use.contains(&used)
                    || may_use == &["all"]
                    || (IN_TESTS.contains(&(module, used)) && !outside_tests.contains(used));
                if !is_allowed {
                    faults.push(format!("{}: {module} may not use {used}", file.display()));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(rows.keys().eq(&modules), "a row has no module");
}

#[test]
fn no_files_import_each_other_in_a_cycle() {
    let mut graph = imports::import_graph(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let cycles = imports::modules_in_cycles(&graph);
    assert!(cycles.is_empty(), "{cycles:#?}");

    // The worker uses this file through a re-export, so the import would close a cycle.
    let (worker, history) = ("crate::engine::worker", "crate::policy::replicas::history");
    graph.get_mut(history).unwrap().insert(worker.into());
    assert!(imports::modules_in_cycles(&graph).contains(&worker));
}

#[test]
fn modules_are_found_in_paths_and_in_groups() {
    let source = "use crate::{\n a::{x, y::{z, w}},\n b, c::v,\n};\nlet u = (crate::d::f(), t);";
    assert_eq!(named_modules(source), ["a", "b", "c", "d"].into());
}

/// The words of the column "May use", by module.
fn rows() -> BTreeMap<&'static str, Vec<&'static str>> {
    let (_, table) = MANUAL.split_once("| May use |\n").expect("the table");
    let lines = table.lines().skip(1).take_while(|it| it.starts_with('|'));
    let row = |line: &'static str| {
        let cells: Vec<_> = line.trim_matches('|').split('|').collect();
        let may_use = cells[cells.len() - 1].split(',').map(first_word);
        (first_word(cells[0]), may_use.collect())
    };
    lines.map(row).collect()
}

/// Unit tests have a file or a folder of their own, or come last.
fn without_tests<'a>(file: &Path, source: &'a str) -> &'a str {
    if file.ends_with("tests.rs") || file.parent().is_some_and(|it| it.ends_with("tests")) {
        return "";
    }
    let parts = source.split_once("#[cfg(test)]\nmod tests {");
    parts.map_or(source, |(code, _)| code)
}

/// What follows each `crate::`: one name, or the first of each path in a group.
fn named_modules(source: &str) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    for path in source.split("crate::").skip(1) {
        if !path.starts_with('{') {
            names.insert(first_word(path));
            continue;
        }
        let mut depth = 0;
        for (at, character) in path.char_indices() {
            match character {
                '{' => depth += 1,
                '}' => depth -= 1,
                _ => {}
            }
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => names.insert(first_word(&path[at + 1..])),
                _ => continue,
            };
        }
    }
    // What a trailing comma leaves.
    names.remove("");
    names
}

fn first_word(text: &str) -> &str {
    let text = text.trim_start().trim_start_matches('`');
    let end = text.find(|it: char| !it.is_alphanumeric() && it != '_');
    &text[..end.unwrap_or(text.len())]
}

/// The Rust files at or under `path`.
fn sources(path: PathBuf) -> Vec<PathBuf> {
    if path.is_dir() {
        entries(&path).flat_map(sources).collect()
    } else if path.extension().is_some_and(|it| it == "rs") {
        vec![path]
    } else {
        Vec::new()
    }
}

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(dir).unwrap().map(|it| it.unwrap().path())
}
