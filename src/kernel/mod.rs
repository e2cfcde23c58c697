//! A kernel's folder, and the steps from it to a program:
//! [`Kernel`] + [`Problem`] + device = [`Case`]; + configuration = [`Instance`]; rendered = [`Program`].

mod case;
mod digest;
mod domains;
mod error;
mod extension;
mod folder;
mod instance;
mod launcher;
mod manifest;
mod order;
mod original;
mod problem;
mod program;
pub(crate) mod recorded;
mod signature;
#[cfg(test)]
mod snapshots;
mod source_map;
mod spec;
mod targets;
mod template;
#[cfg(test)]
mod tests;
mod tuning;

use std::path::Path;
use std::sync::Arc;

pub use case::Case;
#[cfg(feature = "extension")]
pub use case::FACTS;
pub use domains::Domains;
pub use error::KernelError;
pub use instance::Instance;
pub use manifest::Role;
pub use problem::{Problem, Shape};
pub use program::{Argument, Program, Stage, Tensor};
pub use recorded::Recorded;
pub use source_map::SourceMap;
pub use tuning::variant_domains;

use crate::device::Dtype;
use folder::Folder;
use spec::Spec;

/// A loaded kernel folder. Clones share it.
#[derive(Clone)]
pub struct Kernel(Arc<Loaded>);

struct Loaded {
    folder: Folder,
    spec: Spec,
    source_hash: String,
    recorded: Option<Recorded>,
    templates: minijinja::Environment<'static>,
}

impl Kernel {
    /// A built-in kernel by name, or a folder by path.
    pub fn open(name_or_path: &str) -> Result<Self, KernelError> {
        match Path::new(name_or_path).join(recorded::FILE).is_file()
            && !Self::builtin_names().contains(&name_or_path)
        {
            true => Self::of_launch(Recorded::read(Path::new(name_or_path))?),
            false => Self::load(Folder::open(name_or_path)?, None),
        }
    }

    pub(crate) fn of_launch(launch: Recorded) -> Result<Self, KernelError> {
        let broken = |problem| KernelError::Broken { file: launch.function.clone(), problem };
        Self::load(Folder::of(&launch.function, launch.files().map_err(broken)?), Some(launch))
    }

    /// The launch that it was made from, if it has no folder of templates.
    pub(crate) fn recorded(&self) -> Option<&Recorded> {
        self.0.recorded.as_ref()
    }

    fn load(folder: Folder, recorded: Option<Recorded>) -> Result<Self, KernelError> {
        let spec = Spec::read(&folder)?;
        if spec.against == manifest::Against::Reference {
            folder.require(folder::REFERENCE)?;
        }
        let templates = template::environment(&folder)?;
        let source_hash = recorded.as_ref().map_or_else(|| folder.hash(), Recorded::source_hash);
        Ok(Self(Arc::new(Loaded { source_hash, recorded, folder, spec, templates })))
    }

    pub fn builtin_names() -> Vec<&'static str> {
        folder::builtin_names()
    }

    pub fn name(&self) -> &str {
        &self.0.spec.name
    }

    pub fn summary(&self) -> &str {
        &self.0.spec.summary
    }

    /// Changes with the manifest, the template, the macros that it uses and the reference.
    pub fn source_hash(&self) -> &str {
        &self.0.source_hash
    }

    /// The first is the default.
    pub fn dtypes(&self) -> &[Dtype] {
        &self.0.spec.dtypes
    }

    /// A file of the folder, such as `cost.toml`.
    pub(crate) fn file(&self, name: &str) -> Option<&str> {
        self.0.folder.file(name)
    }

    /// The names that the manifest's expressions can use, in the order of [`Instance::scope`].
    pub(crate) fn names(&self) -> &[String] {
        &self.0.spec.names
    }

    fn spec(&self) -> &Spec {
        &self.0.spec
    }
}

impl std::fmt::Debug for Kernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Kernel({}, {})", self.name(), self.source_hash())
    }
}
