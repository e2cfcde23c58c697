//! The unit of storage: a line of JSON behind its checksum, so that damage costs only the lines that it hits.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

/// Eight hexadecimal digits and a space.
const PREFIX: usize = 9;

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have only text keys")
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    of_json(&json(value))
}

pub fn of_json(json: &str) -> Vec<u8> {
    format!("{:08x} {json}\n", crc32fast::hash(json.as_bytes())).into_bytes()
}

/// The checksum that a line claims.
pub fn checksum(line: &[u8]) -> Option<u32> {
    u32::from_str_radix(std::str::from_utf8(line.get(..PREFIX)?).ok()?.strip_suffix(' ')?, 16).ok()
}

/// What follows the checksum, unchecked.
pub fn body(line: &[u8]) -> &[u8] {
    line.get(PREFIX..).unwrap_or_default()
}

/// The JSON of a whole, undamaged line.
pub fn verify(line: &[u8]) -> Option<&[u8]> {
    let json = body(line).strip_suffix(b"\n")?;
    (checksum(line)? == crc32fast::hash(json)).then_some(json)
}

pub fn decode<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    serde_json::from_slice(verify(line)?).ok()
}

pub fn split(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n')
}

/// The intact lines anywhere in `bytes`, whatever stands between them and whether or not their ends are there.
pub fn scan(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    static START: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"[0-9a-f]{8} \{""#).expect("the pattern is valid"));
    START.find_iter(bytes).filter_map(|start| {
        let rest = &bytes[start.start()..];
        let mut values = serde_json::Deserializer::from_slice(body(rest)).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        let line = [&rest[..PREFIX + values.byte_offset()], b"\n"].concat();
        verify(&line).is_some().then_some(line)
    })
}
