//! The Python source that the decorator's capture mode copied a folder from.

use std::path::Path;

use serde::Deserialize;

use super::Kernel;
use crate::text;

const CALLS: &str = "calls.json";
const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Deserialize)]
struct Calls {
    /// Each function's file and text. Folders of the first release have none.
    originals: Vec<(String, String)>,
}

impl Kernel {
    /// A file that is at hand, and no longer holds its function as it was captured.
    pub(crate) fn edited_original(&self) -> Option<String> {
        let read = |path: &str| text::read(Path::new(path), MAX_FILE_BYTES).ok();
        let calls: Calls = serde_json::from_str(&read(&self.0.folder.path_of(CALLS))?).ok()?;
        // A nested function was copied without its indentation.
        let lines = |text: &str| text.lines().map(|line| line.trim().to_owned() + "\n").collect::<String>();
        let is_edited = |(file, then): &(String, String)| {
            read(file).is_some_and(|now| !lines(&now).contains(&lines(then)))
        };
        calls.originals.into_iter().find(is_edited).map(|(file, _)| file)
    }
}
