//! Text as people save it, and figures as people read them.

use std::io::{self, Read};
use std::path::Path;

use crate::file;

/// Reads a text file of at most `limit` bytes, which may be gzipped. Line ends become `\n`.
pub fn read(path: &Path, limit: u64) -> io::Result<String> {
    let opened = file::open(path)?;
    opened.require_text()?;
    let limit = limit.min(opened.max_unpacked);
    let too_large = || io::Error::other(format!("it is larger than the limit of {}", bytes(limit)));
    if opened.length.is_some_and(|length| length > limit) {
        return Err(too_large());
    }
    let (mut raw, mut text) = (opened.source.take(limit.saturating_add(1)), String::new());
    decoder(&mut raw).read_to_string(&mut text)?;
    if raw.limit() == 0 {
        return Err(too_large());
    }
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

/// UTF-8, or whatever a byte-order mark says. Bytes that are neither become U+FFFD.
pub fn decoder(raw: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build(raw)
}

/// A size in the largest binary unit that keeps it above one.
pub fn bytes(count: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = count.max(1).ilog2() as usize / 10;
    let scaled = format!("{:.1}", count as f64 / (1u64 << (10 * power)) as f64);
    format!("{} {}", scaled.trim_end_matches(".0"), UNITS[power])
}

/// A time given in microseconds, to three digits in a fitting unit.
pub fn time(us: f64) -> String {
    let (scaled, unit) = match us {
        us if us < 1e3 => (us, "us"),
        us if us < 1e6 => (us / 1e3, "ms"),
        us => (us / 1e6, "s"),
    };
    let decimals = usize::from(scaled < 100.0) + usize::from(scaled < 10.0);
    format!("{scaled:.decimals$} {unit}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_and_line_ends_leave_no_trace() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let saved = |raw: &[u8]| std::fs::write(&file, raw).and_then(|()| read(file.path(), 100)).unwrap();
        assert_eq!(saved(b"\xEF\xBB\xBFa\r\nb\r"), "a\nb\n");
        assert_eq!(saved(b"\xFF\xFEa\0\r\0\n\0"), "a\n");
        assert_eq!(saved(b"# caf\xE9\n1"), "# caf\u{fffd}\n1");
    }

    #[test]
    fn figures_take_a_fitting_unit() {
        assert_eq!([bytes(0), bytes(196_608), bytes(3 << 29)], ["0 B", "192 KiB", "1.5 GiB"]);
        assert_eq!([time(3.144), time(25.91), time(1458.0)], ["3.14 us", "25.9 us", "1.46 ms"]);
    }
}
