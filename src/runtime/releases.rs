//! The releases of Triton-Ascend, and how they differ. No other file compares versions.
//!
//! What a toolchain can be asked (its options, its compiler's flags and targets) is asked. The rest is from
//! `third_party/ascend/backend/compiler.py` of each release.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::device::{Device, Family};

/// What the managed environment installs. NumPy 2.4 breaks the interpreter of this Triton.
pub(super) const MANAGED_PACKAGES: [&str; 6] = [
    "triton-ascend==3.2.0",
    "ascendnpu-ir==1.2.0",
    "numpy>=1.26,<2.4",
    "setuptools",
    "pybind11",
    "mpi4py~=4.1",
];
pub(super) const HOW_TO_GET_TRITON_ASCEND: &str = "Triton-Ascend (CANN 8.5 takes 3.2.0, which is on PyPI; \
    CANN 9.0 takes 3.2.1 and CANN 9.1 takes 3.2.2, from the index that Triton-Ascend's installation guide names)";
pub(super) const HOW_TO_GET_COMPILER: &str =
    "bishengir-compile (source CANN's set_env.sh, or with no chip `pip install ascendnpu-ir`)";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Release {
    V3_2_0,
    V3_2_1,
    V3_2_2,
    V3_6,
}

use Release::{V3_2_0, V3_2_1, V3_2_2, V3_6};

const NAMES: [(Release, &str); 4] = [(V3_2_0, "3.2.0"), (V3_2_1, "3.2.1"), (V3_2_2, "3.2.2"), (V3_6, "3.6")];

/// The chips on whose compile path Triton-Ascend reads an option.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Chips {
    All,
    Before950,
    Only950,
}

use Chips::{All, Before950, Only950};

/// Options that Triton-Ascend does nothing with but pass them on as a flag.
const FLAG_OPTIONS: [(&str, &str, Chips); 21] = [
    ("disable_auto_cv_work_space_manage", "--disable-auto-cv-work-space-manage", All),
    ("sync_solver", "--enable-hivm-graph-sync-solver", All),
    ("unit_flag", "--enable-hivm-unit-flag-sync", All),
    ("enable_hivm_auto_cv_balance", "--enable-hivm-auto-cv-balance", All),
    ("set_workspace_multibuffer", "--set-workspace-multibuffer", All),
    ("tile_mix_vector_loop", "--tile-mix-vector-loop", Before950),
    ("tile_mix_cube_loop", "--tile-mix-cube-loop", Before950),
    ("enable_ubuf_saving", "--enable-ubuf-saving", Before950),
    ("disable_size_align_for_cast", "--disable-size-align-for-cast", Before950),
    ("storage_align", "--enable-hivm-auto-storage-align", All),
    ("ops_reorder", "--enable-ops-reorder", All),
    ("code_motion", "--enable-code-motion", All),
    ("enable_preload", "--enable-preload", All),
    ("enable_flatten", "--enable-flatten", All),
    ("enable_drop_unit_dims", "--enable-drop-unit-dims", All),
    ("enable_auto_vectorize_v2", "--enable-auto-vectorize-v2", All),
    ("enable_vf_fusion", "--enable-vf-fusion", Only950),
    ("vf_fusion_mode", "--vf-fusion-mode", Only950),
    ("vf_merge_level", "--enable-vf-merge-level", Only950),
    ("limit_auto_multi_buffer_buffer", "--limit-auto-multi-buffer-buffer", Only950),
    ("enable_mixed_cv", "--enable-mixed-cv", Only950),
];

/// Switches of passes inside Triton-Ascend that only some releases have. Off, they ask for nothing.
const PASS_SWITCHES: [&str; 5] = [
    "enable_dynamic_cv_pipeline",
    "enable_linearize",
    "enable_mask_fallback_conversion",
    "enable_sync_block_lock",
    "optimize_dynamic_offset",
];

/// Triton IR with which a release does not loop over blocks: atomics, assembly, volatile or cache-hinted access.
const BARS_BLOCKIFY: [&str; 3] = [
    r"tt\.(atomic_rmw|atomic_cas|elementwise_inline_asm)\b",
    r"tt\.load.*isVolatile = true",
    "cacheModifier =",
];

