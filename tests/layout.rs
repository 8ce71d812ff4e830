//! Imports point one way, down the table in `docs/architecture.md`.

use std::fs;
use std::path::{Path, PathBuf};

/// A module may import only those after it.
const DOWNWARDS: &str = "cli audit runner report check session caller agent gateway emulator \
    backend timeline scenario provider net conversation audio language finding secret shell scratch clock \
    chance named text";

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        _ if path
            .file_stem()
            .is_some_and(|name| name == "tests" || name == "reference") =>
        {
            vec![]
        }
        Ok(entries) => entries
            .flat_map(|it| sources(&it.unwrap().path()))
            .collect(),
        Err(_) => Vec::from_iter(Some(path.with_extension("rs")).filter(|file| file.exists())),
    }
}

/// The names that follow `root::` in the code of `file`, less its tests and comments.
fn named_under(root: &str, file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let code = text.split("mod tests {").next().unwrap().lines();
    let code = String::from_iter(code.filter(|line| !line.trim().starts_with("//")));
    let first = |path: &str| {
        String::from_iter(
            path.trim()
                .chars()
                .take_while(|c| c.is_alphanumeric() || *c == '_'),
        )
    };
    let mut names = Vec::new();
    for path in code.split(&format!("{root}::")).skip(1) {
        match path.strip_prefix('{').and_then(|list| list.split_once('}')) {
            Some((list, _)) => names.extend(list.split(',').map(first)),
            None => names.push(first(path)),
        }
    }
    names
}

#[test]
fn imports_point_down_and_no_two_neighbours_import_each_other() {
    let layers = Vec::from_iter(DOWNWARDS.split(' '));
    for (at, module) in layers.iter().enumerate() {
        let files = sources(
            &Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("src")
                .join(module),
        );
        assert!(!files.is_empty(), "{module}");
        for file in files {
            for name in named_under("crate", &file) {
                assert!(
                    !layers[..at].contains(&name.as_str()),
                    "{file:?} imports {name}"
                );
            }
            let own = file.file_stem().unwrap().to_str().unwrap().to_owned();
            for name in named_under("super", &file) {
                let neighbour = file.with_file_name(format!("{name}.rs"));
                let is_mutual =
                    neighbour.exists() && named_under("super", &neighbour).contains(&own);
                assert!(!is_mutual, "{file:?} and {name} import each other");
            }
        }
    }
}
