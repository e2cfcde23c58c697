//! The source as it is now, read by the Python that can import it.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{CaptureError, cores, server};
use crate::kernel::Recorded;
use crate::kernel::recorded::Given;
use crate::runtime::{RuntimeError, Target, cache};
use crate::space::Config;

#[derive(Clone, Deserialize)]
pub struct Function {
    pub launch: Recorded,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub is_constant: bool,
    pub default: Option<Given>,
}

/// Puts `requests` to `_intercept/functions.py`.
fn ask<T: DeserializeOwned>(
    python: &Path,
    settings: &Value,
    document: &Value,
) -> Result<Vec<Result<T, String>>, CaptureError> {
    let mut command = Command::new(python);
    server::intercept(command.args(["-m", &format!("{}._intercept.functions", cache::PACKAGE)]), settings)?;
    let run = |command: &mut Command| {
        let mut input = tempfile::tempfile()?;
        input.write_all(document.to_string().as_bytes()).and_then(|()| input.rewind())?;
        command.stdin(Stdio::from(input)).output()
    };
    let output = run(&mut command).map_err(CaptureError::io(python))?;
    let last_words =
        || String::from_utf8_lossy(&output.stderr).trim().lines().last().unwrap_or_default().to_owned();
    serde_json::from_slice(&output.stdout).map_err(|_| RuntimeError::Start(last_words()).into())
}

/// One function of a file that need not be importable.
pub fn read_function(target: &Target, file: &Path, name: &str) -> Result<Function, CaptureError> {
    let request = json!({"search_path": [], "threads": 1, "requests": [{"file": file, "module": null, "function": name}]});
    let found =
        ask(&target.toolchain.python.executable, &server::pretence(&target.without_chip()), &request)?.pop();
    found.unwrap_or(Err(String::new())).map_err(CaptureError::BadInput)
}

/// The Python that made a capture, unless this is another machine.
fn python_of<'a>(launch: &'a Recorded, target: &'a Target) -> &'a Path {
    if launch.python.exists() { &launch.python } else { &target.toolchain.python.executable }
}

/// Gives each launch whose files were edited its function's present source, or an obstacle that says why not.
pub fn refresh(launches: &mut [Recorded], target: &Target) -> Result<(), CaptureError> {
    let mut digests = BTreeMap::new();
    let mut is_edited = |(file, digest): (&String, &String)| {
        let read = || std::fs::read(file).ok().map(|bytes| format!("{:x}", Sha256::digest(bytes)));
        digests.entry(file.clone()).or_insert_with(read).as_ref().is_some_and(|now| now != digest)
    };
    let mut edited: Vec<&mut Recorded> =
        launches.iter_mut().filter(|launch| launch.files.iter().any(&mut is_edited)).collect();
    let Some(first) = edited.first() else { return Ok(()) };
    let requests: Vec<_> =
        edited.iter().map(|l| json!({"file": l.file, "module": l.module, "function": l.function})).collect();
    let document = json!({"search_path": first.search_path, "threads": 1, "requests": requests});
    let answers = ask::<Function>(python_of(first, target), &server::pretence(target), &document)?;
    for (launch, answer) in edited.iter_mut().zip(answers) {
        match answer {
            Ok(Function { launch: Recorded { source, files, line, obstacle, .. }, .. }) => {
                (launch.source, launch.files, launch.line, launch.obstacle) = (source, files, line, obstacle);
            }
            Err(why) => {
                launch.obstacle =
                    Some(format!("its file was edited, and it cannot be read again ({why}); capture again"))
            }
        }
    }
    Ok(())
}

/// Fills Triton's cache, in the Python that made the capture. Gives what could not be compiled.
pub fn compile_ahead(served: &[(Recorded, Config)]) -> Result<Vec<String>, CaptureError> {
    let Some((first, _)) = served.first() else { return Ok(Vec::new()) };
    let requests: Vec<_> =
        served.iter().map(|(launch, keywords)| json!({"launch": launch, "keywords": keywords})).collect();
    let document = json!({"search_path": first.search_path, "threads": cores(), "requests": requests});
    let python = if first.python.exists() { &first.python } else { Path::new("python3") };
    let answers = ask::<()>(python, &json!({"socket": "", "chip": null, "lender": null}), &document)?;
    let failure = |((launch, _), answer): (&(Recorded, _), Result<(), String>)| {
        Some(format!("{}: {}", launch.function, answer.err()?))
    };
    Ok(served.iter().zip(answers).filter_map(failure).collect())
}
