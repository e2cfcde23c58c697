//! Result files that appear whole or not at all.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// Written beside its path and renamed by [`Self::finish`], so that a failed run leaves an earlier result alone.
pub(crate) enum OutputFile {
    Beside(NamedTempFile, PathBuf),
    /// A pipe or a device, which a rename would replace.
    Direct(File),
}

impl OutputFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        if is_special(path) {
            return File::create(path).map(Self::Direct);
        }
        // Through a link, not over it.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        if !folder.is_dir() {
            return Err(io::Error::new(
                io::ErrorKind::NotFound,
                format!("there is no folder {}", folder.display()),
            ));
        }
        let file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        path.metadata().map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()))?;
        Ok(Self::Beside(file, path))
    }

    /// Fails as [`Self::create`] would, and leaves nothing: for use before a long run.
    pub fn check(path: &Path) -> io::Result<()> {
        if is_special(path) && !path.is_dir() { Ok(()) } else { Self::create(path).map(drop) }
    }

    pub fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Beside(file, _) => file.as_file_mut().write_all(bytes),
            Self::Direct(file) => file.write_all(bytes),
        }
    }

    pub fn finish(self) -> io::Result<()> {
        match self {
            Self::Beside(file, path) => {
                file.as_file().sync_all()?;
                file.persist(path).map(drop).map_err(|failure| failure.error)
            }
            Self::Direct(_) => Ok(()),
        }
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Self::write_all(self, bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn is_special(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unfinished_file_leaves_the_earlier_one() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("result");
        for (text, finish) in [("first", true), ("second", false)] {
            let mut file = OutputFile::create(&path).unwrap();
            file.write_all(text.as_bytes()).unwrap();
            if finish {
                file.finish().unwrap();
            }
        }
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "first");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
        assert!(OutputFile::check(folder.path()).is_err() && OutputFile::check(&path.join("below")).is_err());
    }
}
