//! What the built-in templates render is committed, so that an edit of a macro shows its effect in a diff.
//! `UPDATE_SNAPSHOTS=1 cargo test --lib snapshots` writes the files anew.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Instance, Kernel};
use crate::device::Device;
use crate::space::{Config, Value};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/snapshots");
/// Each snapshot's name ends in its target.
const TARGETS: [(&str, &str); 2] = [("ascend", "910B3"), ("cuda", "h100")];

/// A line of `cases.txt` on one device. None if the kernel does not run there.
fn instance(kernel: &Kernel, device: &Device, words: &[&str]) -> Option<Instance> {
    let (mut dtype, mut variant, mut pins) = (None, Config::new(), Config::new());
    for (name, value) in words[1..].iter().map(|word| word.split_once('=').unwrap_or((word, "true"))) {
        match name {
            "dtype" => dtype = Some(value.parse().unwrap()),
            _ if kernel.variants().any(|known| known == name) => {
                drop(variant.insert(name.into(), Value::parse(value)))
            }
            _ => drop(pins.insert(name.into(), Value::parse(value))),
        }
    }
    let shape = match words[0] {
        "usual" => kernel.usual_shapes().unwrap().swap_remove(0),
        shape => kernel.parse_shape(shape).unwrap(),
    };
    let problem = kernel.problem(dtype, &shape, &variant).unwrap();
    let case = kernel.on(device, &problem).ok()?;
    // A parameter of the other target makes the line a case for that target alone.
    let pins = case.pins(&pins, None).ok()?;
    Some(case.instance(&case.with_defaults(&pins).unwrap()).unwrap())
}

#[test]
fn the_templates_render_what_is_committed() {
    let cases = std::fs::read_to_string(Path::new(FOLDER).join("cases.txt")).unwrap();
    let mut files = BTreeMap::<String, Vec<String>>::new();
    for line in cases.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let words: Vec<&str> = line.split_whitespace().collect();
        let kernel = Kernel::open(words[1]).unwrap();
        let rendered = TARGETS.iter().filter_map(|(target, device)| {
            let text = instance(&kernel, &Device::named(device).unwrap(), &words[2..])?.render().unwrap();
            files.entry(format!("{}.{target}.txt", words[0])).or_default().push(text);
            Some(())
        });
        assert!(rendered.count() > 0, "no target takes {line}");
    }
    for (name, programs) in files {
        let (path, text) = (Path::new(FOLDER).join(&name), programs.join("\n\n"));
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        let committed = std::fs::read_to_string(&path).unwrap_or_default();
        assert!(
            committed == text,
            "{name} differs: set UPDATE_SNAPSHOTS=1, run this test, and read the diff"
        );
    }
}
