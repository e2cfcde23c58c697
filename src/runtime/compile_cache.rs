//! The Ascend compiler's reports on disk, so that a kernel that was seen before needs no Python. Deleting any of
//! them only costs time.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::{Condvar, Mutex, PoisonError};
use std::{fs, io};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::json;

use super::{Target, cache};
use crate::kernel::Program;

/// In each of 256 folders. An entry takes some 10 KB.
const MAX_ENTRIES: usize = 64;
/// Modules that come with the toolchain. Any other may change without our knowing.
const FIXED_MODULES: [&str; 4] = ["triton", "math", "typing", "__future__"];

/// The entries that a thread of this process is making.
static CLAIMED: (Mutex<BTreeSet<PathBuf>>, Condvar) = (Mutex::new(BTreeSet::new()), Condvar::new());

pub struct Entry(PathBuf);

/// While it lives, no other thread makes the entry.
pub struct Claim(PathBuf);

impl Drop for Claim {
    fn drop(&mut self) {
        CLAIMED.0.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.0);
        CLAIMED.1.notify_all();
    }
}

impl Entry {
    /// None where the answer must come from the compiler itself.
    pub fn of(target: &Target, program: &Program) -> Option<Self> {
        let words = |line: &str| {
            line.split([' ', '.', ',']).filter(|word| !word.is_empty()).take(2).map(str::to_owned).collect()
        };
        let imports_other = |words: Vec<String>| matches!(&words[..], [verb, module] if (verb == "import" || verb == "from") && !FIXED_MODULES.contains(&module.as_str()));
        let mut settings: Vec<_> =
            std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("TRITON_")).collect();
        settings.sort();
        // Triton's own way to say that nothing is to come from a cache.
        let is_refused = std::env::var_os("TRITON_ALWAYS_COMPILE").is_some_and(|value| value == "1");
        if target.present
            || !target.device.is_ascend()
            || is_refused
            || program.source.lines().map(words).any(imports_other)
        {
            return None;
        }
        let stages: Vec<_> = program
            .stages
            .iter()
            .map(|stage| json!([stage.function, stage.arguments, stage.options]))
            .collect();
        let types: Vec<_> = program.tensors.iter().map(|tensor| json!([tensor.name, tensor.dtype])).collect();
        let toolchain = &target.toolchain;
        let given = json!([
            target.device.name,
            toolchain.rules(&target.device, false),
            stages,
            types,
            program.scalars
        ]);
        let parts = [
            &given.to_string(),
            &program.source,
            &toolchain.stamp(),
            &format!("{settings:?}"),
            cache::worker_digest(),
        ];
        let key = crate::digest::of_parts(parts);
        Some(Self(cache::root().join("compiles").join(&key[..2]).join(&key[2..])))
    }

    /// None if another thread has the entry, unless this one `waits` for it.
    pub fn claim(&self, waits: bool) -> Option<Claim> {
        let claimed = CLAIMED.0.lock().unwrap_or_else(PoisonError::into_inner);
        let claimed = CLAIMED.1.wait_while(claimed, |claimed| waits && claimed.contains(&self.0));
        let is_free = claimed.unwrap_or_else(PoisonError::into_inner).insert(self.0.clone());
        is_free.then(|| Claim(self.0.clone()))
    }

    pub fn read(&self) -> Option<String> {
        let mut text = String::new();
        GzDecoder::new(fs::File::open(&self.0).ok()?).read_to_string(&mut text).ok().map(|_| text)
    }

    pub fn write(&self, text: &str) -> io::Result<()> {
        let folder = self.0.parent().unwrap_or(&self.0);
        fs::create_dir_all(folder)?;
        let mut encoder = GzEncoder::new(tempfile::NamedTempFile::new_in(folder)?, Compression::fast());
        encoder.write_all(text.as_bytes())?;
        encoder.finish()?.persist(&self.0)?;
        let dated = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
        let mut entries: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(dated).collect();
        entries.sort();
        entries.iter().rev().skip(MAX_ENTRIES).try_for_each(|(_, path)| fs::remove_file(path))
    }
}
