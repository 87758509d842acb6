//! The folders of `cluster` and `ppm` are layers: each imports only those that its crate's `lib.rs` lists before it.

use std::fs;
use std::path::Path;

use crate::lab::ROOT;

/// The names after `crate::`, and after so many `super::` that they leave the folder. Unit tests may import anything.
fn imports(source: &str, depth: usize) -> Vec<&str> {
    let code = source.split("#[cfg(test)]\nmod tests").next().unwrap();
    let climb = "super::".repeat(depth);
    let rests = code.split("crate::").skip(1).chain(code.split(&climb).skip(1));
    rests.map(|rest| rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap()).collect()
}

fn upward_imports(sources: &Path) -> Vec<String> {
    let library = fs::read_to_string(sources.join("lib.rs")).unwrap();
    let declared = library.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
    let layers: Vec<&str> = declared.map(|name| name.trim_end_matches(';')).collect();
    let mut upward = Vec::new();
    for (rank, layer) in layers.iter().enumerate() {
        for entry in walkdir::WalkDir::new(sources.join(layer)) {
            let entry = entry.unwrap();
            if entry.file_type().is_dir() || entry.file_name() == "tests.rs" {
                continue;
            }
            let source = fs::read_to_string(entry.path()).unwrap();
            let depth = entry.depth() + usize::from(entry.file_name() != "mod.rs");
            for import in imports(&source, depth) {
                if !layers[..=rank].contains(&import) {
                    upward.push(format!("{} imports crate::{import}", entry.path().display()));
                }
            }
        }
    }
    upward
}

#[test]
fn imports_point_one_way() {
    for name in ["cluster", "ppm"] {
        assert_eq!(upward_imports(&Path::new(ROOT).join("node/crates").join(name).join("src")), [""; 0]);
    }
}

#[test]
fn an_import_of_a_higher_layer_or_through_the_top_is_caught() {
    let sources = tempfile::tempdir().unwrap();
    let files = [
        ("lib.rs", "mod low;\n\nmod high;"),
        ("low/mod.rs", "use super::high::A;\nuse crate::B;"),
        ("low/part.rs", "use super::C;\nuse super::super::high::A;\nuse crate::{low::C, high::A};"),
        ("high/mod.rs", "use crate::low::C;"),
    ];
    for (name, text) in files {
        let path = sources.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    assert_eq!(upward_imports(sources.path()).len(), 4);
}
