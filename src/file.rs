//! Opening a file that a user names: gzip is unpacked, and a kind that we do not read is named.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;

const GZIP: &[u8] = b"\x1f\x8b";
pub const NPY: &[u8] = b"\x93NUMPY";
/// Enough to tell every kind, and the size of a tar archive's blocks.
pub const START_BYTES: u64 = 512;
/// Real data shrinks some twenty times. A file that unpacks to far more would only fill the memory.
const MAX_COMPRESSION: u64 = 200;
const ALWAYS_UNPACKED_BYTES: u64 = 32 << 20;

/// By how they begin: what they are, and the way out.
const OTHER_KINDS: [(&[u8], &str); 16] = [
    (b"BZh", "compressed with bzip2; unpack it first"),
    (b"\xfd7zXZ", "compressed with xz; unpack it first"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"),
    (b"7z\xbc\xaf", "a 7-Zip archive; unpack it first"),
    (
        b"PK\x03\x04",
        "a workbook, a zip or an .npz archive; save the sheet as CSV, unpack it, or save one array with numpy.save",
    ),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook or another Office file; save the sheet as CSV"),
    (b"PAR1", "a Parquet file; save it as CSV"),
    (
        b"SQLite format 3",
        "an SQLite database; export the table as CSV, or a profile with `msprof --export=on`",
    ),
    (b"%PDF", "a PDF; copy its text into a plain file"),
    (b"MATLAB 5", "a MATLAB .mat file; save the matrix with mmwrite, or convert it with scipy.io"),
    (b"MATLAB 7", "a MATLAB .mat file; save the matrix with mmwrite, or convert it with scipy.io"),
    (b"\x89HDF", "an HDF5 file; save one array with numpy.save, or a table as CSV"),
    (b"\x80\x04\x95", "a Python pickle; save its contents as JSON, or one array with numpy.save"),
    (b"QISKIT", "a Qiskit QPY file; write the circuit with qiskit.qasm3.dump"),
    (b"<!DOCTYPE html", "a web page; download the raw file instead"),
    (b"version https://git-lfs", "a Git LFS pointer; fetch the file with `git lfs pull`"),
];

pub type Source = Box<dyn Read + Send>;

pub struct Opened {
    /// The first bytes of `source`.
    pub start: Vec<u8>,
    pub source: Source,
    /// Not known for a pipe or a packed file.
    pub length: Option<u64>,
    /// A reader that holds it all stops here.
    pub max_unpacked: u64,
}

pub fn open(path: &Path) -> io::Result<Opened> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    let mut opened = Opened::of(Box::new(file), metadata.is_file().then_some(metadata.len()))?;
    if opened.start.starts_with(GZIP) {
        let most = |packed: u64| packed.saturating_mul(MAX_COMPRESSION).max(ALWAYS_UNPACKED_BYTES);
        let max_unpacked = opened.length.map_or(u64::MAX, most);
        opened = Opened { max_unpacked, ..Opened::of(Box::new(MultiGzDecoder::new(opened.source)), None)? };
    }
    match OTHER_KINDS.iter().find(|(magic, _)| opened.start.starts_with(magic)) {
        Some((_, kind)) => Err(io::Error::other(format!("it is {kind}"))),
        None => Ok(opened),
    }
}

impl Opened {
    pub fn of(mut source: Source, length: Option<u64>) -> io::Result<Self> {
        let mut start = Vec::new();
        source.by_ref().take(START_BYTES).read_to_end(&mut start)?;
        Ok(Self {
            source: Box::new(Cursor::new(start.clone()).chain(source)),
            start,
            length,
            max_unpacked: u64::MAX,
        })
    }

    pub fn is_tar(&self) -> bool {
        self.start.get(257..262) == Some(b"ustar") && self.start.contains(&0)
    }

    /// Refuses the kinds that only the reader of matrices takes.
    pub fn require_text(&self) -> io::Result<()> {
        match (self.is_tar(), self.start.starts_with(NPY)) {
            (true, _) => Err(io::Error::other("it is a tar archive; unpack it first")),
            (_, true) => Err(io::Error::other("it is a NumPy array; write it as text with numpy.savetxt")),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
pub mod tests {
    use std::io::Write;

    pub fn gzipped(raw: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(raw).and_then(|()| encoder.finish()).unwrap()
    }

    fn read(raw: &[u8]) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, raw).unwrap();
        crate::text::read(file.path(), 1 << 30).map_err(|error| error.to_string())
    }

    #[test]
    fn gzip_is_unpacked_within_a_limit_and_other_kinds_are_named() {
        assert_eq!(read(&gzipped(b"m,n\r\n")).unwrap(), "m,n\n");
        let mut bomb = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        bomb.write_all(&vec![b' '; 1 << 20]).unwrap();
        assert!(read(&bomb.finish().unwrap().repeat(40)).unwrap_err().contains("limit of 32 MiB"));
        assert!(read(&gzipped(b"m,n\n")[..15]).is_err(), "a file that is cut short is no shorter file");
        assert!(read(b"PK\x03\x04").unwrap_err().contains("save the sheet as CSV"));
        assert!(read(&gzipped(b"PAR1")).unwrap_err().contains("Parquet"));
    }
}
