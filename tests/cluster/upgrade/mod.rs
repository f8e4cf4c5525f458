//! What earlier releases stored still opens, and what they offered is still there.
//!
//! `tests/releases/COMMIT/` holds what one release did in [`scenario`]. `docs/development/lab.md` says how to
//! record another.

mod acceleration;
mod fields;
mod install;
mod opt_in;
mod resume;
mod scaled_object;
mod scenario;
mod snapshot;
mod surface;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::support::PLIMSOLL;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// The first commit of each stored format.
const RELEASES: [Release; 3] = [
    Release { commit: "1f9bfca" },
    Release { commit: "b38a829" },
    Release { commit: "aa71385" },
];

#[derive(Clone, Copy)]
struct Release {
    commit: &'static str,
}

/// A binary, and the source tree that it was built from.
struct Build {
    binary: PathBuf,
    tree: PathBuf,
}

impl Release {
    const SURFACE: &str = "surface.txt";
    const OBJECTS: &str = "objects.yaml";
    const MANIFESTS: &str = "manifests.yaml";
    const TAKE_OVER: &str = "take-over.yaml";

    fn read(self, file: &str) -> Result<String> {
        let path = Path::new(ROOT)
            .join("tests/releases")
            .join(self.commit)
            .join(file);
        fs::read_to_string(&path).with_context(|| path.display().to_string())
    }

    fn documents(self, file: &str) -> Result<Vec<Value>> {
        Ok(serde_saphyr::from_str_multiple(&self.read(file)?)?)
    }
}

impl Build {
    fn current() -> Self {
        Self {
            binary: PLIMSOLL.into(),
            tree: ROOT.into(),
        }
    }
}
