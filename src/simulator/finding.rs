//! Something that a chip would get wrong, with the line that causes it.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    /// The results differ from the reference.
    WrongResult,
    /// The source is right, and the plan is not.
    Miscompile,
    /// One buffer is read after another was written over it.
    BufferCollision,
    OutOfBoundsRead,
    OutOfBoundsWrite,
    OffsetOverflow,
    UnwrittenOutput,
    UninitializedRead,
    PipeRace,
    CoreRace,
    ProgramRace,
    Deadlock,
    /// A flag is set twice, or left set.
    Flag,
    Overflow,
    /// It fits only without multi-buffering.
    Fallback,
    CompileError,
    ScalarLoop,
    ReportedHang,
    /// What could not be checked, and why.
    Unchecked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub severity: Severity,
    /// None where the plan has no lines.
    pub file: Option<String>,
    pub line: Option<u32>,
    pub message: String,
}

/// Findings with no line are told apart by their messages, which may differ for every access.
const MAX_WITHOUT_A_LINE: usize = 8;

impl Finding {
    pub fn error(kind: FindingKind, place: Option<(String, u32)>, message: String) -> Self {
        let (file, line) = place.unzip();
        Self { kind, severity: Severity::Error, file, line, message }
    }

    pub fn warning(kind: FindingKind, place: Option<(String, u32)>, message: String) -> Self {
        Self { severity: Severity::Warning, ..Self::error(kind, place, message) }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Adds it unless one of its kind stands for its line already. An error replaces a warning.
    pub fn add_to(self, findings: &mut Vec<Self>) {
        let is_same = |known: &&mut Self| {
            (known.kind, &known.file, known.line) == (self.kind, &self.file, self.line)
                && (self.line.is_some() || known.message == self.message)
        };
        let is_alike =
            |known: &&Self| (known.kind, known.severity, known.line) == (self.kind, self.severity, None);
        let has_room = self.line.is_some() || findings.iter().filter(is_alike).count() < MAX_WITHOUT_A_LINE;
        match findings.iter_mut().find(is_same) {
            Some(known) if self.severity < known.severity => *known = self,
            None if has_room => findings.push(self),
            _ => {}
        }
    }
}

/// As JSON spells it.
impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// `file:line: message`.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (Some(file), Some(line)) = (&self.file, self.line) {
            write!(f, "{file}:{line}: ")?;
        }
        f.write_str(&self.message)
    }
}
