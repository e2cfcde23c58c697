//! The cache folder. Everything in it can be made again.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use include_dir::{Dir, File, include_dir};

use super::RuntimeError;

static WORKER_PACKAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/python-shim/ascend_tune/worker");

static INTERCEPT_PACKAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/python-shim/ascend_tune/_intercept");

/// The package that holds those two, apart from any installed `ascend_tune`.
pub const PACKAGE: &str = "ascend_tune_embedded";
/// What a captured program's Python runs at its start.
const STARTUP: &str =
    "from ascend_tune_embedded._intercept import startup\n\nstartup.from_environment(__file__)\n";

pub fn root() -> PathBuf {
    let chosen = std::env::var_os("ASCEND_TUNE_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
    let root =
        chosen.unwrap_or_else(|| dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("ascend-tune"));
    std::path::absolute(&root).unwrap_or(root)
}

pub fn probe_script() -> &'static str {
    WORKER_PACKAGE.get_file("probe.py").and_then(File::contents_utf8).unwrap_or_default()
}

pub fn worker_digest() -> &'static str {
    static DIGEST: LazyLock<String> = LazyLock::new(|| {
        crate::digest::of_parts(WORKER_PACKAGE.files().chain(INTERCEPT_PACKAGE.files()).map(File::contents))
    });
    &DIGEST
}

/// Unpacks the workers' Python, once for each version of it, and gives the folder to import it from.
pub fn worker_package() -> Result<PathBuf, RuntimeError> {
    let folder = root().join(format!("worker-{}", worker_digest()));
    let unpack = || {
        fs::create_dir_all(root())?;
        let staging = tempfile::tempdir_in(root())?;
        for (name, files) in [("worker", &WORKER_PACKAGE), ("_intercept", &INTERCEPT_PACKAGE)] {
            let package = staging.path().join(PACKAGE).join(name);
            fs::create_dir_all(&package)?;
            files.files().try_for_each(|file| fs::write(package.join(file.path()), file.contents()))?;
        }
        fs::write(staging.path().join("sitecustomize.py"), STARTUP)?;
        // Another process may have got there first.
        fs::rename(staging.path(), &folder).or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })
    };
    if !folder.exists() {
        unpack().map_err(unwritable(&folder))?;
    }
    Ok(folder)
}

pub fn unwritable(path: &Path) -> impl FnOnce(std::io::Error) -> RuntimeError {
    RuntimeError::io(format!("write {} (ASCEND_TUNE_CACHE chooses another folder)", path.display()))
}

/// Keeps `text` under `name` if it can. A cache that cannot be written only costs time.
pub fn remember(name: &str, text: &str) {
    let write = || {
        fs::create_dir_all(root().join("probes"))?;
        let staging = tempfile::NamedTempFile::new_in(root())?;
        fs::write(&staging, text)?;
        staging.persist(root().join("probes").join(name)).map_err(|failure| failure.error)
    };
    drop(write());
}

pub fn recall(name: &str) -> Option<String> {
    fs::read_to_string(root().join("probes").join(name)).ok()
}
