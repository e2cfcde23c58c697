//! A kernel's files, from the binary or from disk.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use toml::Table;

use super::manifest::Manifest;
use super::{KernelError, extension, targets};
use crate::{digest, suggest, text};

pub const MANIFEST: &str = "kernel.toml";
pub const TEMPLATE: &str = "kernel.py.j2";
pub const REFERENCE: &str = "reference.py";
/// Estimates change no result, so they stay out of the source hash.
const ESTIMATES: &str = "cost.toml";
const MAX_FILE_BYTES: u64 = 1 << 20;
/// A longer chain of `extends` is taken for a circle.
const MAX_BASES: usize = 8;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

pub struct Folder {
    /// For messages.
    place: String,
    /// Its own files and those that it inherits; as `BASE/NAME`, the files of its bases that it names;
    /// and as `macros/NAME.j2`, the shared macros that any of them name.
    files: BTreeMap<String, String>,
    extended_manifest: Option<Table>,
    pub is_built_in: bool,
}

/// Built-in kernels by name. Each lies in `templates/`, or in the folder of its family there.
static KERNELS: LazyLock<BTreeMap<&str, &Dir>> = LazyLock::new(|| {
    let folders = BUILT_IN.dirs().flat_map(|family| family.dirs().chain([family]));
    let kernels = folders.filter(|dir| dir.contains(dir.path().join(MANIFEST)));
    kernels.filter_map(|dir| Some((dir.path().file_name()?.to_str()?, dir))).collect()
});

pub fn builtin_names() -> Vec<&'static str> {
    KERNELS.keys().copied().collect()
}

fn builtin_files(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let folder = KERNELS.get(folder).copied().or_else(|| BUILT_IN.get_dir(folder));
    let files = folder.into_iter().flat_map(Dir::files);
    files.filter_map(|file| Some((file.path().file_name()?.to_str()?, file.contents_utf8()?)))
}

impl Folder {
    /// Files that were made in memory.
    pub fn of(place: &str, files: BTreeMap<String, String>) -> Self {
        Self { place: place.to_owned(), files, extended_manifest: None, is_built_in: false }
    }

    pub fn open(name_or_path: &str) -> Result<Self, KernelError> {
        let mut folder = Self::with_bases(name_or_path, Some(Path::new("")), MAX_BASES)?;
        folder.add_shared_macros();
        Ok(folder)
    }

    /// A path is taken from `beside`. With none, only built-in kernels are found.
    fn with_bases(name_or_path: &str, beside: Option<&Path>, depth_left: usize) -> Result<Self, KernelError> {
        let mut folder = Self::of(name_or_path, BTreeMap::new());
        if KERNELS.contains_key(name_or_path) {
            folder.is_built_in = true;
            folder.files.extend(builtin_files(name_or_path).map(|(name, text)| (name.into(), text.into())));
            return folder.resolve(None, depth_left);
        }
        let Some(path) = beside.map(|beside| beside.join(name_or_path)).filter(|path| path.exists()) else {
            let hint = suggest::hint(name_or_path, builtin_names());
            return Err(KernelError::UnknownKernel { name: name_or_path.to_owned(), hint });
        };
        let path = if path.ends_with(MANIFEST) { path.parent().unwrap_or(&path) } else { &path };
        folder.place = path.display().to_string();
        folder.read(&Path::new(".").join(path))?;
        folder.resolve(Some(path), depth_left)
    }

    /// Takes in the folder that the manifest `extends`, and its tables for each target.
    fn resolve(mut self, path: Option<&Path>, depth_left: usize) -> Result<Self, KernelError> {
        let keys = || targets::TARGETS.into_iter().chain([extension::KEY]);
        // A manifest that is no TOML is refused when it is parsed as a manifest.
        let table = self.table(MANIFEST).ok().filter(|table| keys().any(|key| table.contains_key(key)));
        let Some(mut manifest) = table else { return Ok(self) };
        if let Some(base) = manifest.get(extension::KEY) {
            manifest = extension::manifest(self.inherit(base, path, depth_left)?, manifest);
        }
        self.extended_manifest =
            Some(targets::merge(manifest).map_err(|problem| self.broken(MANIFEST, problem))?);
        Ok(self)
    }

