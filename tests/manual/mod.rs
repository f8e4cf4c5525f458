//! Reads the Markdown files of the project.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each page under `dir`, which is relative to the project, with its text.
pub fn pages(dir: impl AsRef<Path>) -> Result<Vec<(PathBuf, String)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(Path::new(ROOT).join(dir))? {
        let path = entry?.path();
        if path.extension().is_some_and(|it| it == "md") {
            let text = fs::read_to_string(&path)?;
            found.push((path, text));
        }
    }
    found.sort();
    Ok(found)
}
