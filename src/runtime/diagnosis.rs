//! The reason shown for a failure in a worker: the compiler's diagnostic, and the line of the kernel.

use crate::kernel::SourceMap;
use crate::model::{Diagnostic, Place, diagnose, is_rendered};

/// Characters. Compilers can print whole modules, and the cause is in the first lines.
const MAX_MESSAGE_LENGTH: usize = 600;
/// Stands for the file of a rendered kernel.
const RENDERED: &str = "the rendered source";

/// Quotes the line. A rendered kernel's file lasts only as long as its worker, so that must still run.
pub fn with_source(mut diagnostic: Diagnostic) -> String {
    diagnostic.message = diagnostic.message.trim().chars().take(MAX_MESSAGE_LENGTH).collect();
    if let Some(place) = &mut diagnostic.place {
        let text = std::fs::read_to_string(&place.file).unwrap_or_default();
        let line = text.lines().nth((place.line as usize).saturating_sub(1));
        diagnostic.code = line.map(|line| line.trim().to_owned());
        if is_rendered(&place.file) {
            place.file = RENDERED.to_owned();
        }
    }
    diagnostic.to_string()
}

/// `reason`, with the template's line where it names one of the rendered source.
pub fn in_template(reason: &str, map: &SourceMap) -> String {
    let mut diagnostic = Diagnostic::parse(reason);
    if let Some(place) = diagnostic.place.as_mut().filter(|place| place.file == RENDERED)
        && let Some(found) = map.locate(place.line)
    {
        (place.file, place.line) = (found.file, found.line);
    }
    diagnostic.to_string()
}

/// Triton's passes print their diagnostics, and then raise an error that says only that they failed.
pub fn of_exception(reason: String, place: Option<Place>, log: &str) -> String {
    let is_from_a_pass = |found: &Diagnostic| {
        found.place.is_some() || reason.contains("PassManager") || diagnose(&reason).as_ref() == Some(found)
    };
    let printed = diagnose(log).filter(|found| place.is_none() && is_from_a_pass(found));
    with_source(printed.unwrap_or(Diagnostic { message: reason, place, code: None }))
}

pub fn of_crash(log: &str) -> String {
    let last = || Diagnostic::unplaced(log.trim().lines().last().unwrap_or_default().to_owned());
    with_source(diagnose(log).unwrap_or_else(last))
}

/// Why CANN made no binary of a plan.
pub fn of_last_stage(log: &str) -> String {
    match diagnose(log) {
        Some(found) => with_source(found),
        None if log.trim().is_empty() => "CANN's hivmc was not found; source CANN's set_env.sh".to_owned(),
        None => Diagnostic::last_line("its last stage failed", log).message,
    }
}
