use std::collections::BTreeMap;

use super::*;
use crate::device::Device;
use crate::mutation::survives_text;
use crate::space::Config;

const MANIFEST: &str = include_str!("../../tests/database/fixtures/scale/kernel.toml");
const TEMPLATE: &str = include_str!("../../tests/database/fixtures/scale/kernel.py.j2");

fn rendered(kernel: Result<Kernel, KernelError>) -> Result<String, KernelError> {
    let kernel = kernel?;
    let problem = kernel.problem(None, &kernel.usual_shapes()?[0], &Config::new())?;
    let case = kernel.on(&Device::named("910B3").unwrap(), &problem)?;
    case.instance(&Config::new())?.ragged()?.render()
}

fn render(manifest: &str, template: &str) -> Result<String, KernelError> {
    let files = [(folder::MANIFEST, manifest), (folder::TEMPLATE, template), (folder::REFERENCE, "")];
    rendered(Kernel::load(
        Folder::of("k", BTreeMap::from(files.map(|(name, text)| (name.to_owned(), text.to_owned())))),
        None,
    ))
}

#[test]
fn no_mutation_of_a_manifest_or_a_template_causes_a_panic() {
    survives_text(MANIFEST, |manifest| render(manifest, TEMPLATE).is_ok());
    survives_text(TEMPLATE, |template| render(MANIFEST, template).is_ok());
}

#[test]
fn no_mutation_of_a_captured_launch_causes_a_panic() {
    survives_text(include_str!("../../tests/capture/fixtures/v1/softmax/launch.json"), |text| {
        serde_json::from_str(text).is_ok_and(|launch| rendered(Kernel::of_launch(launch)).is_ok())
    });
}
