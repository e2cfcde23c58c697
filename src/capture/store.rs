//! A capture on disk: a folder for each launch, and one for the tensors' contents.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::CaptureError;
use crate::kernel::Recorded;
use crate::kernel::recorded::{DATA, FILE};

fn launch_folders(capture: &Path) -> Vec<PathBuf> {
    let entries = capture.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut folders: Vec<PathBuf> = entries.filter(|folder| folder.join(FILE).is_file()).collect();
    folders.sort();
    folders
}

pub fn is_capture(path: &Path) -> bool {
    !launch_folders(path).is_empty()
}

/// The launches of a capture, or the one whose folder this is.
pub fn read(capture: &Path) -> Result<Vec<Recorded>, CaptureError> {
    let folders =
        if capture.join(FILE).is_file() { vec![capture.to_owned()] } else { launch_folders(capture) };
    if folders.is_empty() {
        let path = capture.display();
        return Err(CaptureError::BadInput(format!(
            "{path} holds no launches; `ascend-tune capture -o {path} -- COMMAND` records them"
        )));
    }
    Ok(folders.iter().map(|folder| Recorded::read(folder)).collect::<Result<_, _>>()?)
}

/// `payload` holds the contents of the tensors that have a digest, end to end.
pub(super) fn write_data(
    capture: &Path,
    launch: &mut Recorded,
    mut payload: &[u8],
) -> Result<(), CaptureError> {
    launch.data_folder = capture.join(DATA);
    for tensor in &launch.tensors {
        let Some(digest) =
            tensor.data.as_ref().filter(|digest| digest.bytes().all(|byte| byte.is_ascii_hexdigit()))
        else {
            continue;
        };
        let bytes = payload.split_off(..tensor.bytes() as usize);
        if !launch.data_folder.join(digest).exists() {
            replace(&launch.data_folder.join(digest), bytes.unwrap_or_default())?;
        }
    }
    Ok(())
}

pub(super) fn write(capture: &Path, launch: &Recorded) -> Result<(), CaptureError> {
    let text = serde_json::to_string_pretty(launch).unwrap_or_default();
    replace(&capture.join(launch.folder_name()).join(FILE), text.as_bytes())
}

fn replace(path: &Path, bytes: &[u8]) -> Result<(), CaptureError> {
    let write = || {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let draft = path.with_extension(format!("{}.partial", std::process::id()));
        fs::File::create(&draft)?.write_all(bytes)?;
        fs::rename(draft, path)
    };
    write().map_err(CaptureError::io(path))
}
