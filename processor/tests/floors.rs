//! No two modules import each other: each uses only those on a floor below its own.

use std::path::Path;

/// From the ground up, as in `docs/architecture.md`.
const FLOORS: &[&[&str]] = &[
    &["elapsed", "files", "http", "metrics", "refusal"],
    &["postgres", "nats", "graph"],
    &["alarms", "jobs", "people"],
    &["archive", "journal"],
    &["ingest"],
    &["settings"],
    &["queue", "cli", "web"],
    &["leads"],
    &["access", "dead_letters", "events", "handover", "import", "media", "meta", "privacy", "sends"],
    &["history", "messages", "turns"],
    &["consumer", "health"],
    &["console"],
    &["app"],
];

fn floor_of(module: &str) -> usize {
    FLOORS.iter().position(|floor| floor.contains(&module)).unwrap_or(usize::MAX)
}

/// Tests may use anything.
fn code_under(path: &Path) -> std::io::Result<String> {
    if path.file_stem().is_some_and(|name| name == "tests") {
        Ok(String::new())
    } else if path.is_dir() {
        path.read_dir()?.map(|entry| code_under(&entry?.path())).collect()
    } else {
        std::fs::read_to_string(path)
    }
}

/// The module that follows `crate::`, or those in the braces that do.
fn named_by(path: &str) -> Vec<&str> {
    let list = path.strip_prefix('{').and_then(|list| list.split('}').next());
    let paths = list.map_or_else(|| vec![path], |list| list.split(',').map(str::trim).collect());
    paths
        .into_iter()
        .filter_map(|path| path.split(|c: char| !c.is_ascii_lowercase() && c != '_').next())
        .collect()
}

#[test]
fn each_module_uses_only_those_below_it() -> std::io::Result<()> {
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("src").read_dir()? {
        let path = entry?.path();
        let module = path.file_stem().unwrap().to_string_lossy();
        if ["lib", "main", "testing"].contains(&module.as_ref()) {
            continue;
        }
        assert!(floor_of(&module) < FLOORS.len(), "{module} has no floor");
        for used in code_under(&path)?.split("crate::").skip(1).flat_map(named_by) {
            assert!(used == module || floor_of(used) < floor_of(&module), "{module} uses {used}");
        }
    }
    Ok(())
}
