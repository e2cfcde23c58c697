//! The managed environment: the pinned Triton-Ascend and Ascend compiler, for machines that have neither.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::releases::MANAGED_PACKAGES as PACKAGES;
use super::{Python, RuntimeError, cache};

/// The minor versions of Python 3 that both wheels are built for, the preferred first.
const MINOR_VERSIONS: [u32; 2] = [11, 10];
const HOW_TO_GET_PYTHON: &str = "Triton-Ascend's wheels need Python 3.11 or 3.10, and neither was found. Get one with \
    `uv python install 3.11`, `pyenv install 3.11`, `conda create -n py311 python=3.11` or \
    `apt install python3.11-venv`, then run this again";

/// Told what is about to be installed; answers whether to go ahead.
pub type Consent<'a> = &'a dyn Fn(&str) -> bool;

/// Where the managed environment's packages come from, and which. pip's own settings apply too.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// Searched beside pip's index.
    pub index_url: Option<String>,
    /// A folder of wheels. With it and no `index_url`, the network is not used.
    pub wheels: Option<PathBuf>,
    /// Requirements that replace those of the same name, such as `triton-ascend==3.2.2`.
    pub packages: Vec<String>,
}

impl Source {
    fn requirements(&self) -> Vec<&str> {
        let name = |requirement: &str| {
            let end = requirement.find(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
            requirement[..end.unwrap_or(requirement.len())].to_lowercase().replace('_', "-")
        };
        let is_kept = |usual: &&str| self.packages.iter().all(|own| name(own) != name(usual));
        self.packages.iter().map(String::as_str).chain(PACKAGES.into_iter().filter(is_kept)).collect()
    }

    fn pip_arguments(&self) -> Vec<OsString> {
        let mut arguments: Vec<OsString> = Vec::new();
        arguments.extend(self.index_url.iter().flat_map(|url| ["--extra-index-url".into(), url.into()]));
        arguments.extend(self.wheels.iter().flat_map(|folder| ["--find-links".into(), folder.into()]));
        arguments.extend((self.wheels.is_some() && self.index_url.is_none()).then(|| "--no-index".into()));
        arguments.push("--".into());
        arguments.extend(self.requirements().into_iter().map(OsString::from));
        arguments
    }
}

pub struct Managed {
    pub folder: PathBuf,
}

impl Managed {
    pub fn locate() -> Self {
        Self { folder: cache::root().join(format!("env-{}", crate::digest::of_parts(PACKAGES))) }
    }

    fn marker(&self) -> PathBuf {
        self.folder.join("complete")
    }

    /// None until an installation has run to its end, or once the Python under it is gone.
    pub fn python(&self) -> Option<Python> {
        self.marker().exists().then(|| Python::at(&self.folder).ok()).flatten()
    }

    /// A Python that the pinned wheels support.
    pub fn base_python() -> Result<Python, RuntimeError> {
        let supported = |python: &Python| MINOR_VERSIONS.contains(&python.version[1]);
        let mut found = candidates().into_iter().filter_map(|path| Python::at(&path).ok()).filter(supported);
        let first = found.next().ok_or_else(|| RuntimeError::Missing(HOW_TO_GET_PYTHON.to_owned()))?;
        Ok(if first.libpython.is_some() {
            first
        } else {
            found.find(|p| p.libpython.is_some()).unwrap_or(first)
        })
    }

    /// Installs with pip, whose progress goes to standard error.
    pub fn install(&self, source: &Source, consent: Consent) -> Result<Python, RuntimeError> {
        let base = Self::base_python()?;
        let requirements = source.requirements();
        let wheels = requirements[..2].join(" and ");
        let plan = format!(
            "Installing {wheels} (about 1 GB) in {}, with Python {}",
            self.folder.display(),
            base.version_text()
        );
        if !consent(&plan) {
            return Err(RuntimeError::Missing(format!(
                "no Python here has Triton-Ascend, and installing it was refused. Allow it (drop --no-setup), \
                 or name a Python that has {wheels} with --python"
            )));
        }
        let lock =
            fs::create_dir_all(cache::root()).and_then(|()| File::create(self.folder.with_extension("lock")));
        let _lock =
            lock.and_then(|file| file.lock().map(|()| file)).map_err(cache::unwritable(&self.folder))?;
        let listed = requirements.join("\n");
        let is_as_asked = fs::read_to_string(self.marker()).is_ok_and(|installed| installed == listed);
        if let Some(installed_meanwhile) = self.python().filter(|_| is_as_asked) {
            return Ok(installed_meanwhile);
        }
        let venv_help = "on Debian and Ubuntu it needs `apt install python3-venv`";
        // One that exists is changed in place, so that a failed download leaves it as it was.
        if self.python().is_none() {
            let mut venv = Command::new(&base.executable);
            run(venv.args(["-m", "venv", "--clear"]).arg(&self.folder), "venv", venv_help)?;
        }
        let mut pip = Command::new(self.folder.join("bin/python"));
        pip.args(["-m", "pip", "install", "--disable-pip-version-check", "--only-binary=:all:"])
            .args(source.pip_arguments());
        run(
            &mut pip,
            "pip",
            "check the network and pip's index settings, then run this again. With no network, use `ascend-tune doctor --install --wheels DIR`",
        )?;
        fs::write(self.marker(), listed).map_err(cache::unwritable(&self.folder))?;
        Python::at(&self.folder)
    }
}

fn run(command: &mut Command, name: &str, help: &str) -> Result<(), RuntimeError> {
    let status = command.env_remove("PYTHONPATH").stdin(Stdio::null()).stdout(std::io::stderr()).status();
    match status.map_err(RuntimeError::io(format!("run {name}")))? {
        status if status.success() => Ok(()),
        status => Err(RuntimeError::Setup(format!("{name} ended with {status}; {help}"))),
    }
}

/// Names on `PATH`, then what pyenv, uv and conda have installed.
fn candidates() -> Vec<PathBuf> {
    let names = MINOR_VERSIONS.map(|minor| format!("python3.{minor}"));
    let mut paths: Vec<PathBuf> = names.iter().map(PathBuf::from).chain(["python3".into()]).collect();
    let home = dirs::home_dir().unwrap_or_default();
    let stores =
        [".pyenv/versions", ".local/share/uv/python", ".conda/envs", "miniconda3/envs", "miniforge3/envs"];
    for store in stores
        .map(|store| home.join(store))
        .iter()
        .map(PathBuf::as_path)
        .chain([Path::new("/opt/conda/envs")])
    {
        for install in store.read_dir().into_iter().flatten().flatten() {
            paths.extend(
                names.iter().map(|name| install.path().join("bin").join(name)).filter(|path| path.exists()),
            );
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_named_package_replaces_its_pin_and_local_wheels_need_no_index() {
        let packages = vec!["Triton_Ascend==3.2.2".to_owned()];
        let arguments = Source { index_url: None, wheels: Some("w".into()), packages }.pip_arguments();
        assert_eq!(
            arguments[..6],
            ["--find-links", "w", "--no-index", "--", "Triton_Ascend==3.2.2", PACKAGES[1]]
        );
    }
}