/// It makes the compiler list the buffers of an overflow. The oldest compiler lacks it.
const REPORTING_FLAGS: [&str; 1] = ["--enable-memory-display"];

impl Release {
    /// Whether a kernel's programs run as a loop on each core, so that a grid may be of any size.
    pub(super) fn loops_over_blocks(self) -> bool {
        self >= V3_2_2
    }

    /// The options that this release sets by itself on a host with a 950. 3.2.0 never detects one.
    fn defaults_on_950(self) -> Vec<(&'static str, Value)> {
        let mut defaults = vec![
            ("compile_on_910_95", json!(true)),
            ("enable_select_analysis", json!(true)),
            ("enable_auto_bind_sub_block", json!(self > V3_2_0)),
        ];
        match self {
            V3_2_0 => {}
            V3_2_1 => defaults.push(("multibuffer", json!(false))),
            V3_2_2 | V3_6 => defaults.extend([
                ("compile_mode", json!("unstructured_in_simt")),
                ("limit_auto_multi_buffer_of_local_buffer", json!("no-limit")),
                ("enable_dynamic_cv_pipeline", json!(true)),
            ]),
        }
        defaults
    }

    fn flags_on_950(self) -> &'static [&'static str] {
        if self == V3_2_0 { &[] } else { &["--disable-ffts", "--enable-vf-merge-level=1"] }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        NAMES.iter().filter(|(release, _)| release == self).try_for_each(|(_, name)| f.write_str(name))
    }
}

impl FromStr for Release {
    type Err = String;

    /// `3.6.0.post2` is 3.6.
    fn from_str(text: &str) -> Result<Self, String> {
        let is_named =
            |name: &str| text.strip_prefix(name).is_some_and(|rest| !rest.starts_with(char::is_numeric));
        let known = NAMES.iter().find(|(_, name)| is_named(name)).map(|(release, _)| *release);
        known.ok_or_else(|| format!("the known releases are {}", NAMES.map(|(_, name)| name).join(", ")))
    }
}

/// `device` with the limits that it has under `compiler`, which is named as in records.
pub fn device_under(device: Device, compiler: &str) -> Device {
    let versions = ["triton-ascend ", "flags of "].map(|before| Some(compiler.split_once(before)?.1));
    let loops = versions.into_iter().flatten().flat_map(str::parse).any(Release::loops_over_blocks);
    if loops { device.without_grid_limit() } else { device }
}

pub(super) fn flag_options() -> impl Iterator<Item = String> {
    FLAG_OPTIONS.iter().map(|(option, ..)| (*option).to_owned())
}

/// `cause` is why a chip cannot be used. This adds the way out, where the cause is a known one.
pub(super) fn with_advice(cause: String) -> String {
    let advice = if cause.contains("RT_LIMIT_TYPE_SIMT_WARP_STACK_SIZE") {
        "Triton-Ascend 3.2.0 does not build with CANN 9: install 3.2.1 for CANN 9.0, or 3.2.2 for CANN 9.1"
    } else if cause.contains("Python.h") {
        "Triton-Ascend needs Python's headers (python3-dev, python3-devel)"
    } else if ["ASCEND_HOME_PATH", "libascend", "libhccl"].iter().any(|sign| cause.contains(sign)) {
        "Source CANN's set_env.sh"
    } else {
        return cause;
    };
    format!("{cause}. {advice}")
}

/// What an installed Triton-Ascend and its compiler say of themselves.
#[derive(Debug, Deserialize)]
pub(super) struct AscendTools {
    package: String,
    version: String,
    /// `triton.__version__`, which is that of the upstream Triton under it.
    triton: String,
    options: BTreeSet<String>,
    main: CompilerHelp,
    /// The program that the main one runs for a 950.
    for_950: Option<CompilerHelp>,
}

#[derive(Debug, Deserialize)]
struct CompilerHelp {
    flags: BTreeSet<String>,
    targets: BTreeSet<String>,
}