    /// Takes in the files of the base that is `named`, and gives its manifest.
    fn inherit(
        &mut self,
        named: &toml::Value,
        path: Option<&Path>,
        depth_left: usize,
    ) -> Result<Table, KernelError> {
        let wrong = |problem: &dyn Display| self.broken(MANIFEST, format!("extends: {problem}"));
        let named = named.as_str().ok_or_else(|| wrong(&"the name or path of one kernel is needed"))?;
        let fewer = depth_left
            .checked_sub(1)
            .ok_or_else(|| wrong(&"these folders extend one another in a circle"))?;
        let base = Self::with_bases(named, path, fewer).map_err(|error| match error {
            KernelError::UnknownKernel { .. } => wrong(&error),
            other => other,
        })?;
        let inherited = base.extended_manifest.clone().map_or_else(|| base.table(MANIFEST), Ok)?;
        // A fault in a base on disk is told with that file's name and line.
        if path.is_some() {
            let manifest = Manifest::parse(base.require(MANIFEST)?, base.extended_manifest());
            manifest.map_err(|problem| base.broken(MANIFEST, problem))?;
        }
        if self.file(ESTIMATES).and(base.file(ESTIMATES)).is_some() {
            let estimates = extension::estimates(base.table(ESTIMATES)?, self.table(ESTIMATES)?);
            self.files.insert(ESTIMATES.to_owned(), estimates.to_string());
        }
        let base_name = inherited.get("name").and_then(toml::Value::as_str).unwrap_or_default();
        for (name, text) in base.files {
            let replaced = format!("{base_name}/{name}");
            let is_in_use = self.files.values().any(|own| own.contains(&replaced));
            self.files.entry(name).or_insert_with(|| text.clone());
            if is_in_use {
                self.files.insert(replaced, text);
            }
        }
        Ok(inherited)
    }

    fn table(&self, name: &str) -> Result<Table, KernelError> {
        self.require(name)?.parse().map_err(|error: toml::de::Error| self.broken(name, error))
    }

    pub fn extended_manifest(&self) -> Option<&Table> {
        self.extended_manifest.as_ref()
    }

    fn read(&mut self, path: &Path) -> Result<(), KernelError> {
        let entries = path.read_dir().map_err(|error| KernelError::Broken {
            file: self.place.clone(),
            problem: format!("a kernel is a folder, and this cannot be read as one ({error})"),
        })?;
        for name in entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()) {
            let is_template = name.ends_with(".j2") && !name.starts_with('.');
            if is_template || [MANIFEST, REFERENCE, ESTIMATES].contains(&name.as_str()) {
                let text =
                    text::read(&path.join(&name), MAX_FILE_BYTES).map_err(|e| self.broken(&name, e))?;
                self.files.insert(name, text);
            }
        }
        Ok(())
    }

    /// Only the macros in use are added, so that editing one leaves other kernels' records fresh.
    fn add_shared_macros(&mut self) {
        let unmet = |files: &BTreeMap<String, String>| {
            builtin_files("macros").map(|(name, text)| (format!("macros/{name}"), text)).find(|(name, _)| {
                !files.contains_key(name) && files.values().any(|text| text.contains(name.as_str()))
            })
        };
        while let Some((name, text)) = unmet(&self.files) {
            self.files.insert(name, text.to_owned());
        }
    }

    pub fn file(&self, name: &str) -> Option<&str> {
        self.files.get(name).map(String::as_str)
    }

    pub fn require(&self, name: &str) -> Result<&str, KernelError> {
        self.file(name)
            .ok_or_else(|| self.broken(name, "missing; `ascend-tune new NAME` shows a whole folder"))
    }

    pub fn templates(&self) -> impl Iterator<Item = (&String, &String)> {
        self.files.iter().filter(|(name, _)| name.ends_with(".j2"))
    }

    pub fn hash(&self) -> String {
        let files = self.files.iter().filter(|(name, _)| *name != ESTIMATES);
        let manifest = self.extended_manifest.as_ref().map(Table::to_string);
        digest::short(
            files.map(|(name, text)| format!("{name}\0{text}\0")).chain(manifest).collect::<String>(),
        )
    }

    /// For messages.
    pub fn path_of(&self, file: &str) -> String {
        Path::new(&self.place).join(file).display().to_string()
    }

    pub fn broken(&self, file: &str, problem: impl ToString) -> KernelError {
        KernelError::Broken { file: self.path_of(file), problem: problem.to_string() }
    }
}
