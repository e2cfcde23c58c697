//! Seeded damage to valid inputs, for the tests of our parsers. `ASCEND_TUNE_MUTATIONS` asks for a longer run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const DEFAULT_MUTATIONS: u64 = 300;
/// Far above what any input needs, even on a busy machine.
const HANG: Duration = Duration::from_secs(30);
const NUMBERS: [&str; 10] = [
    "0",
    "1",
    "-1",
    "63",
    "65536",
    "2147483648",
    "9223372036854775807",
    "-9223372036854775808",
    "1e308",
    "nan",
];
const PIECES: [&str; 14] = ["(", ")", "[", "]", "{", "}", "\"", "'", ",", "\n", " ", "é", "\0", "-"];

fn mutate(bytes: &mut Vec<u8>, rng: &mut ChaCha8Rng) {
    let start = rng.random_range(0..=bytes.len());
    let end = (start + rng.random_range(0..24)).min(bytes.len());
    let after = |from: usize, is_end: fn(&u8) -> bool| {
        bytes[from..].iter().position(is_end).map_or(bytes.len(), |at| from + at)
    };
    let (range, with) = match rng.random_range(0..10) {
        0 => (start..bytes.len(), Vec::new()),
        1 => (start..end, Vec::new()),
        2 => (start..start, bytes[start..end].repeat(*[1, 3, 200].choose(rng).unwrap())),
        3 => (start..(start + 1).min(end), vec![rng.random()]),
        4 => (start..start, PIECES.choose(rng).unwrap().as_bytes().to_vec()),
        5 | 6 => {
            // A whole line goes, or stands twice.
            let first = after(start, |byte| *byte == b'\n');
            let last = after((first + 1).min(bytes.len()), |byte| *byte == b'\n');
            (first..last, bytes[first..last].repeat(2 * rng.random_range(0..2)))
        }
        _ => {
            let first = after(start, u8::is_ascii_digit);
            (
                first..after(first, |byte| !byte.is_ascii_digit()),
                NUMBERS.choose(rng).unwrap().as_bytes().to_vec(),
            )
        }
    };
    bytes.splice(range, with);
}

/// `accepts` must take `valid`, refuse some of its mutations, and neither panic nor hang on any.
#[track_caller]
pub fn survives(valid: &[u8], mut accepts: impl FnMut(&[u8]) -> bool) {
    assert!(accepts(valid), "the input is not valid to begin with");
    let count =
        std::env::var("ASCEND_TUNE_MUTATIONS").map_or(DEFAULT_MUTATIONS, |count| count.parse().unwrap());
    let mut refused = 0;
    for seed in 0..count {
        let (mut bytes, mut rng) = (valid.to_vec(), ChaCha8Rng::seed_from_u64(seed));
        (0..rng.random_range(1..4)).for_each(|_| mutate(&mut bytes, &mut rng));
        let (began, outcome) = (Instant::now(), catch_unwind(AssertUnwindSafe(|| accepts(&bytes))));
        let shown = || String::from_utf8_lossy(&bytes[..bytes.len().min(1500)]).into_owned();
        refused +=
            u64::from(!outcome.unwrap_or_else(|_| panic!("mutation {seed} causes a panic:\n{}", shown())));
        assert!(began.elapsed() < HANG, "mutation {seed} takes {:?}:\n{}", began.elapsed(), shown());
    }
    assert!(refused > 0, "no mutation was refused");
}

/// The same for a parser of text.
#[track_caller]
pub fn survives_text(valid: &str, mut accepts: impl FnMut(&str) -> bool) {
    survives(valid.as_bytes(), |bytes| accepts(&String::from_utf8_lossy(bytes)));
}