/// How a worker puts a launch's options to its toolchain. `worker/options.py` describes the fields.
#[derive(Debug, Default, Serialize)]
pub(super) struct CompileRules {
    pub compiler: String,
    pub has_chip: bool,
    pub is_950: bool,
    pub defaults: BTreeMap<&'static str, Value>,
    pub lacking: BTreeMap<&'static str, Vec<Value>>,
    pub ignored: Vec<&'static str>,
    pub forwarded: BTreeMap<&'static str, &'static str>,
    pub flags: Vec<&'static str>,
    pub reporting_flags: Vec<&'static str>,
    pub paired_flags: BTreeMap<&'static str, &'static str>,
    pub blockify_unless: Option<[&'static str; 3]>,
    pub one_stage_is_single_buffered: bool,
}

impl AscendTools {
    /// Other distributions, such as FlagTree, and unknown versions are taken for the release whose options they have.
    pub fn release(&self) -> Release {
        let has = |option| self.options.contains(option);
        let named = self.version.parse().ok().filter(|_| self.package == "triton-ascend");
        named.unwrap_or(match (self.triton.starts_with("3.2."), has("enable_dynamic_cv_pipeline")) {
            (false, true) => V3_6,
            (true, true) => V3_2_2,
            (_, false) if has("enable_ubuf_saving") => V3_2_1,
            _ => V3_2_0,
        })
    }

    fn help(&self, device: &Device) -> &CompilerHelp {
        self.for_950.as_ref().filter(|_| device.family == Family::Ascend950).unwrap_or(&self.main)
    }

    /// A compiler whose help lists no targets is given the benefit of the doubt.
    pub fn has_target(&self, device: &Device) -> bool {
        let targets = &self.help(device).targets;
        targets.is_empty() || targets.contains(&device.name)
    }

    pub fn caveat(&self, device: &Device, flags_of: Option<Release>) -> Option<String> {
        match flags_of {
            Some(release) => Some(format!(
                "the flags are those of Triton-Ascend {release}, and the passes before the compiler are those of {}",
                self.release()
            )),
            None if device.family == Family::Ascend950 && self.release() == V3_2_0 => Some(
                "a 950 runs Triton-Ascend 3.2.1 or later, which compiles with other flags; `--flags-of 3.2.2` comes closer"
                    .to_owned(),
            ),
            None => None,
        }
    }

    /// Completes `rules`, which name the toolchain and say whether there is a chip.
    pub fn rules(&self, device: &Device, flags_of: Option<Release>, mut rules: CompileRules) -> CompileRules {
        let (release, flags) = (flags_of.unwrap_or(self.release()), &self.help(device).flags);
        let has = |option: &str| self.options.contains(option);
        rules.is_950 = device.family == Family::Ascend950;
        rules.reporting_flags = REPORTING_FLAGS.into_iter().filter(|flag| flags.contains(*flag)).collect();
        for (option, flag, chips) in FLAG_OPTIONS {
            if chips == if rules.is_950 { Before950 } else { Only950 } {
                rules.ignored.extend((!has(option)).then_some(option));
            } else if !flags.contains(flag) || (!has(option) && rules.has_chip) {
                // On a chip, Triton compiles at the launch, where no flag can be added.
                rules.lacking.insert(option, vec![json!(false)]);
            } else if !has(option) {
                rules.forwarded.insert(option, flag);
            }
        }
        let harmless = (PASS_SWITCHES.into_iter().map(|switch| (switch, vec![json!(false)])))
            .chain([("auto_blockify_size", vec![json!(1)])])
            .chain([("has_auto_blockify_blacklist_op", vec![json!(false), json!(true)])]);
        rules.lacking.extend(harmless.filter(|(option, _)| !has(option)));
        if rules.is_950 && (!rules.has_chip || release == V3_2_0) {
            rules.defaults =
                release.defaults_on_950().into_iter().filter(|(option, _)| has(option)).collect();
            let is_known = |flag: &&str| flag.split('=').next().is_some_and(|name| flags.contains(name));
            rules.flags = release.flags_on_950().iter().copied().filter(is_known).collect();
        }
        if flags_of.is_some_and(Release::loops_over_blocks) {
            rules.blockify_unless = Some(BARS_BLOCKIFY);
            rules.one_stage_is_single_buffered = true;
            let (solver, across_cores) = ("--enable-hivm-graph-sync-solver", "--enable-hivm-cross-core-gss");
            rules
                .paired_flags
                .extend((!rules.is_950 && flags.contains(across_cores)).then_some((solver, across_cores)));
        }
        rules
    }
}
