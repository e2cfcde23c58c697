//! A user's folder that extends a built-in kernel, or another folder.

use ascend_tune::Kernel;

use crate::common::Sandbox;

fn write(sandbox: &Sandbox, file: &str, text: &str) {
    std::fs::create_dir_all(sandbox.path(file).parent().unwrap()).unwrap();
    std::fs::write(sandbox.path(file), text).unwrap();
}

fn manifest(sandbox: &Sandbox, name: &str, rest: &str) {
    write(sandbox, &format!("{name}/kernel.toml"), &format!("version = 1\nname = '{name}'\n{rest}"));
}

const CLEARING: &str = "extends = '../saxpy'
[derived]
GRID = \"'cores'\"
programs = 'min(tiles, few)'
few = 3
[tensors]
y = { role = 'out', shape = ['n'] }
[[rules]]
require = 'n > 4'
why = 'too short to clear'
[[stages]]
function = 'clear'
helper = true
grid = ['tiles']
";

const CLEAR: &str = "{% include 'saxpy/kernel.py.j2' %}

@triton.jit
def clear(y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.zeros((BLOCK,), tl.float32), at < n)
";

#[test]
fn a_folder_states_only_how_it_differs_from_its_base() {
    let sandbox = Sandbox::new();
    sandbox.copy_kernel("templates/axpy", "all/base", &[]);
    write(
        &sandbox,
        "all/saxpy/kernel.toml",
        "version = 1\nname = 'saxpy'\nextends = '../base'\ndtypes = ['fp32']",
    );
    write(&sandbox, "all/scal/kernel.toml", &format!("version = 1\nname = 'scal'\n{CLEARING}"));
    write(&sandbox, "all/scal/kernel.py.j2", CLEAR);
    write(&sandbox, "all/scal/reference.py", "def reference(x, alpha):\n    return {'y': alpha * x}\n");
    write(
        &sandbox,
        "all/scal/cost.toml",
        "version = 1\n[[stages]]\nfunction = 'clear'\nstores = [{ tile = ['BLOCK'] }]",
    );

    let found = sandbox.json("explain all/scal --device 910b --set BLOCK=512 --run");
    assert!(found["failure"].is_null() && found["checks"].as_array().unwrap().len() == 1, "{found}");
    assert_eq!([&found["stages"][0]["function"], &found["stages"][1]["function"]], ["clear", "axpy"]);
    assert!(found["grid"][0] == 3 && found["config"]["GRID"].is_null(), "{found}");
    assert!(sandbox.json("best all/scal --device 910b")["time_us"].is_f64(), "both cost.toml serve");
    assert!(sandbox.fails("render all/scal --device 910b --shape 3", 2).contains("too short to clear"));
    assert!(sandbox.fails("render all/scal --device 910b --dtype fp16", 2).contains("fp32"));

    let hash = || Kernel::open(sandbox.path("all/scal").to_str().unwrap()).unwrap().source_hash().to_owned();
    let unedited = hash();
    for (edit, is_stale) in [
        (("count = 2", "count = 3"), false),
        (("sample = 0.75", "sample = 0.5"), true),
        (("inside = at < n", "inside = n > at"), true),
    ] {
        sandbox.copy_kernel("templates/axpy", "all/base", &[edit]);
        assert_eq!(hash() != unedited, is_stale, "{edit:?}");
    }
}

#[test]
fn a_wrong_extension_names_its_cause() {
    let sandbox = Sandbox::new();
    manifest(&sandbox, "back", "extends = '../mine'");
    manifest(&sandbox, "broken", "extends = 'axpy'\nsumary = ''");
    for (rest, expected) in [
        ("extends = 'gemn'", "mine/kernel.toml: extends: unknown kernel `gemn`: did you mean `gem"),
        ("extends = ['gemm']", "the name or path of one kernel"),
        ("extends = '../back'", "in a circle"),
        ("extends = '.'", "in a circle"),
        ("extends = '../broken'", "broken/kernel.toml"),
        ("extend = 'gemm'", "did you mean `extends`"),
        ("extends = 'gemm'\n[params]\nGROUP = { value = [1] }", "did you mean `values`"),
        ("extends = 'gemm'\n[derived]\ntiles_m = 'tile_count'", "depends on itself"),
        ("extends = 'gemm'\nstages = 3", "stages"),
    ] {
        manifest(&sandbox, "mine", rest);
        let message = sandbox.fails("kernels ./mine", 2);
        assert!(message.contains(expected), "{rest}: {message}");
    }
    write(&sandbox, "mine/kernel.toml", "version = 1\nextends = 'gemm'");
    assert!(sandbox.fails("kernels ./mine", 2).contains("missing field `name`"));
}
