//! The cause of a compiler's failure, picked from its log, and the place in the source that it names.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

/// Characters. Compilers can print a whole operation on one line.
const MAX_LENGTH: usize = 300;
/// Lines that say only that something failed.
const NOISE: [&str; 5] = [
    "Failed to run",
    "Executing:",
    "External hivmc run fails",
    "Failures have been detected",
    "Pipeline failed",
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// Whether `file` is a rendered template, which lasts only as long as its worker.
pub fn is_rendered(file: &str) -> bool {
    let name = file.rsplit('/').next().and_then(|name| name.strip_prefix("kernel_")?.strip_suffix(".py"));
    name.is_some_and(|hash| hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

impl Place {
    /// The first place in Python source that `text` names. In a chain of calls that is the innermost one,
    /// and those inside Triton's own library are passed over.
    pub fn in_text(text: &str) -> Option<Self> {
        static PLACE: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r#"(?:"([^"]+\.py)"|^([^"]+\.py)):(\d+):(\d+)"#).ok());
        let places = PLACE.as_ref()?.captures_iter(text).filter_map(|found| {
            let file = found.get(1).or(found.get(2))?.as_str().to_owned();
            Some(Self { file, line: found[3].parse().ok()?, column: found[4].parse().ok()? })
        });
        places.min_by_key(|place| place.file.contains("/triton/language/"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub message: String,
    pub place: Option<Place>,
    /// The line of source at that place.
    pub code: Option<String>,
}

impl Diagnostic {
    pub fn unplaced(message: String) -> Self {
        Self { message, place: None, code: None }
    }

    /// The reverse of its `Display`, since a trial keeps its reason as text.
    pub fn parse(reason: &str) -> Self {
        static PLACED: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r"(?s)^(.*) at ([^`\n]+):(\d+)(?:: `(.*)`)?$").ok());
        let placed = PLACED.as_ref().and_then(|pattern| pattern.captures(reason)).and_then(|found| {
            let place = Place { file: found[2].to_owned(), line: found[3].parse().ok()?, column: 0 };
            let code = found.get(4).map(|code| code.as_str().to_owned());
            Some(Self { message: found[1].to_owned(), place: Some(place), code })
        });
        placed.unwrap_or_else(|| Self::unplaced(reason.to_owned()))
    }

    /// For a log in which no line is known to give a cause.
    pub fn last_line(failure: &str, log: &str) -> Self {
        let lines = || log.lines().map(str::trim).filter(|line| !line.is_empty());
        let last = lines().rfind(|line| !is_noise(line)).or_else(|| lines().next_back());
        Self::unplaced(format!("{failure}: {}", shortened(last.unwrap_or("it printed nothing"))))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.place.iter().try_for_each(|place| write!(f, " at {}:{}", place.file, place.line))?;
        self.code.iter().try_for_each(|code| write!(f, ": `{code}`"))
    }
}

/// The first two causes in the log of MLIR, LLVM or a C compiler, if it gives any.
pub fn diagnose(log: &str) -> Option<Diagnostic> {
    let mut causes: Vec<(&str, String)> = Vec::new();
    for (line, cause) in
        log.lines().filter(|line| !is_noise(line)).filter_map(|line| Some((line, cause(line)?)))
    {
        if causes.len() < 2 && causes.iter().all(|(_, known)| *known != cause) {
            causes.push((line, cause));
        }
    }
    // The compiler also prints places with no message, and no end of line.
    let own_part = |line: &'_ str| line.rfind(": loc(").map_or(0, |stray| stray + 2);
    let place = causes.iter().find_map(|(line, _)| Place::in_text(&line[own_part(line)..]));
    let mut parts: Vec<String> = causes.into_iter().map(|(_, cause)| cause).collect();
    if log.contains("Stack dump") || log.contains("PLEASE submit a bug report") || signal(log).is_some() {
        let signal = signal(log).map(|name| format!(" ({name})")).unwrap_or_default();
        parts.insert(0, format!("the compiler crashed{signal}"));
    }
    (!parts.is_empty()).then(|| Diagnostic { message: parts.join("; "), place, code: None })
}

fn cause(line: &str) -> Option<String> {
    const SIGNS: [&str; 6] = [
        "Assertion `",
        "LLVM ERROR",
        "[ERROR]",
        "UNREACHABLE",
        "Unknown command line argument",
        "for the --",
    ];
    // Python's own exceptions end in `Error: `, and its tracebacks are indented.
    let error = line.strip_prefix("error: ").or_else(|| Some(line.split_once(" error: ")?.1));
    let signed = || SIGNS.iter().find_map(|sign| Some(&line[line.find(sign)?..]));
    let cause = error.or_else(signed).filter(|_| !line.starts_with("  "))?;
    Some(shortened(cause.split("  Try: ").next()?.trim()))
}

/// The workers add this line to a log.
fn signal(log: &str) -> Option<&str> {
    log.lines().find_map(|line| line.strip_prefix("bishengir-compile was ended by "))
}

fn is_noise(line: &str) -> bool {
    NOISE.iter().any(|noise| line.contains(noise)) || line.contains("Cannot find hivmc")
}

fn shortened(text: &str) -> String {
    text.chars().take(MAX_LENGTH).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_flag_is_the_cause_and_not_the_suggestion_after_it() {
        let log = "bishengir-compile: Unknown command line argument '--solver=False'.  Try: '/bin/c --help'\n\
                   bishengir-compile: Did you mean '--enable-hivm-nd2nz-on-vector=False'?";
        assert_eq!(diagnose(log).unwrap().message, "Unknown command line argument '--solver=False'.");
    }

    #[test]
    fn a_crash_is_called_one_and_no_stack_frame_is_shown() {
        let log = "PLEASE submit a bug report\nStack dump:\n#0 0x55 (/bin/c+0x1)\nbishengir-compile was ended by SIGSEGV";
        assert_eq!(diagnose(log).unwrap().message, "the compiler crashed (SIGSEGV)");
    }

    #[test]
    fn the_place_is_the_users_line_and_not_one_in_tritons_library() {
        let log =
            r#"loc(callsite("/x/triton/language/standard.py":260:15 at "/a b/k.py":7:21)): error: no sum"#;
        assert_eq!(diagnose(log).unwrap().to_string(), "no sum at /a b/k.py:7");
        assert_eq!(diagnose("/a/k.py:9:2: error: no load").unwrap().to_string(), "no load at /a/k.py:9");
    }

    #[test]
    fn a_stray_place_before_the_error_is_not_its_place() {
        let log = r#"loc("/k.py":3:0): loc("/k.py":8:4): error: no cast"#;
        assert_eq!(diagnose(log).unwrap().to_string(), "no cast at /k.py:8");
    }

    #[test]
    fn a_reason_gives_its_place_back() {
        let reason = "no load at all at /a b/k.py:9: `x = tl.load(p + at, at < n)[0:1]`";
        let found = Diagnostic::parse(reason);
        assert_eq!((found.message.as_str(), found.place.as_ref().unwrap().line), ("no load at all", 9));
        assert_eq!(found.to_string(), reason);
        assert_eq!(Diagnostic::parse("stopped at once").place, None);
    }

    #[test]
    fn a_python_traceback_is_no_diagnostic() {
        assert_eq!(diagnose("Traceback:\n    except Exception as error: pass\nValueError: no"), None);
    }
}
